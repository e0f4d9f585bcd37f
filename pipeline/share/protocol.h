// SPDX-License-Identifier: MIT
// The messages between a publisher and its clients. docs/protocol.md says what they mean.
#pragma once

#include <framelane/options.h>

#include "frame/wire.h"

namespace framelane::share {

using namespace wire;

inline constexpr uint32_t kMagic = fourcc('F', 'L', 'S', 'H');
inline constexpr uint32_t kVersion = 2;

inline constexpr int kMaxSubscriberHold = 128;
inline constexpr size_t kMaxSubscribers = 256;
inline constexpr size_t kMaxRequiredEditors = 16;
/// That one subscriber knows at a time.
inline constexpr size_t kMaxKnownBuffers = 4096;

enum class Kind : uint32_t {
    // From a client.
    Hello = 1,
    Claim = 2,
    Release = 3,
    Leave = 4,
    KeepAlive = 5,
    Relay = 6,
    Abort = 7,
    // From the publisher.
    Refuse = 64,
    Format = 65,
    Grant = 66,
    Deny = 67,
    Buffer = 68,
    Retire = 69,
    WakeUp = 70,
    Evict = 71,
    End = 72,
    Status = 73,
};

/// Automatic is a reader with no policy of its own: Latest while the stream is live, and Queue otherwise.
enum class Role : uint32_t { Latest = 0, Queue = 1, Editor = 2, Query = 3, Automatic = 4 };

/// An editor gets every frame, like a reader with Policy::Queue.
std::optional<Policy> policyOf(Role role);

/// Its first three fields, and Notice, are the same in every version.
struct Hello {
    Kind kind = Kind::Hello;
    uint32_t magic = kMagic;
    uint32_t version = kVersion;
    Role role = Role::Latest;
    int32_t position = 0;
    uint32_t optional = 0;  ///< An editor whose position is not required when it fails.
    Text<32> name;
};

struct Claim {
    Kind kind = Kind::Claim;
    uint32_t hold = 0;
    uint32_t dmaBuf = 0;
};

struct Release {
    Kind kind = Kind::Release;
    uint16_t cell = 0;
    uint16_t passed = 0;  ///< An editor has finished the frame, and has put its metadata in the cell.
    uint64_t ticket = 0;
    int64_t takenNs = 0;
};

/// Leave, Abort, KeepAlive, Relay or WakeUp.
struct Signal {
    Kind kind = Kind::WakeUp;
};

/// Refuse, Deny or Evict.
struct Notice {
    Kind kind = Kind::Refuse;
    uint32_t hold = 0;  ///< That a Deny denies.
    Text<384> cause;
    Text<248> remedy;
};

struct FormatChanged {
    Kind kind = Kind::Format;
    uint32_t reserved = 0;
    WireFormat format;
};

/// The first has the mailbox's fd.
struct Grant {
    Kind kind = Kind::Grant;
    uint32_t hold = 0;
    uint64_t missedBefore = 0;  ///< The frames that a stream which is not live has already sent.
};

/// With an fd for each bit of `fds`, in this order.
struct NewBuffer {
    static constexpr uint32_t kFile = 1;
    static constexpr uint32_t kDmaBuf = 2;
    /// A dma-buf alone does not show this, and some kernels' drivers misread such memory.
    static constexpr uint32_t kOfHugePages = 4;

    Kind kind = Kind::Buffer;
    uint32_t fds = 0;
    uint64_t id = 0;
    uint64_t size = 0;
};

struct Retire {
    Kind kind = Kind::Retire;
    uint32_t count = 0;
    std::array<uint64_t, 16> ids{};
};

struct End {
    Kind kind = Kind::End;
    uint32_t reserved = 0;
    uint64_t missed = 0;
    uint64_t offered = 0;  ///< And not revoked so far. A subscriber that can take fewer has lost the rest.
    uint64_t missedBefore = 0;  ///< As Grant's, for a client that was never admitted.
};

Notice toNotice(Kind kind, const Error& reason, int hold = 0);

}  // namespace framelane::share
