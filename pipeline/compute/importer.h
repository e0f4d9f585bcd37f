// SPDX-License-Identifier: MIT
// Chooses each buffer's route to a device.
#pragma once

#include "compute/host_mapping.h"
#include "compute/probe.h"

namespace framelane::compute {

/// Imports the buffers of one link of one stage, and remembers the results of its probes. The device keeps
/// the imports themselves, so that stages share them. One thread at a time may use it.
class Importer {
public:
    explicit Importer(Device& device) : device_(device) {}

    /// Imports the buffer by the best route that aliases, or returns null. Only the first call for a buffer
    /// does any work.
    const Import* find(const Buffer& buffer, Extent frame, bool idle);
    /// Returns why find() returned null, and the remedy.
    const std::string& refusal(const Buffer& buffer) const { return *refusals_.find(buffer); }

private:
    /// The result of one probe holds for every buffer of the same kind that is no larger.
    struct ProbeResult {
        const ImportRoute* route;
        std::string_view origin;
        bool writable;
        HostMapping mapping;
        size_t size;
        std::string fault;
    };

    Import importProbed(const ImportRoute& route, const Buffer& buffer, Extent frame, bool idle);

    Device& device_;
    std::vector<ProbeResult> results_;
    BufferCache<std::string> refusals_;
};

}  // namespace framelane::compute
