// SPDX-License-Identifier: MIT
// libfabric's two kinds of queue. Reading one is also what makes a software provider work. One thread at a
// time may use each, and its domain outlives it.
#pragma once

#include <rdma/fi_eq.h>

#include "fabric/domain.h"

namespace framelane::fabric {

/// What poll() needs of a queue.
class Waitable {
public:
    /// Polls readable when the queue should be read, if tryWait() has been true since it last was.
    int fd() const { return fd_; }
    /// False if the queue must be read again before anybody waits for fd().
    bool tryWait() const;

protected:
    void attach(const Domain& domain, fid& queue);

private:
    fid_fabric* fabric_ = nullptr;
    fid* queue_ = nullptr;
    int fd_ = -1;
};

/// Reports connection requests, connections and shutdowns.
class EventQueue : public Waitable {
public:
    struct Event {
        uint32_t kind = 0;
        Handle<fi_info> request{};  ///< For FI_CONNREQ.
        Token token{};              ///< The request's data, or zeros.
    };

    explicit EventQueue(const Domain& domain);

    fid* get() const { return &queue_->fid; }
    /// Throws the error of a connection that has failed.
    std::optional<Event> read();

private:
    Handle<fid_eq> queue_;
};

/// Reports reads that have completed.
class CompletionQueue : public Waitable {
public:
    explicit CompletionQueue(const Domain& domain);

    fid* get() const { return &queue_->fid; }
    /// Valid until the next call. Throws the error of a read that has failed.
    std::span<const fi_cq_entry> read();

private:
    Handle<fid_cq> queue_;
    std::array<fi_cq_entry, 16> entries_{};
};

}  // namespace framelane::fabric
