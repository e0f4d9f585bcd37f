// SPDX-License-Identifier: MIT
// The messages between `serve` and `pull`. docs/protocol.md says what they mean.
#pragma once

#include <bit>

#include "fabric/key.h"
#include "frame/wire.h"

namespace framelane::fabric {

using namespace wire;

static_assert(std::endian::native == std::endian::little, "the wire is little-endian");

inline constexpr uint32_t kMagic = fourcc('F', 'L', 'H', 'O');
inline constexpr uint32_t kVersion = 2;

inline constexpr int kMaxPullerHold = 128;
inline constexpr size_t kMaxPullers = 64;
/// The most bytes that one frame may span, padding included.
inline constexpr uint64_t kMaxSpan = 2 * kMaxFrameBytes;

/// How pixels travel. Each is a bit, so that a set of them is a number.
enum Provider : uint32_t {
    kTcp = 1,        ///< One-sided reads through libfabric's `tcp` provider.
    kVerbs = 2,      ///< One-sided reads through its `verbs` provider.
    kEncrypted = 4,  ///< Encrypted, over a TCP connection of our own.
};
inline constexpr uint32_t kOneSided = kTcp | kVerbs;

/// The network that a set of them uses: "tcp", "verbs", or "verbs, tcp".
std::string providerNames(uint32_t providers);

/// The first message of each connection, and the only one outside TLS. Its size, magic number and version
/// field are the same in every version, so that any two releases can tell that they differ.
struct Hello {
    uint32_t magic = kMagic;
    uint32_t version = kVersion;
    uint32_t data = 0;  ///< 1 on an encrypted data connection.
    std::array<uint8_t, 12> reserved{};
    /// On a data connection, DataSetup::token. From a server, Key::name.
    Token token{};
};

enum class Kind : uint32_t {
    // From a puller.
    Join = 1,
    Done = 2,
    KeepAlive = 3,
    // From the server.
    DataSetup = 64,
    Offer = 65,
    Kept = 66,
    End = 67,
    Refuse = 68,
    Evict = 69,
    Admitted = 70,
};

struct Join {
    Kind kind = Kind::Join;
    uint32_t latest = 0;
    uint32_t hold = 0;
    uint32_t providers = 0;
    uint64_t start = 0;
    uint64_t received = 0;  ///< Frames of the recording that earlier connections brought.
};

/// The most frames that the server keeps for a puller. With Policy::Latest, one is being read while the
/// newest waits.
inline uint32_t mostHeld(const Join& join) {
    return join.latest != 0 && join.hold == 1 ? 2 : join.hold;
}

/// Tells a puller how to make its data connection.
struct DataSetup {
    Kind kind = Kind::DataSetup;
    uint16_t provider = 0;
    uint16_t port = 0;       ///< Only for one-sided reads.
    uint64_t recording = 0;  ///< The identity of the recording, or 0 for a stream.
    Token token{};
};

/// The data connection has arrived, and offers follow.
struct Admitted {
    Kind kind = Kind::Admitted;
    uint32_t live = 0;
    uint64_t missedBefore = 0;  ///< The frames that a stream which is not live has already sent.
};

struct WirePlane {
    // These two are only for one-sided reads.
    uint64_t key = 0;
    uint64_t address = 0;
    uint64_t stride = 0;
    uint64_t length = 0;
};

/// The frame's attachments follow it.
struct Offer {
    Kind kind = Kind::Offer;
    uint16_t live = 0;
    uint16_t planeCount = 0;
    uint64_t ticket = 0;
    uint64_t missed = 0;
    WireFormat format;
    WireMetadata metadata;
    std::array<WirePlane, kMaxPlanes> planes{};
};

/// Done or Kept; or KeepAlive, with no ticket.
struct Receipt {
    Kind kind = Kind::Done;
    uint32_t reserved = 0;
    uint64_t ticket = 0;
};

struct End {
    Kind kind = Kind::End;
    uint32_t reserved = 0;
    uint64_t missed = 0;
};

/// Refuse or Evict.
struct Notice {
    Kind kind = Kind::Refuse;
    uint32_t badInput = 0;
    Text<384> cause;
    Text<248> remedy;
};

static_assert(sizeof(Hello) == 40 && sizeof(Join) == 32 && sizeof(DataSetup) == 32 &&
                  sizeof(Admitted) == 16 && sizeof(Offer) == 280 && sizeof(Receipt) == 16 &&
                  sizeof(End) == 16 && sizeof(Notice) == 640,
              "a change to a message needs a new version");

Notice toNotice(Kind kind, const Error& reason);
Error reasonOf(const Notice& notice);

/// A plane's bytes from its first pixel to its last, which is what a one-sided read fetches.
size_t spanOf(const VideoFormat& format, const Layout& layout, int plane);
/// The bytes of a frame that the kernel moves through a socket, for the report.
size_t socketBytes(Provider provider, const VideoFormat& format, const Layout& layout);
/// The strides and lengths of an offer, with no offsets. Throws unless they fit the format and the limits.
Layout layoutOf(const Offer& offer, const VideoFormat& format);

}  // namespace framelane::fabric
