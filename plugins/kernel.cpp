// SPDX-License-Identifier: MIT
// framelanecl and framelanevk: a user's kernel.
#include <framelane/stages.h>

#include "filter.h"

namespace framelane::gst {
namespace {

template <stage::On Api>
class Kernel : public Filter {
public:
    explicit Kernel(GstBaseTransform* self) : Filter(self) {}

    static void initClass(Class* klass) {
        Element::initClass(GST_ELEMENT_CLASS(klass),
                           kOpenCl ? "Framelane OpenCL kernel" : "Framelane Vulkan kernel",
                           "Filter/Effect/Video", "Runs your kernel on each frame, where it lies");
        Filter::initClass(klass, Formats::WithTensors, Formats::WithTensors);
        // The caps describe the output.
        installStageProperties(
            G_OBJECT_CLASS(klass), kStage,
            {"format", "width", "height", "matrix", "range", "transfer", "primaries", "field"});
    }

private:
    static constexpr bool kOpenCl = Api == stage::On::OpenCl;
    static constexpr const char* kStage = kOpenCl ? "opencl" : "vulkan";

    StageSpec stageFor(const Video& /*input*/, const Video& output) override {
        return settings.stage(kStage)
            .set("format", toString(output.format.pixels))
            .set("width", std::to_string(output.format.width))
            .set("height", std::to_string(output.format.height));
    }

    Preference preference(const Video& input) override { return {input.format.width, input.format.height}; }
    bool onGpu() override { return true; }
    bool inPlace() override { return *settings.flag("in-place"); }
    guint history() override { return guint(settings.integer("history").value_or(0)); }
};

}  // namespace

GType openClType() {
    static const GType type =
        registerType<Kernel<stage::On::OpenCl>>(GST_TYPE_BASE_TRANSFORM, "GstFramelaneCl");
    return type;
}

GType vulkanType() {
    static const GType type =
        registerType<Kernel<stage::On::Vulkan>>(GST_TYPE_BASE_TRANSFORM, "GstFramelaneVk");
    return type;
}

}  // namespace framelane::gst
