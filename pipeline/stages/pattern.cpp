// SPDX-License-Identifier: MIT
// The `pattern` source: test pictures, with no device and no file.
#include "kernels/pattern.h"

#include "frame/layout.h"
#include "stages/pacing.h"
#include "stages/table.h"

namespace framelane::stages {
namespace {

using kernels::PatternKind;

VideoFormat patternFormat(const Properties& properties) {
    VideoFormat format{
        .pixels = properties.get<PixelFormat>("format"),
        .width = properties.get<int>("width"),
        .height = properties.get<int>("height"),
        .colour = {.matrix = properties.find<Matrix>("matrix").value_or(Matrix::Unspecified),
                   .range = properties.find<Range>("range").value_or(Range::Unspecified)},
        .field = properties.get<Field>("field"),
        .rate = properties.get<Fraction>("fps"),
    };
    checkSize(format);
    if (kernels::matrixIsGuessed(format))
        format.colour.matrix = kernels::matrixForHeight(format.height);
    return format;
}

PatternKind patternKind(const Properties& properties) {
    return properties.get<PatternKind>("kind");
}

class PatternStage : public graph::Source {
public:
    explicit PatternStage(const Properties& properties)
        : format_(patternFormat(properties)),
          painter_(patternKind(properties), format_),
          pacer_(properties.get<bool>("live")),
          allocator_(properties.find<Allocator>("allocator").value_or(Allocator::Default)) {}

    bool live() const override { return pacer_.live(); }

    void open(graph::SourceContext& context) override {
        context_ = &context;
        pool_ = context.allocate(format_, {}, allocator_);
    }

    Frame next() override {
        while (true) {
            const uint64_t sequence = sequence_++;
            Metadata metadata{.sequence = sequence, .timestampNs = files::durationNs(sequence, format_.rate)};
            if (!pacer_.await(metadata, format_.rate, context_->cancel()))
                return {};
            if (Frame frame = pacer_.acquire(*pool_, *context_)) {
                frame.metadata() = metadata;
                paint(frame);
                return frame;
            }
        }
    }

private:
    void paint(Frame& frame) {
        const WriteView view = frame.write();
        kernels::OutputPlanes planes;
        for (int plane = 0; plane < view.planeCount(); ++plane) {
            planes.data[plane] = view.plane(plane).data;
            planes.stride[plane] = view.plane(plane).stride;
        }
        painter_.paint(planes, frame.metadata().sequence);
    }

    VideoFormat format_;
    kernels::PatternPainter painter_;
    Pacer pacer_;
    Allocator allocator_;
    graph::SourceContext* context_ = nullptr;
    std::optional<Pool> pool_;
    uint64_t sequence_ = 0;
};

}  // namespace

graph::StageType patternType() {
    return {
        .name = "pattern",
        .role = graph::Role::Source,
        .summary = "Paints test pictures",
        .example = "pattern kind=moving frames=60 ! write path=bars.y4m",
        .properties =
            {
                {"kind",
                 value::choice<PatternKind>({{"bars", PatternKind::Bars},
                                             {"moving", PatternKind::Moving},
                                             {"noise", PatternKind::Noise},
                                             {"counter", PatternKind::Counter}}),
                 "bars", "counter: every byte is the sequence number mod 256"},
                {"format", value::pixelFormat(), "i420", "Any uncompressed format"},
                {"width", value::side(), "1280", "In pixels"},
                {"height", value::side(), "720", "In pixels"},
                {"fps", value::rate(), "30", "Frames a second, such as 60 or 30000/1001"},
                {"live", value::flag(), "false", "Keep time as a camera does, and never wait for a branch"},
                {"matrix", value::matrix(), "", "By default bt709 above 576 rows, and else bt601"},
                {"range", value::range(), "", "By default limited for YUV, and else full"},
                {"field", value::field(), "progressive", "Tags the frames"},
                {"allocator", value::allocator(), "", "Where the frames' memory comes from"},
            },
        .make = graph::makeStage<PatternStage>,
    };
}

}  // namespace framelane::stages
