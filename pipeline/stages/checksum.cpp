// SPDX-License-Identifier: MIT
// The `checksum` sink: one line for each frame.
#include <fmt/format.h>
#include <libdeflate.h>

#include "files/numbered_path.h"
#include "files/output_file.h"
#include "files/syncer.h"
#include "stages/table.h"

namespace framelane::stages {
namespace {

uint32_t crcOfRows(const Frame& frame) {
    const ReadView view = frame.read();
    uint32_t crc = 0;
    for (int index = 0; index < view.planeCount(); ++index) {
        const Plane<const uint8_t>& plane = view.plane(index);
        // One long run is faster than its rows.
        if (plane.stride == plane.rowBytes) {
            crc = libdeflate_crc32(crc, plane.data, plane.rowBytes * size_t(plane.rows));
            continue;
        }
        for (int y = 0; y < plane.rows; ++y)
            crc = libdeflate_crc32(crc, plane.row(y).data(), plane.rowBytes);
    }
    return crc;
}

class ChecksumStage : public graph::Filter {
public:
    explicit ChecksumStage(const Properties& properties)
        : path_(properties.has("path") ? properties.required("path", "sums.txt") : "-") {
        files::checkNotNumbered(path_);
    }

    void open(StageContext& context) override {
        context_ = &context;
        file_.emplace(path_, context, "it is text");
        file_->check();
    }

    std::vector<graph::Service> start(RunState& run) override {
        file_->reserve(run);
        return {};
    }

    Fence process(graph::Work& work) override {
        if (!work.input.fence().wait(context_->cancel().token()))
            return {};
        const Metadata& metadata = work.input.metadata();
        fmt::basic_memory_buffer<char, 64> line;
        fmt::format_to(fmt::appender(line), "{} {} {:08x}\n", metadata.sequence, metadata.timestampNs,
                       crcOfRows(work.input));
        if (file_->write(std::string_view(line.data(), line.size())))
            syncer_.markDirty();
        else if (!context_->cancel().requested())
            context_->countDropped(1);
        return {};
    }

    void finish() override {
        if (!file_->isOpen())
            file_->openForEmptyStream();
        syncer_.finish();
        file_->close();
    }

private:
    std::string path_;
    StageContext* context_ = nullptr;
    std::optional<files::OutputFile> file_;
    files::Syncer syncer_{[this] { file_->sync(); }};
};

}  // namespace

graph::StageType checksumType() {
    return {
        .name = "checksum",
        .role = graph::Role::Sink,
        .summary = "Prints each frame's sequence number, timestamp in ns and CRC-32",
        .example = "pattern frames=3 ! checksum",
        .properties = {{"path", value::text("FILE"), "-", "Where the lines go; - is stdout",
                        FileUse::WritesLines}},
        .make = graph::makeStage<ChecksumStage>,
        .accepts = graph::anyKind(),
        .backlog = graph::Backlog::Recorded,
    };
}

}  // namespace framelane::stages
