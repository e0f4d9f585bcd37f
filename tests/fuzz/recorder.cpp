// SPDX-License-Identifier: MIT
// Fuzzes what a recorder reads: its path, the names in its folder, and the lines of its list of segments.
#include "files/segment_ledger.h"
#include "tests/fuzz/target.h"

namespace framelane::fuzz {
namespace {

/// The input is a path, and then a line.
void fuzzSegmentList(std::string_view input) {
    const std::string path(input.substr(0, input.find('\n')));
    const std::string_view line = input.substr(std::min(path.size() + 1, input.size()));
    const auto entry = files::SegmentLedger::Entry::parse(line.substr(0, line.find('\n')));
    if (entry) {
        const std::string written = entry->line();
        const auto again = files::SegmentLedger::Entry::parse(written.substr(1, written.size() - 2));
        require(again && again->line() == written, "an entry survives being written");
    }
    accepts([&] {
        const files::NameTemplate names(path);
        require(names.match(names.name(input.size(), 1'800'000'000'123)).has_value(),
                "a series knows its own names");
        if (entry && names.match(entry->name))
            require(entry->name.find('/') == std::string::npos, "no entry leads out of the folder");
    });
}

Texts segmentListSeeds() {
    return {"a/cam-{n}.mkv\nf 1024 1800000000123456789 cam-000007.mkv",
            "{n}{time}-{n}\nw 12 0 00000120270103T021500.123Z-000001"};
}

const bool kSegmentListTarget =
    add({.name = "segments", .run = fuzzSegmentList, .briefRuns = 20000, .seeds = segmentListSeeds});

}  // namespace
}  // namespace framelane::fuzz
