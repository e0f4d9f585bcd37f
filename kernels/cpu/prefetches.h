// SPDX-License-Identifier: MIT
// The input rows of a band of lines, in the order in which to prefetch them.
#pragma once

#include "kernels/cpu/line_plan.h"
#include "kernels/cpu/rows.h"

namespace framelane::kernels::cpu {

class Prefetches {
public:
    Prefetches(const LinePlan& plan, RowRange rows);

    void start(RowReader& reader, Lookahead& lookahead);
    /// Call this just before output row `y` is made.
    void reach(int y, Lookahead& lookahead) const {
        const RowRange& allowed = allowed_[y - firstRow_];
        lookahead.allow(runs_.data() + allowed.begin, runs_.data() + allowed.end);
    }

private:
    struct Row {
        int plane;
        int y;
    };

    void list(const Resampling& resampling, int y, std::vector<bool>& listed);
    void spread(size_t batch);

    int firstRow_;
    size_t bursts_ = 0;
    std::vector<Row> order_;
    std::vector<RowRange> allowed_;  // The runs to fetch during each output row.
    std::vector<Lookahead::Run> runs_;
};

}  // namespace framelane::kernels::cpu
