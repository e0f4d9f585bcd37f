// SPDX-License-Identifier: MIT
// The OpenCL layer plays each profile, and counts right.
#include <array>

#include "compute/opencl/api.h"
#include "drivers/profile_fixture.h"

namespace framelane::test {
namespace {

namespace cl = compute::opencl;

class BareOpenCl {
public:
    explicit BareOpenCl(const char* profile) : counts(useProfile(profile)) {
        cl_platform_id platform = nullptr;
        cl::check(clGetPlatformIDs(1, &platform, nullptr), "clGetPlatformIDs");
        cl::check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, nullptr), "clGetDeviceIDs");
        context_.reset(clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr));
        queue_.reset(clCreateCommandQueue(context_.get(), device, 0, nullptr));
    }

    cl_command_queue queue() const { return queue_.get(); }

    cl::MemoryHandle buffer(cl_mem_flags flags = CL_MEM_READ_WRITE, void* host = nullptr) const {
        return cl::MemoryHandle(clCreateBuffer(context_.get(), flags, kMappedBytes, host, nullptr));
    }

    /// Whether the device sees what the CPU writes after the import.
    bool aliases(HostPages::Kind kind) const {
        const HostPages pages(kind);
        const cl::MemoryHandle memory = buffer(CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, pages.imported);
        pages.writable[5] = 42;
        uint8_t seen = 0;
        cl::check(clEnqueueReadBuffer(queue(), memory.get(), CL_TRUE, 5, 1, &seen, 0, nullptr, nullptr),
                  "read");
        return seen == 42;
    }

    cl::EventHandle launch(cl_mem memory) {
        if (!kernel_) {
            const char* text = "__kernel void mark(__global uint* words) { words[0] = 7; }";
            const cl::ProgramHandle program(
                clCreateProgramWithSource(context_.get(), 1, &text, nullptr, nullptr));
            cl::check(clBuildProgram(program.get(), 1, &device, "", nullptr, nullptr), "clBuildProgram");
            kernel_.reset(clCreateKernel(program.get(), "mark", nullptr));
        }
        clSetKernelArg(kernel_.get(), 0, sizeof(cl_mem), static_cast<const void*>(&memory));
        const size_t one = 1;
        cl_event done = nullptr;
        cl::check(clEnqueueNDRangeKernel(queue(), kernel_.get(), 1, nullptr, &one, &one, 0, nullptr, &done),
                  "clEnqueueNDRangeKernel");
        clFlush(queue());
        return cl::EventHandle(done);
    }

    DriverCounters& counts;
    cl_device_id device = nullptr;

private:
    cl::ContextHandle context_;
    cl::QueueHandle queue_;
    cl::KernelHandle kernel_;
};

TEST(OpenClLayer, EachProfileAliasesOnlyTheHostMemoryThatItsDriverCanPin) {
    using Verdicts = std::array<bool, 3>;
    for (const auto& [profile, expected] : {std::pair{"discrete", Verdicts{true, true, true}},
                                            {"anv", {true, true, false}},
                                            {"radv", {true, false, false}},
                                            {"v3dv", {}},
                                            {"panvk", {}},
                                            {"nvidia", {}}}) {
        const BareOpenCl api(profile);
        EXPECT_EQ((Verdicts{api.aliases(HostPages::Anonymous), api.aliases(HostPages::Memfd),
                            api.aliases(HostPages::ReadOnlyMemfd)}),
                  expected)
            << profile;
        EXPECT_EQ(cl::queryValue<cl_bool>(clGetDeviceInfo, api.device, CL_DEVICE_HOST_UNIFIED_MEMORY) == 0,
                  profile == std::string("discrete") || profile == std::string("nvidia"));
    }
}

TEST(OpenClLayer, OnlyTransfersBetweenTheHostAndTheCardAreCounted) {
    const HostPages pages(HostPages::Memfd);
    const BareOpenCl api("discrete");
    const cl::MemoryHandle host = api.buffer(CL_MEM_USE_HOST_PTR, pages.imported);
    const cl::MemoryHandle card = api.buffer();
    const cl::MemoryHandle otherCard = api.buffer();
    std::array<uint8_t, 1000> bytes{};
    const std::array<size_t, 3> corner{};
    const std::array<size_t, 3> region{10, 4, 1};
    const auto copy = [&](const cl::MemoryHandle& from, const cl::MemoryHandle& to, size_t size) {
        clEnqueueCopyBuffer(api.queue(), from.get(), to.get(), 0, 0, size, 0, nullptr, nullptr);
    };
    copy(host, card, 1);
    copy(card, host, 2);
    copy(card, otherCard, 5000);
    clEnqueueWriteBuffer(api.queue(), card.get(), CL_TRUE, 0, 300, bytes.data(), 0, nullptr, nullptr);
    clEnqueueWriteBuffer(api.queue(), host.get(), CL_TRUE, 0, 1000, bytes.data(), 0, nullptr, nullptr);
    clEnqueueReadBuffer(api.queue(), card.get(), CL_TRUE, 0, 700, bytes.data(), 0, nullptr, nullptr);
    clEnqueueCopyBufferRect(api.queue(), host.get(), card.get(), corner.data(), corner.data(), region.data(),
                            64, 0, 64, 0, 0, nullptr, nullptr);
    clEnqueueReadBufferRect(api.queue(), card.get(), CL_TRUE, corner.data(), corner.data(), region.data(), 64,
                            0, 64, 0, bytes.data(), 0, nullptr, nullptr);
    void* mapped = clEnqueueMapBuffer(api.queue(), card.get(), CL_TRUE, CL_MAP_READ, 0, 8000, 0, nullptr,
                                      nullptr, nullptr);
    clEnqueueUnmapMemObject(api.queue(), card.get(), mapped, 0, nullptr, nullptr);
    clFinish(api.queue());
    EXPECT_EQ(api.counts.bytesUp, 341U);
    EXPECT_EQ(api.counts.bytesDown, 8742U);
}

TEST(OpenClLayer, AKernelOnHostMemoryIsCountedOnADiscreteCardAlone) {
    for (const auto& [profile, expected] : {std::pair{"discrete", kMappedBytes}, {"anv", 0}}) {
        const HostPages pages(HostPages::Memfd);
        BareOpenCl api(profile);
        api.launch(api.buffer().get());
        api.launch(api.buffer(CL_MEM_USE_HOST_PTR, pages.imported).get());
        clFinish(api.queue());
        EXPECT_EQ(pages.writable[0], 7);
        EXPECT_EQ(api.counts.kernelHostBytes, expected) << profile;
    }
}

TEST(OpenClLayer, LaunchesAreInFlightUntilAPausedDeviceResumes) {
    BareOpenCl api("discrete");
    const cl::MemoryHandle card = api.buffer();
    api.launch(card.get());
    clFinish(api.queue());
    api.counts.paused = true;
    api.launch(card.get());
    api.launch(card.get());
    const cl::EventHandle last = api.launch(card.get());
    EXPECT_GT(cl::queryValue<cl_int>(clGetEventInfo, last.get(), CL_EVENT_COMMAND_EXECUTION_STATUS),
              CL_COMPLETE);
    api.counts.paused = false;
    clFinish(api.queue());
    api.launch(card.get());
    clFinish(api.queue());
    EXPECT_EQ(api.counts.launches, 5U);
    EXPECT_EQ(api.counts.mostLaunchesInFlight, 3U);
}

TEST(OpenClLayer, NvidiaCallsBackAfterTheEventHasCompleted) {
    BareOpenCl api("nvidia");
    api.counts.callbacksPaused = true;
    std::atomic<bool> called = false;
    const cl::EventHandle done = api.launch(api.buffer().get());
    clSetEventCallback(
        done.get(), CL_COMPLETE,
        [](cl_event, cl_int, void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; }, &called);
    clFinish(api.queue());
    EXPECT_EQ(cl::queryValue<cl_int>(clGetEventInfo, done.get(), CL_EVENT_COMMAND_EXECUTION_STATUS),
              CL_COMPLETE);
    EXPECT_FALSE(called);
    api.counts.callbacksPaused = false;
    EXPECT_TRUE(eventually([&] { return called.load(); }));
}

}  // namespace
}  // namespace framelane::test
