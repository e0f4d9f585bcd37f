// SPDX-License-Identifier: MIT
// Writes a YUV4MPEG2 stream, whose one header describes every frame.
#include "files/format_change.h"
#include "files/muxer.h"
#include "files/output_file.h"
#include "files/syncer.h"
#include "files/y4m.h"
#include "kernels/formats.h"

namespace framelane::files {
namespace {

/// True if both are known, and they are not the same number.
bool ratiosDiffer(Fraction a, Fraction b) {
    return a.num != 0 && b.num != 0 && uint64_t{a.num} * b.den != uint64_t{b.num} * a.den;
}

/// The tag in `header` that would be wrong for a frame in `format`. Empty if there is none.
std::string_view staleY4mTag(const VideoFormat& header, const VideoFormat& format) {
    const Colour before = kernels::resolvedColour(header);
    const Colour after = kernels::resolvedColour(format);
    if (before.range != after.range)
        return "range";
    if (before != after)
        return "colour coding";
    if (header.field != format.field)
        return "field order";
    if (ratiosDiffer(header.rate, format.rate))
        return "rate";
    return ratiosDiffer(header.pixelAspect, format.pixelAspect) ? "pixel aspect" : "";
}

class Y4mMuxer : public Muxer {
public:
    Y4mMuxer(const OutputOptions& options, StageContext& context)
        : context_(context),
          file_(options.path, context, "Y4M does not align its frames"),
          createFile_(options.createFile) {
        file_.check();
    }

    void expect(const StreamConfig& config) override {
        if (!file_.isOpen())
            format_ = config.format;
    }

    void start(RunState& run) override { file_.reserve(run, createFile_); }

    bool write(const Frame& frame) override {
        if (!file_.isOpen()) {
            format_ = frame.format();
            if (!writeHeader())
                return false;
        }
        if (frame.format() != *format_)
            checkChange(frame.format());
        const ReadView view = frame.read();
        constexpr std::string_view kLine = "FRAME\n";
        runs_.clear();
        appendRun(runs_, kLine.data(), kLine.size());
        appendRows(runs_, frame.format(), frame.layout(), frame.buffers());
        const uint64_t start = file_.written();
        const bool written = file_.write(runs_, frame.buffers());
        context_.countIo(file_.written() - start);
        syncer_.markDirty();
        return written;
    }

    void finish() override {
        if (!file_.isOpen() && file_.openForEmptyStream() && format_)
            writeHeader();
        syncer_.finish();
        file_.close();
    }

    std::string method() const override { return file_.direct().describe(); }

private:
    bool writeHeader() {
        const bool written = file_.write(y4mHeaderLine(*format_));
        context_.countIo(file_.written());
        return written;
    }

    void checkChange(const VideoFormat& format) const {
        const auto refusal = [&](const std::string& change, const std::string& remedy) {
            return Error(ErrorCode::Failed,
                         fmt::format("{}, and Y4M holds only one; {} keeps the frames before that", change,
                                     file_.name()),
                         remedy);
        };
        if (!sameGeometry(*format_, format))
            throw refusal(
                describeChange(*format_, format),
                fmt::format("write a raw file, or keep one format: {} ! write", convertingTo(*format_)));
        if (const std::string_view tag = staleY4mTag(*format_, format); !tag.empty())
            throw refusal(fmt::format("the {} changed", tag),
                          "write a raw file, whose index has each frame's tags; convert can hold range= and "
                          "matrix= steady");
    }

    StageContext& context_;
    OutputFile file_;
    std::function<void()> createFile_;
    std::optional<VideoFormat> format_;
    Runs runs_;
    Syncer syncer_{[this] { file_.sync(); }};
};

}  // namespace

bool y4mHoldsBoth(const VideoFormat& first, const VideoFormat& second) {
    return sameGeometry(first, second) && staleY4mTag(first, second).empty();
}

std::unique_ptr<Muxer> openY4mMuxer(const OutputOptions& options, StageContext& context) {
    return std::make_unique<Y4mMuxer>(options, context);
}

}  // namespace framelane::files
