// SPDX-License-Identifier: MIT
// The puller's end of a data connection.
#pragma once

#include <poll.h>

#include <framelane/address.h>
#include "fabric/protocol.h"
#include "fabric/registry.h"
#include "fabric/tls.h"

namespace framelane::fabric {

/// The most frames that a puller is reading, or has read and not yet delivered.
inline constexpr int kFramesInFlight = 4;

/// A frame that the server has offered.
struct FrameTransfer {
    Offer offer;
    VideoFormat format;
    Layout layout;
    Metadata metadata;
    std::vector<uint8_t> attachments;
    PreparedFrame target;  ///< The puller's own frame, which receives the pixels.
    int64_t arrivalNs = 0;
};

/// Brings the pixels of offered frames into their targets, in order. It never blocks, and once it is
/// destroyed nothing writes to a target any more. One thread at a time may use it.
class FrameReader {
public:
    virtual ~FrameReader() = default;

    /// The domain with which targets are registered, or null if they need no registration.
    virtual const DomainTraits* domain() const = 0;
    /// Makes a frame ready to be a target. Throws if its memory will not do.
    virtual PreparedFrame prepare(Frame frame) = 0;
    /// Queues a transfer that has a target. At most kFramesInFlight may be incomplete.
    virtual void start(const FrameTransfer& transfer) = 0;
    /// Does what can be done without waiting, and returns true if any data arrived. Throws if the connection
    /// is over.
    virtual bool progress() = 0;
    /// Adds what to poll for. False if progress() must be called without waiting.
    virtual bool watch(std::vector<pollfd>& fds) const = 0;

    /// The number of transfers that have arrived whole.
    virtual uint64_t completed() const = 0;
};

/// Reads with libfabric, straight from the server's buffers. `stats` outlives the reader.
std::unique_ptr<FrameReader> makeOneSidedReader(const DataSetup& setup, const SocketAddress& local,
                                                const SocketAddress& server, RegistrationStats& stats);
/// Receives encrypted frames over a second TCP connection to the server's port. `tls` outlives the reader.
std::unique_ptr<FrameReader> makeEncryptedReader(const DataSetup& setup, const SocketAddress& server,
                                                 const TlsConnection& tls, std::chrono::milliseconds timeout);

}  // namespace framelane::fabric
