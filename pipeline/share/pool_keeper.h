// SPDX-License-Identifier: MIT
#pragma once

#include "lending/admission.h"
#include "share/editors.h"

namespace framelane::share {

/// The admission thread's part of a publisher. It admits subscribers once the pool covers them, keeps out of
/// use the buffers that departed ones may still be reading, and does the other parts' slow work.
class PoolKeeper final : private lending::Borrowers {
public:
    /// `onAdmitted` is called with the stream locked.
    PoolKeeper(StreamState& state, ClientHandler& clients, Generations& generations, Editors& editors,
               std::function<void()> onAdmitted);
    /// Retires every buffer that another process may still be reading. The threads have ended.
    ~PoolKeeper() override;

    /// The admission thread's body. Call it with no lock held.
    void run(const std::stop_token& stop) noexcept;

    /// Says where the frames come from now. False if that is no change.
    bool useSupply(const std::shared_ptr<Supply>& supply);
    /// Waits until that supply covers the subscribers. A stream that is not live also waits for a new
    /// generation, so that it loses no frames to the old one. False if `stop` ended the wait.
    bool awaitPool(StreamLock& lock, const std::stop_token& stop);
    /// A client has hung up with these loans out.
    void onHangUp(const Client& client);
    int reserved() const;

private:
    // lending::Borrowers. These lock the stream themselves.
    void releaseDeparted() override;
    int reservedFrames() override;
    bool refuseNewest(const Error& cause) override;
    bool releaseQuarantinedFrame() override;
    bool admitNext(const std::stop_token& stop) override;

    void checkApplicant(const Client& client);
    void admit(StreamLock& lock, uint64_t id, const std::stop_token& stop);

    StreamState& state_;
    ClientHandler& clients_;
    Generations& generations_;
    Editors& editors_;
    const std::function<void()> onAdmitted_;
    lending::Admission admission_;
    bool supplyKnown_ = false;
    /// Held by readers that hung up, perhaps after passing them on. They wait to be retired.
    std::vector<Frame> orphaned_;
    /// The same from relays, if the pool cannot allocate replacements. They are kept out of use until it has
    /// no others, and then go back oldest first.
    std::vector<Frame> quarantined_;
};

/// True if the frame's memory is sure not to be filled again once it has been retired.
bool canRetire(const Frame& frame);

}  // namespace framelane::share
