// SPDX-License-Identifier: MIT
#include "graph/junction.h"
#include "stages/table.h"

namespace framelane::stages {

graph::StageType queueType() {
    return {
        .name = "queue",
        .summary = "Sets how many frames wait for the next stage, and which are dropped",
        .example = "pattern live=true frames=30 ! queue policy=latest ! checksum",
        .properties =
            {
                {"hold", value::integer(1, graph::kMaxHold, "frames"), "",
                 "Frames that may wait. By default 8; a quarter of a second's for a live recording, if that "
                 "is more; and 1 with policy=latest"},
                {"policy", value::policy(), "queue",
                 "When it is full, 'queue' drops a live source's new frame and makes any other source wait; "
                 "'latest' drops the oldest frame"},
            },
        .make =
            [](const Properties& properties) {
                auto queue = std::make_unique<graph::Junction>();
                const auto policy = properties.get<Policy>("policy");
                queue->hold = properties.find<int>("hold").value_or(policy == Policy::Latest ? 1 : 8);
                queue->holdChosen = properties.has("hold");
                if (properties.has("policy"))
                    queue->policy = policy;
                return queue;
            },
    };
}

}  // namespace framelane::stages
