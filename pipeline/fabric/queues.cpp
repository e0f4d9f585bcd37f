// SPDX-License-Identifier: MIT
#include "fabric/queues.h"

namespace framelane::fabric {
namespace {

/// An entry followed by zeros, since a libfabric that is newer than these headers may write a longer entry.
template <class Entry>
struct Padded {
    Entry known{};
    std::array<uint64_t, 8> newer{};
};

}  // namespace

void Waitable::attach(const Domain& domain, fid& queue) {
    fabric_ = domain.fabric();
    queue_ = &queue;
    check(fi_control(queue_, FI_GETWAIT, &fd_), "cannot wait for a queue");
}

bool Waitable::tryWait() const {
    fid* queue = queue_;
    return fi_trywait(fabric_, &queue, 1) != -FI_EAGAIN;
}

EventQueue::EventQueue(const Domain& domain) {
    fi_eq_attr attributes{.wait_obj = FI_WAIT_FD};
    queue_ = openHandle<fid_eq>("cannot open an event queue", [&](fid_eq** queue) {
        return fi_eq_open(domain.fabric(), &attributes, queue, nullptr);
    });
    attach(domain, queue_->fid);
}

std::optional<EventQueue::Event> EventQueue::read() {
    constexpr size_t kLongestData = 256;
    alignas(fi_eq_cm_entry) std::array<uint8_t, sizeof(fi_eq_cm_entry) + kLongestData> space{};
    Event event;
    const ssize_t size = fi_eq_read(queue_.get(), &event.kind, space.data(), space.size(), 0);
    if (size == -FI_EAGAIN)
        return std::nullopt;
    if (Padded<fi_eq_err_entry> failure;
        size == -FI_EAVAIL && fi_eq_readerr(queue_.get(), &failure.known, 0) > 0)
        throw fabricError("the data connection failed", failure.known.err);
    check(size, "the data connection failed");
    if (event.kind == FI_CONNREQ) {
        event.request.reset(reinterpret_cast<const fi_eq_cm_entry*>(space.data())->info);
        std::memcpy(event.token.data(), space.data() + sizeof(fi_eq_cm_entry), event.token.size());
    }
    return event;
}

CompletionQueue::CompletionQueue(const Domain& domain) {
    fi_cq_attr attributes{.format = FI_CQ_FORMAT_CONTEXT, .wait_obj = FI_WAIT_FD};
    queue_ = openHandle<fid_cq>("cannot open a completion queue", [&](fid_cq** queue) {
        return fi_cq_open(domain.get(), &attributes, queue, nullptr);
    });
    attach(domain, queue_->fid);
}

std::span<const fi_cq_entry> CompletionQueue::read() {
    const ssize_t count = fi_cq_read(queue_.get(), entries_.data(), entries_.size());
    if (count == -FI_EAGAIN)
        return {};
    if (Padded<fi_cq_err_entry> failure;
        count == -FI_EAVAIL && fi_cq_readerr(queue_.get(), &failure.known, 0) > 0)
        throw fabricError("a read failed", failure.known.err);
    check(count, "a read failed");
    return std::span(entries_).first(size_t(count));
}

}  // namespace framelane::fabric
