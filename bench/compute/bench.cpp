// SPDX-License-Identifier: MIT
// The `opencl` stage on frames where they lie, against the same kernel with a write and a read around it.
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <fmt/core.h>
#include <framelane/error.h>
#include <framelane/processor.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <random>
#include <sstream>

#include "compute/opencl/api.h"
#include "harness.h"
#include "memory/buffer_state.h"

namespace framelane::bench {
namespace {

namespace cl = compute::opencl;

constexpr double kTarget = 2.0;

struct Workload {
    std::string name;
    std::string file;
    VideoFormat input;
    PixelFormat output;
    std::array<size_t, 2> block{1, 1};
    bool checks = true;
};

/// What one would write without Framelane: the kernel on bare pointers, with no checks, and plain transfers.
class WriteRunRead {
public:
    WriteRunRead(const Workload& work, size_t inputBytes, size_t outputBytes)
        : inputBytes_(inputBytes),
          outputBytes_(outputBytes),
          grid_{work.input.width / work.block[0], work.input.height / work.block[1]} {
        cl_platform_id platform = nullptr;
        cl_device_id device = nullptr;
        cl::check(clGetPlatformIDs(1, &platform, nullptr), "clGetPlatformIDs");
        cl::check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr), "clGetDeviceIDs");
        const cl::ContextHandle context(clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr));
        queue_.reset(clCreateCommandQueue(context.get(), device, 0, nullptr));
        input_.reset(clCreateBuffer(context.get(), CL_MEM_READ_ONLY, inputBytes, nullptr, nullptr));
        output_.reset(clCreateBuffer(context.get(), CL_MEM_WRITE_ONLY, outputBytes, nullptr, nullptr));

        const std::string source = bareSource(work);
        const char* text = source.c_str();
        const cl::ProgramHandle program(clCreateProgramWithSource(context.get(), 1, &text, nullptr, nullptr));
        cl::check(clBuildProgram(program.get(), 1, &device, "", nullptr, nullptr), "clBuildProgram");
        kernel_.reset(clCreateKernel(program.get(), "bare", nullptr));
        cl_uint index = 0;
        for (cl_mem memory : {input_.get(), output_.get()})
            cl::check(
                clSetKernelArg(kernel_.get(), index++, sizeof(cl_mem), static_cast<const void*>(&memory)),
                "clSetKernelArg");
    }

    void run(const uint8_t* from, uint8_t* to) {
        cl_command_queue queue = queue_.get();
        cl::check(
            clEnqueueWriteBuffer(queue, input_.get(), CL_FALSE, 0, inputBytes_, from, 0, nullptr, nullptr),
            "clEnqueueWriteBuffer");
        cl::check(clEnqueueNDRangeKernel(queue, kernel_.get(), 2, nullptr, grid_.data(), nullptr, 0, nullptr,
                                         nullptr),
                  "clEnqueueNDRangeKernel");
        cl::check(
            clEnqueueReadBuffer(queue, output_.get(), CL_TRUE, 0, outputBytes_, to, 0, nullptr, nullptr),
            "clEnqueueReadBuffer");
    }

private:
    static std::string bareSource(const Workload& work) {
        const Layout in = Layout::packed(work.input);
        const Layout out = Layout::packed({work.output, work.input.width, work.input.height});
        std::ostringstream kernel;
        kernel << std::ifstream(work.file).rdbuf();
        return fmt::format(R"(
            #define FL_IN_BGRA
            #define FL_SAME_FORMAT 1
            typedef struct {{ __global const uint* in; __global uint* out; }} fl_job;
            #define fl_load32(job, plane, i, y) (job.in + (size_t)(y) * {})[i]
            #define fl_store32(job, plane, i, y, value) (job.out + plane * {} + (size_t)(y) * {})[i] = (value)
            {}
            __kernel void bare(__global const uint* in, __global uint* out) {{
                process((fl_job){{in, out}}, get_global_id(0), get_global_id(1));
            }})",
                           in.planes[0].stride / 4, out.planes[1].offset / 4, out.planes[0].stride / 4,
                           kernel.str());
    }

    size_t inputBytes_;
    size_t outputBytes_;
    std::array<size_t, 2> grid_;
    cl::QueueHandle queue_;
    cl::MemoryHandle input_;
    cl::MemoryHandle output_;
    cl::KernelHandle kernel_;
};

/// Memory that is said not to be pinnable takes the stage's own copying route.
std::vector<Frame> framesOf(const Ring& ring, const VideoFormat& format, bool pinnable) {
    std::vector<Frame> frames;
    for (size_t slot = 0; slot < ring.count(); ++slot) {
        const std::shared_ptr<Buffer> buffer = Buffer::wrap({ring.slot(slot), ring.slotBytes()});
        Internals::of(*buffer).pinnable = pinnable;
        frames.push_back(Frame::wrap(format, Layout::packed(format), buffer));
    }
    return frames;
}

/// Whether the stage meets the target.
bool measure(const Workload& work) {
    const VideoFormat result{work.output, work.input.width, work.input.height};
    const size_t inputBytes = Layout::packed(work.input).extent();
    const size_t outputBytes = Layout::packed(result).extent();
    Ring inputs(inputBytes);
    Ring outputs(outputBytes);
    std::generate_n(inputs.slot(0), inputBytes, std::minstd_rand());
    inputs.replicate();

    const StageSpec stage("opencl", {{"file", work.file},
                                     {"device", "0"},
                                     {"checks", work.checks ? "true" : "false"},
                                     {"format", toString(work.output)},
                                     {"block", fmt::format("{},{}", work.block[0], work.block[1])}});
    const auto through = [&](Processor& processor, bool pinnable) {
        return [&processor, in = framesOf(inputs, work.input, pinnable),
                out = framesOf(outputs, result, pinnable)](size_t frame) mutable {
            processor.process(in[frame % in.size()], out[frame % out.size()]);
        };
    };
    Processor direct(stage, {.copies = Copies::Forbid});
    Processor copying(stage, {.onEvent = [](const Event&) {}});
    WriteRunRead bare(work, inputBytes, outputBytes);
    std::vector<Contender> contenders;
    contenders.push_back({"stage", through(direct, true)});
    contenders.push_back({"stage, copying", through(copying, false)});
    contenders.push_back({"bare", [&](size_t frame) { bare.run(inputs.slot(frame), outputs.slot(frame)); }});

    // This also imports every buffer before the timing starts.
    std::vector<uint8_t> expected(outputBytes);
    bare.run(inputs.slot(0), expected.data());
    for (const Contender& contender : contenders) {
        for (size_t frame = 0; frame < std::max(inputs.count(), outputs.count()); ++frame) {
            std::memset(outputs.slot(frame), 0, outputBytes);
            contender.run(frame);
            if (!std::equal(expected.begin(), expected.end(), outputs.slot(frame)))
                throw Error(ErrorCode::Failed, contender.name + " gives other pixels");
        }
    }

    const std::vector<double> ms =
        race(contenders, {.clock = Clock::Process, .warm = warmFrames(inputBytes + outputBytes)});
    const double ratio = std::min(ms[1], ms[2]) / ms[0];
    fmt::print("| {} | {:.2f} | {:.2f} | {:.2f} | {:.2f}{} |\n", work.name, ms[0], ms[1], ms[2], ratio,
               ratio < kTarget ? " (under the target)" : "");
    return ratio >= kTarget;
}

}  // namespace
}  // namespace framelane::bench

int main() try {
    using namespace framelane;
    setenv("POCL_MAX_PTHREAD_COUNT", "1", 0);
    const char* relocated = std::getenv("FRAMELANE_SOURCE_DIR");
    const std::string root = relocated ? relocated : FRAMELANE_SOURCE_DIR;
    const std::string invert = root + "/samples/kernels/invert.cl";
    const std::string toNv12 = root + "/bench/compute/uyvy_to_nv12.cl";
    const std::vector<bench::Workload> workloads = {
        {"4K UYVY to NV12, checks=false",
         toNv12,
         {PixelFormat::Uyvy, 3840, 2160},
         PixelFormat::Nv12,
         {4, 2},
         false},
        {"4K UYVY to NV12", toNv12, {PixelFormat::Uyvy, 3840, 2160}, PixelFormat::Nv12, {4, 2}},
        {"4K BGRA, invert.cl", invert, {PixelFormat::Bgra, 3840, 2160}, PixelFormat::Bgra},
        {"1080p BGRA, invert.cl", invert, {PixelFormat::Bgra, 1920, 1080}, PixelFormat::Bgra},
    };
    fmt::print("CPU milliseconds a frame, on {}\n\n", bench::processorName());
    fmt::print(
        "| Kernel | Stage | Stage, copying | Bare kernel, write and read | Times as fast as the better |\n");
    fmt::print("|---|---|---|---|---|\n");
    bool met = true;
    for (const bench::Workload& work : workloads)
        met = bench::measure(work) && met;
    return met ? 0 : 1;
} catch (const std::exception& error) {
    fmt::print(stderr, "bench-compute: {}\n", error.what());
    return 2;
}
