// SPDX-License-Identifier: MIT
#include "compute/importer.h"

#include <fmt/core.h>

#include <algorithm>

#include "memory/buffer_state.h"

namespace framelane::compute {
namespace {

std::string_view importRemedy(const Capabilities& device, const Buffer& buffer) {
    const bool wantsDmaBuf = device.imports(ImportKind::DmaBuf) && buffer.dmaBuf() < 0;
    if (device.imports(ImportKind::HostPointer) && !buffer.pinnable())
        return "use memory that can be pinned: allocator=udmabuf, with memory=import on v4l2";
    if (buffer.origin() == "file" && !buffer.writable())
        return "leave out map=true, so that the file is read into memory that the device can share";
    if (wantsDmaBuf && buffer.origin() == "import")
        return "have the frames sent as dma-bufs: give their publisher access to /dev/udmabuf, and "
               "dma-buf=true";
    if (wantsDmaBuf)
        return "use dma-bufs: get access to /dev/udmabuf, or set FRAMELANE_ALLOCATOR=heap";
    // NVIDIA's driver and Mesa's rusticl share nothing that Framelane allocates.
    if (device.api == "opencl" && !device.imports(ImportKind::DmaBuf))
        return "use Vulkan (the vulkan stage, or on=vulkan), whose drivers share more kinds of memory";
    return "choose another device (framelane devices lists them), or update its driver";
}

}  // namespace

const Import* Importer::find(const Buffer& buffer, Extent frame, bool idle) {
    if (const Import* known = device_.trusted(buffer))
        return known;
    if (refusals_.find(buffer))
        return nullptr;

    const Capabilities& device = device_.capabilities();
    std::string causes;
    const Import* import = device_.trust(buffer, [&]() -> std::optional<Import> {
        for (const ImportRoute& route : device.routes) {
            try {
                return importProbed(route, buffer, frame, idle);
            } catch (const Error& error) {
                if (device_.lost())
                    throw;
                causes += fmt::format("{}{}: {}", causes.empty() ? "" : "; ", route.name, error.cause());
            }
        }
        return std::nullopt;
    });
    if (!import)
        refusals_.get(buffer, [&] {
            return fmt::format("{} cannot share this memory ({}); {}", device.name,
                               causes.empty() ? "its driver imports none" : causes,
                               importRemedy(device, buffer));
        });
    return import;
}

Import Importer::importProbed(const ImportRoute& route, const Buffer& buffer, Extent frame, bool idle) {
    // Only this pipeline's stages write to a pool of its own, and each of those gives its frames a fence.
    if (idle && route.kind == ImportKind::DmaBuf && buffer.origin() == "udmabuf")
        Internals::of(buffer).explicitlySynchronised = true;

    const HostMapping mapping =
        route.kind == ImportKind::HostPointer && buffer.pinnable() ? describeMapping(buffer) : HostMapping{};
    const auto earlier = std::ranges::find_if(results_, [&](const ProbeResult& known) {
        return known.route == &route && known.origin == buffer.origin() &&
               known.writable == buffer.writable() && known.mapping == mapping && known.size >= buffer.size();
    });
    if (earlier != results_.end() && !earlier->fault.empty())
        throw Error(ErrorCode::Failed, earlier->fault);
    Import import = device_.import(route, buffer);
    if (earlier != results_.end()) {
        // An OpenCL driver decides for each host pointer whether to keep a copy, and does not say.
        if (idle && route.mayCopySilently)
            spotCheck(device_, import, buffer);
        return import;
    }

    ProbeResult found{&route, buffer.origin(), buffer.writable(), mapping, buffer.size(), {}};
    try {
        probe(device_, import, buffer, frame, idle);
    } catch (const Error& error) {
        found.fault = error.cause();
        results_.push_back(found);
        throw;
    }
    results_.push_back(found);
    return import;
}

}  // namespace framelane::compute
