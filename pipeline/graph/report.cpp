// SPDX-License-Identifier: MIT
#include "graph/report.h"

#include <algorithm>

namespace framelane::graph {
namespace {

/// A live stream's stage holds the others up only if it hardly ever waits for a frame.
constexpr double kSaturated = 0.85;
/// In any other stream the busiest stage sets the pace, unless most of the time goes elsewhere.
constexpr double kDominant = 0.5;

}  // namespace

void addToReport(Report& report, const Node& node) {
    const StageReport& stage = report.stages.emplace_back(node.stageReport());
    report.ioBytes += stage.ioBytes;
    report.repeated += stage.repeated;
    if (node.inputs.empty())
        report.frames += stage.frames;
    for (LinkReport& link : node.linkReports()) {
        report.dropped += link.dropped;
        report.copiedBytes += link.copiedBytes;
        report.dmaBytes += link.dmaBytes;
        report.links.push_back(std::move(link));
    }
}

Report reportOf(const Graph& graph) {
    Report report;
    double busiest = 0;
    for (const std::unique_ptr<Node>& node : graph.nodes()) {
        addToReport(report, *node);
        const StageReport& stage = report.stages.back();
        // One frame says nothing of a pace, unless the stage is stuck in it.
        const bool telling = stage.frames > 1 || stage.currentFrameUs > 0;
        if (telling && stage.busy >= (node->live() ? kSaturated : kDominant) && stage.busy > busiest) {
            busiest = stage.busy;
            report.bottleneck = stage.name;
        }
    }
    return report;
}

}  // namespace framelane::graph
