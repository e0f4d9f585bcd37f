// SPDX-License-Identifier: MIT
#include "fixture.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "drivers/opencl_layer.h"
#include "frame/layout.h"

namespace framelane::test {

std::vector<std::string> builtApis() {
    std::vector<std::string> apis{"opencl", "vulkan"};
    std::erase_if(apis, [](const std::string& api) { return !compute::findBackend(api); });
    return apis;
}

std::string nameOfParam(const testing::TestParamInfo<std::string>& info) {
    return info.param;
}

Bytes noise(const VideoFormat& format, unsigned seed) {
    Bytes bytes(Layout::packed(format).extent());
    std::minstd_rand random(seed + 1);
    for (uint8_t& byte : bytes)
        byte = uint8_t(random() >> 12);
    return bytes;
}

Bytes pixelsOf(const Frame& frame) {
    Bytes bytes;
    const ReadView view = frame.read();
    for (int index = 0; index < view.planeCount(); ++index)
        for (int y = 0; y < view.plane(index).rows; ++y)
            bytes.insert(bytes.end(), view.plane(index).row(y).begin(), view.plane(index).row(y).end());
    return bytes;
}

void setPixels(Frame& frame, const Bytes& pixels) {
    const WriteView view = frame.write();
    const uint8_t* next = pixels.data();
    for (int index = 0; index < view.planeCount(); ++index)
        for (int y = 0; y < view.plane(index).rows; ++y, next += view.plane(index).rowBytes)
            std::memcpy(view.plane(index).row(y).data(), next, view.plane(index).rowBytes);
}

Frame frameOf(const VideoFormat& format, const Bytes& pixels, std::optional<Layout> layout,
              Allocator allocator) {
    layout = layout.value_or(Layout::packed(format));
    std::vector<std::shared_ptr<Buffer>> buffers;
    for (int index = 0; index < kMaxPlanes && layout->extent(index) > 0; ++index) {
        const auto& buffer = buffers.emplace_back(Buffer::allocate(layout->extent(index), allocator));
        std::memset(buffer->mapping(), kPadding, buffer->size());
    }
    Frame frame = Frame::wrap(format, *layout, buffers);
    if (!pixels.empty())
        setPixels(frame, pixels);
    return frame;
}

bool paddingIntact(const Frame& frame) {
    const ReadView view = frame.read();
    for (size_t number = 0; number < frame.buffers().size(); ++number) {
        const Buffer& buffer = *frame.buffers()[number];
        Bytes bytes(buffer.mapping(), buffer.mapping() + buffer.size());
        for (int index = 0; index < view.planeCount(); ++index)
            if (const PlaneLayout& plane = frame.layout().planes[index]; size_t(plane.buffer) == number)
                for (int y = 0; y < view.plane(index).rows; ++y)
                    std::memset(&bytes[plane.offset + y * plane.stride], kPadding,
                                view.plane(index).rowBytes);
        if (bytes != Bytes(bytes.size(), kPadding))
            return false;
    }
    return true;
}

Bytes inverted(Bytes bgra) {
    for (size_t index = 0; index < bgra.size(); ++index)
        if (index % 4 != 3)
            bgra[index] = 255 - bgra[index];
    return bgra;
}

testing::AssertionResult same(const Bytes& actual, const Bytes& expected) {
    if (actual == expected)
        return testing::AssertionSuccess();
    if (actual.size() != expected.size())
        return testing::AssertionFailure() << actual.size() << " bytes, not " << expected.size();
    const auto [is, wanted] = std::ranges::mismatch(actual, expected);
    return testing::AssertionFailure()
           << "byte " << is - actual.begin() << " is " << int(*is) << ", not " << int(*wanted);
}

LayerOptions::LayerOptions(const char* options) {
    if (const char* previous = getenv(kLayerVariable))
        previous_ = previous;
    setenv(kLayerVariable, options, 1);
}

LayerOptions::~LayerOptions() {
    setenv(kLayerVariable, previous_.c_str(), 1);
}

Inverter::Inverter(std::shared_ptr<compute::Device> device, std::string defines)
    : runner(std::move(device), *this),
      kernel_{.source = readFile(sourcePath("samples/kernels/invert.cl")), .defines = std::move(defines)} {}

Routes Inverter::prepare(const Frame& input, const Frame& output, bool idle) {
    StreamConfig from = StreamConfig::of(input);
    StreamConfig to = StreamConfig::of(output);
    from.idle = to.idle = idle;
    return runner.prepare(kernel_, {&from, 1}, &to);
}

std::string OnEachApi::sample(const std::string& name) const {
    return sourcePath("samples/kernels/" + name + (api() == "opencl" ? ".cl" : ".comp"));
}

StageSpec OnEachApi::kernel(const std::string& source, std::vector<StageSpec::Property> properties) {
    const std::string path = folder_ / ("kernel" + std::to_string(++kernels_));
    writeFile(path, source);
    return StageSpec(api(), std::move(properties)).set("file", path);
}

StageSpec OnEachApi::sampleStage(const std::string& name, std::vector<StageSpec::Property> properties) const {
    return StageSpec(api(), std::move(properties)).set("file", sample(name));
}

}  // namespace framelane::test
