// SPDX-License-Identifier: MIT
// framelaneconvert: the `convert` stage, driven by caps.
#include <framelane/stages.h>

#include <cmath>

#include "filter.h"

namespace framelane::gst {
namespace {

bool hasHdrTransfer(const Colour& colour) {
    return colour.transfer == Transfer::Pq || colour.transfer == Transfer::Hlg;
}

/// Caps name BT.601, BT.709 and sRGB by habit, and like videoconvert we take the three for the same light.
bool lightDiffers(const Colour& a, const Colour& b) {
    const auto differ = [](auto first, auto second, auto value) {
        return first != decltype(first){} && second != decltype(second){} &&
               (first == value) != (second == value);
    };
    return differ(a.transfer, b.transfer, Transfer::Linear) ||
           differ(a.primaries, b.primaries, Primaries::Bt2020) ||
           differ(a.primaries, b.primaries, Primaries::DciP3);
}

class Convert : public Filter {
public:
    explicit Convert(GstBaseTransform* self) : Filter(self) {}

    static void initClass(Class* klass) {
        Element::initClass(GST_ELEMENT_CLASS(klass), "Framelane converter", "Filter/Converter/Video/Scaler",
                           "Changes format, size and colour coding in one pass");
        Filter::initClass(klass, Formats::Convertible, Formats::WithTensors);
        installStageProperties(
            G_OBJECT_CLASS(klass), "convert", {"format", "width", "height"},
            {{"fit", "",
              "What to do when the proportions differ. By default it stretches, and adds bars "
              "only where the caps would distort the picture"}});
        g_object_class_install_property(
            G_OBJECT_CLASS(klass), 1,
            g_param_spec_uint("n-threads", nullptr,
                              "Threads that work on a frame; 0 is one for each core, up to 8", 0, 256, 0,
                              GParamFlags(G_PARAM_READWRITE | GST_PARAM_MUTABLE_READY)));
    }

private:
    StageSpec stageFor(const Video& input, const Video& output) override {
        const VideoFormat& made = output.format;
        StageSpec stage = settings.stage("convert");
        // The negotiated caps override the properties, so that they describe the output correctly.
        const Colour& given = input.format.colour;
        const bool converts = settings.text("transfer") || settings.text("primaries") ||
                              hasHdrTransfer(given) || hasHdrTransfer(made.colour) ||
                              lightDiffers(given, made.colour);
        if (input.format.field != Field::Progressive && !transposes() &&
            (settings.text("rotate") == "180") != (settings.text("flip") == "vertical"))
            throw Error(ErrorCode::BadInput,
                        "turning interlaced video upside down would swap the fields that its caps name",
                        "put deinterlace before framelaneconvert");
        const StageSpec picture =
            stage::Convert{.format = made.pixels,
                           .width = made.width,
                           .height = made.height,
                           .matrix = made.colour.matrix,
                           .range = made.colour.range,
                           .transfer = converts ? made.colour.transfer : Transfer::Unspecified,
                           .primaries = converts ? made.colour.primaries : Primaries::Unspecified};
        for (const auto& [key, value] : picture.properties())
            stage.set(key, value);

        const Preference source = preference(input);
        const Fraction aspect = quotient(turnedAspect(input.format.pixelAspect), made.pixelAspect);
        const double width = double(made.height) * source.width / source.height * aspect.num / aspect.den;
        const bool distorts = std::abs(made.width - width) >= 1 &&
                              std::abs(made.height - made.height * made.width / width) >= 1;
        if (!settings.text("fit") && distorts)
            stage.set("fit", "letterbox");
        return stage;
    }

    Preference preference(const Video& input) override {
        // The stage reads the properties, and refuses what is wrong with them.
        StageSpec stage = stageWith({"crop", "rotate", "range"});
        if (const std::optional<std::string> matrix = settings.text("matrix"))
            stage.set("matrix", *matrix).set("format", toString(PixelFormat::I444));
        const VideoFormat made = Processor(stage, {.threads = 1}).outputFormat(input.format);
        const auto colourOf = [this, format = input.format](const VideoFormat& output) {
            StageSpec whole = stageWith({"crop", "rotate", "flip", "transfer", "primaries", "lut"});
            whole.set("format", toString(output.pixels))
                .set("width", std::to_string(output.width))
                .set("height", std::to_string(output.height));
            return Processor(whole, {.threads = 1}).outputFormat(format).colour;
        };
        const bool retags = changesColourOrTurns() || hasHdrTransfer(input.format.colour);
        return {.width = made.width,
                .height = made.height,
                .squarePixels = settings.text("fit").value_or("stretch") != "stretch",
                .matrix = settings.text("matrix") ? made.colour.matrix : Matrix::Unspecified,
                .range = settings.text("range") ? made.colour.range : Range::Unspecified,
                .colourOf = retags ? std::function(colourOf) : nullptr};
    }

    StageSpec stageWith(std::initializer_list<const char*> names) {
        StageSpec stage("convert");
        for (const char* name : names)
            if (const std::optional<std::string> value = settings.text(name))
                stage.set(name, *value);
        return stage;
    }

    bool changesColourOrTurns() {
        return settings.text("rotate") != "0" || settings.text("flip") != "none" ||
               settings.text("transfer") || settings.text("primaries") || settings.text("lut");
    }

    Video decoded(const Video& input) override {
        if (input.raw())
            return input;
        return Video::of(capsOf(Processor("convert", {.threads = 1}).outputFormat(input.format)).get());
    }

    bool onGpu() override { return settings.text("on") != "cpu"; }
    bool onlyFollowsCaps() override { return !crops() && !changesColourOrTurns(); }
    bool transposes() override { return settings.text("rotate") == "90" || settings.text("rotate") == "270"; }
    bool crops() override { return settings.text("crop").has_value(); }
};

}  // namespace

GType convertType() {
    static const GType type = registerType<Convert>(GST_TYPE_BASE_TRANSFORM, "GstFramelaneConvert");
    return type;
}

}  // namespace framelane::gst
