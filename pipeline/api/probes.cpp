// SPDX-License-Identifier: MIT
#include "api/probes.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <framelane/pipeline.h>
#include <framelane/pool.h>
#include <framelane/processor.h>
#include <unistd.h>

#include <cstring>

#include "base/system.h"
#include "compute/devices.h"
#include "compute/trial.h"
#include "fabric/probe.h"
#include "files/trial.h"
#include "kms/trial.h"
#include "memory/allocators.h"
#include "memory/cpu_access.h"
#include "memory/cpu_cache.h"
#include "v4l2/devices.h"
#include "v4l2/trial.h"

namespace framelane::probes {
namespace {

/// 1080p BGRA: well past the 2 MB at which some imports go wrong.
constexpr VideoFormat kProbedFormat{.pixels = PixelFormat::Bgra, .width = 1920, .height = 1080};
constexpr size_t kProbedBytes = size_t{1920} * 1080 * 4;

/// This source is valid in both kernel languages.
constexpr std::string_view kProbedKernel =
    "void process(fl_job job, int x, int y) { fl_store32(job, 0, x, y, ~fl_load32(job, 0, x, y)); }";

template <class Check>
void noteProblem(DeviceInfo& device, Check check) {
    try {
        if (device.problem.empty())
            check();
    } catch (const Error& error) {
        device.problem = oneLine(error);
    }
}

std::vector<DeviceInfo> listCaptureDevices() {
    std::vector<DeviceInfo> devices = v4l2::listDevices();
    for (DeviceInfo& device : devices)
        noteProblem(device, [&] { v4l2::checkUnused(device.id); });
    if (devices.empty())
        devices.push_back({.kind = "v4l2",
                           .problem =
                               "there is no capture device; plug one in, load its module (`dmesg` may name "
                               "it), or pass it into the container"});
    return devices;
}

Report runCudaPipeline(const std::string& allocator) {
    return Pipeline::parse("pattern format=bgra width=1920 height=1080 frames=3 allocator=" + allocator +
                           " ! cuda ! discard")
        .run({.copies = Copies::Forbid, .onEvent = [](const Event&) {}});
}

DeviceInfo findCuda() {
    DeviceInfo cuda{.kind = "cuda"};
    try {
        describeStage("cuda");
    } catch (const Error&) {
        cuda.problem =
            "the cuda module is not installed; install it, or name its folder in FRAMELANE_PLUGIN_PATH";
    }
    noteProblem(cuda, [&] { cuda.name = runCudaPipeline("memfd").stages.at(1).path; });
    return cuda;
}

/// The seal keeps a driver from pinning the pages for writing, whatever the mapping allows.
std::shared_ptr<Buffer> sealedBuffer() {
    const std::shared_ptr<Buffer> original = Buffer::allocate(kProbedBytes, Allocator::Memfd);
    for (size_t index = 0; index < original->size(); ++index)
        original->mapping()[index] = uint8_t(index % 251);
    fcntl(original->file(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE);
    return Buffer::import(original->file(), Access::Read);
}

std::shared_ptr<Buffer> probedBuffer(const DeviceInfo& memory) {
    if (memory.kind == "v4l2")
        return v4l2::borrowBuffer(memory.id);
    if (memory.kind == "read-only")
        return sealedBuffer();
    return Buffer::allocate(kProbedBytes, parseAllocator(memory.id));
}

Success timeCpuRead(const Buffer& buffer) {
    const auto copy = Buffer::allocate(buffer.size(), Allocator::Memfd);
    const double speed = compute::bestSpeed(buffer.size(), [&] {
        const CpuAccess access(buffer, Access::Read);
        std::memcpy(copy->mapping(), access.bytes().data(), buffer.size());
    });
    return {.route = "cpu-map", .bytesPerSecond = speed, .uncached = isUncached(buffer)};
}

}  // namespace

std::vector<DeviceInfo> list(const std::string& kind, const std::string& folder) {
    if (kind == "allocator")
        return listAllocators();
    if (kind == "v4l2")
        return listCaptureDevices();
    if (kind == "rdma")
        return {{.kind = kind, .problem = fabric::rdmaProblem()}};
    if (kind == "cpu" || kind == "read-only")
        return {{.kind = kind}};
    if (kind == "cuda")
        return {findCuda()};
    if (kind == "display") {
        DeviceInfo display{.kind = kind};
        noteProblem(display, [&] { display.name = kms::describeDisplay(); });
        return {display};
    }
    if (kind != "disk")
        return compute::listDevices(kind);
    DeviceInfo disk{.kind = kind, .id = folder};
    noteProblem(disk, [&] { files::checkDirectIo(folder); });
    return {disk};
}

Success run(const DeviceInfo& memory, const DeviceInfo& user) {
    if (user.kind == "v4l2")
        return {.route = "v4l2-" + v4l2::tryImport(user.id, parseAllocator(memory.id)), .aliases = false};
    if (user.kind == "cuda")
        return {.route = runCudaPipeline(memory.id).links.at(0).route, .aliases = false};
    if (user.kind == "display") {
        kms::tryScanout(parseAllocator(memory.id));
        return {.route = "kms-dma-buf", .aliases = false};
    }

    const std::shared_ptr<Buffer> buffer = probedBuffer(memory);
    if (user.kind == "cpu")
        return timeCpuRead(*buffer);
    if (user.kind == "disk")
        return {.route = "direct", .bytesPerSecond = files::tryDirectIo(user.id, buffer)};
    if (user.kind == "rdma") {
        const fabric::RdmaProbe probe = fabric::probeRdma(buffer);
        return {.route = probe.route, .bytesPerSecond = probe.bytesPerSecond};
    }
    const compute::Trial trial = compute::tryImport(*compute::sharedDevice(user.kind, user.id), *buffer);
    return {.route = std::string(trial.route), .bytesPerSecond = trial.bytesPerSecond};
}

Success timeAccess(const DeviceInfo& gpu, const std::string& access) {
    const Fd kernel = createMemfd(kProbedKernel.size());
    if (write(kernel.get(), kProbedKernel.data(), kProbedKernel.size()) < 0)
        throw systemError(ErrorCode::Failed, "cannot write the probe's kernel", errno);
    Processor stage(StageSpec(gpu.kind, {{"file", fmt::format("/proc/self/fd/{}", kernel.get())},
                                         {"device", gpu.id},
                                         {"access", access}}),
                    {.copies = Copies::Forbid, .onEvent = [](const Event&) {}});
    Pool pool(kProbedFormat, {.frames = 2, .allocator = Allocator::PreferDmaBuf, .spareBytes = pageSize()});
    const Frame input = pool.acquire();
    Frame output = pool.acquire();
    const double speed = compute::bestSpeed(kProbedBytes, [&] { stage.process(input, output); });
    return {.route = stage.report().links.at(0).route, .bytesPerSecond = speed};
}

}  // namespace framelane::probes
