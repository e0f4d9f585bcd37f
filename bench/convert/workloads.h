// SPDX-License-Identifier: MIT
// The work that bench-convert times, each with its peers and targets.
#pragma once

#include "peers.h"

namespace framelane::bench {

struct Workload {
    std::string title;
    VideoFormat input;
    std::string properties;
    std::function<std::vector<Peer>(const Task&)> peers;
    double lead = 1.5;     // Times as fast as the best peer, at least.
    double overFloor = 0;  // At most.
};

VideoFormat video(std::string_view pixels, int width, int height);

/// `scale` multiplies every side.
std::vector<Workload> mainWorkloads(int scale = 1);
std::vector<Workload> awkwardWorkloads();
std::vector<Workload> bayerWorkloads();
std::vector<Workload> turnWorkloads();
std::vector<Workload> colourWorkloads();

}  // namespace framelane::bench
