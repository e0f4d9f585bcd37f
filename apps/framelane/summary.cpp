// SPDX-License-Identifier: MIT
#include "summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/printing.h"

namespace framelane::apps {
namespace {

uint64_t framesOf(const Report& report, const std::string& name) {
    const auto stage = std::ranges::find(report.stages, name, &StageReport::name);
    return stage == report.stages.end() ? 0 : stage->frames;
}

/// "30.0 fps" if every frame came out. Otherwise "9.8 fps out (30.0 in)", or for several ends, the slowest
/// first, "9.8 fps out at write, 30.0 at publish (30.0 in)". Several sources are "(30.0 + 25.0 in)".
std::string ratesText(const Report& now, const Report& before, double seconds) {
    const auto rate = [&](uint64_t frames) { return fmt::format("{:.1f}", double(frames) / seconds); };
    std::vector<std::string> sourceRates;
    std::multimap<uint64_t, std::string> ends;
    for (const StageReport& stage : now.stages) {
        const uint64_t frames = stage.frames - std::min(stage.frames, framesOf(before, stage.name));
        if (std::ranges::count(now.links, stage.name, &LinkReport::to) == 0)
            sourceRates.push_back(rate(frames));
        if (std::ranges::count(now.links, stage.name, &LinkReport::from) == 0)
            ends.emplace(frames, stage.name);
    }
    const std::string in = fmt::format("{}", fmt::join(sourceRates, " + "));
    if (rate(ends.begin()->first) == in && rate(ends.rbegin()->first) == in)
        return in + " fps";
    std::string text = rate(ends.begin()->first) + " fps out";
    if (ends.begin()->first != ends.rbegin()->first) {
        text += " at " + printable(ends.begin()->second);
        for (auto end = std::next(ends.begin()); end != ends.end(); ++end)
            text += fmt::format(", {} at {}", rate(end->first), printable(end->second));
    }
    return fmt::format("{} ({} in)", text, in);
}

}  // namespace

std::string totalsText(const Report& now, const Report& before, double seconds) {
    std::string text = fmt::format("{} frame{}, {}, {} dropped", now.frames, now.frames == 1 ? "" : "s",
                                   ratesText(now, before, seconds), now.dropped);
    if (now.repeated > 0)
        text += fmt::format(", {} repeated", now.repeated);
    // A hole in capture is also a gap in each file, so the stages' losses do not add up.
    uint64_t lostUs = 0;
    for (const StageReport& stage : now.stages)
        lostUs = std::max(lostUs, stage.lostUs);
    if (lostUs > 0)
        text += fmt::format(", {} lost", timeText(lostUs));
    text += fmt::format(", {} copied, {} of I/O", byteCount(now.copiedBytes), byteCount(now.ioBytes));
    return now.dmaBytes > 0 ? fmt::format("{}, {} by DMA", text, byteCount(now.dmaBytes)) : text;
}

std::string summaryText(const Report& report, double seconds) {
    std::string text = totalsText(report, {}, seconds);
    const auto stage = std::ranges::find(report.stages, report.bottleneck, &StageReport::name);
    if (stage != report.stages.end())
        text += fmt::format("; the bottleneck is {}, at {} a frame", printable(stage->name),
                            timeText(stage->p50Us));
    return text;
}

}  // namespace framelane::apps
