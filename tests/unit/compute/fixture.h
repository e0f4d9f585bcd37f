// SPDX-License-Identifier: MIT
// What the compute tests share. Each suite runs once for each back end that was built.
#pragma once

#include <framelane/processor.h>
#include <gmock/gmock.h>

#include "base/cancel.h"
#include "base/workers.h"
#include "compute/devices.h"
#include "compute/kernel_runner.h"
#include "drivers/expectations.h"
#include "support/support.h"

namespace framelane::test {

using Bytes = std::vector<uint8_t>;
using testing::HasSubstr;

/// Larger than 2 MB. The guest's tests keep to it, as each size costs PoCL a compilation.
inline constexpr VideoFormat kLarge{PixelFormat::Bgra, 1024, 768};
inline constexpr VideoFormat kSmall{PixelFormat::Bgra, 67, 9};
inline constexpr uint8_t kPadding = 0xff;

std::vector<std::string> builtApis();
std::string nameOfParam(const testing::TestParamInfo<std::string>& info);
#define FRAMELANE_ON_EACH_API(suite) \
    INSTANTIATE_TEST_SUITE_P(On, suite, testing::ValuesIn(builtApis()), nameOfParam)

/// As many bytes as a packed frame has.
Bytes noise(const VideoFormat& format, unsigned seed);
/// The frame's rows, without their padding.
Bytes pixelsOf(const Frame& frame);
void setPixels(Frame& frame, const Bytes& pixels);
/// In new buffers that are otherwise full of kPadding.
Frame frameOf(const VideoFormat& format, const Bytes& pixels, std::optional<Layout> layout = {},
              Allocator allocator = Allocator::Default);
/// Whether every byte outside the rows is still kPadding.
bool paddingIntact(const Frame& frame);
/// What samples/kernels/invert.* should give.
Bytes inverted(Bytes bgra);
/// Names the first difference, where EXPECT_EQ would print megabytes.
testing::AssertionResult same(const Bytes& actual, const Bytes& expected);

/// Sets what the strict OpenCL layer offers until the end of the scope. Only a new Device sees new routes.
class LayerOptions {
public:
    explicit LayerOptions(const char* options);
    ~LayerOptions();

private:
    std::string previous_;
};

/// Inverts BGRA frames on a given device, with no graph around it.
class Inverter : public StageContext {
public:
    explicit Inverter(std::shared_ptr<compute::Device> device, std::string defines = {});

    /// Plans for `input` as a frame that is in use, or as an `idle` one.
    Routes prepare(const Frame& input, const Frame& output, bool idle = false);
    void run(const Frame& input, Frame& output) { runner.run({&input, 1}, output).wait(); }

    void countCopy(Side side, size_t bytes, std::string_view) override { copied[size_t(side)] += bytes; }
    void countIo(size_t) override {}
    void countDropped(uint64_t) override {}
    void notify(EventKind, std::string) override {}
    const Cancel& cancel() const override { return cancellation; }
    Workers& workers() override { return workers_; }

    Cancel cancellation;
    std::array<size_t, 2> copied{};
    compute::KernelRunner runner;

private:
    Workers workers_{1};
    compute::Kernel kernel_;
};

class OnEachApi : public testing::TestWithParam<std::string> {
protected:
    const std::string& api() const { return GetParam(); }
    std::string sample(const std::string& name) const;
    /// Saves `source`, and returns the stage that runs it.
    StageSpec kernel(const std::string& source, std::vector<StageSpec::Property> properties = {});
    StageSpec sampleStage(const std::string& name, std::vector<StageSpec::Property> properties = {}) const;
    std::shared_ptr<compute::Device> newDevice() const { return compute::findBackend(api())->open(0); }

    RunOptions strictest() const { return strictestOptions(api()); }

    const RunOptions forbid_{.copies = Copies::Forbid};
    const RunOptions quiet_{.onEvent = [](const Event&) {}};
    TempDir folder_;

private:
    int kernels_ = 0;
};

}  // namespace framelane::test
