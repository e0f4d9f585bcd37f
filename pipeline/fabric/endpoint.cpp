// SPDX-License-Identifier: MIT
#include "fabric/endpoint.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>

#include "fabric/key.h"

namespace framelane::fabric {

Endpoint::Endpoint(const std::shared_ptr<Domain>& domain, const Token& token)
    : domain_(domain), events_(*domain), completions_(*domain) {
    open(domain->info());
    check(fi_connect(endpoint_.get(), domain->info().dest_addr, token.data(), token.size()),
          "cannot start the data connection");
}

Endpoint::Endpoint(const std::shared_ptr<Domain>& domain, Handle<fi_info> request)
    : domain_(domain), events_(*domain), completions_(*domain) {
    open(*request);
    check(fi_accept(endpoint_.get(), nullptr, 0), "cannot accept the data connection");
}

Endpoint::~Endpoint() {
    // Closing is not enough while a forked child has the socket.
    if (connected_)
        fi_shutdown(endpoint_.get(), 0);
}

void Endpoint::open(fi_info& info) {
    constexpr std::string_view kWhat = "cannot open an endpoint";
    endpoint_ = openHandle<fid_ep>(
        kWhat, [&](fid_ep** endpoint) { return fi_endpoint(domain_->get(), &info, endpoint, nullptr); });
    check(fi_ep_bind(endpoint_.get(), events_.get(), 0), kWhat);
    check(fi_ep_bind(endpoint_.get(), completions_.get(), FI_TRANSMIT | FI_RECV), kWhat);
    check(fi_enable(endpoint_.get()), kWhat);
}

bool Endpoint::read(const RegionAddress& into, size_t offset, const WirePlane& from, size_t bytes,
                    void* context) {
    const ssize_t result = fi_read(endpoint_.get(), into.local + offset, bytes, into.descriptor, 0,
                                   from.address + offset, from.key, context);
    if (result != -FI_EAGAIN)
        check(result, "cannot start a read");
    return result == 0;
}

std::span<const fi_cq_entry> Endpoint::progress() {
    if (const std::span<const fi_cq_entry> done = completions_.read(); !done.empty())
        return done;
    while (const std::optional<EventQueue::Event> event = events_.read()) {
        if (event->kind == FI_SHUTDOWN)
            throw Error(ErrorCode::Failed, "the data connection was closed");
        connected_ |= event->kind == FI_CONNECTED;
    }
    return {};
}

bool Endpoint::watch(std::vector<pollfd>& fds) const {
    fds.push_back({.fd = events_.fd(), .events = POLLIN});
    fds.push_back({.fd = completions_.fd(), .events = POLLIN});
    return completions_.tryWait() && events_.tryWait();
}

PassiveEndpoint::PassiveEndpoint(std::shared_ptr<Domain> domain)
    : domain_(std::move(domain)), events_(*domain_) {
    constexpr std::string_view kWhat = "cannot listen for the data connection";
    fillRandom(token_);
    endpoint_ = openHandle<fid_pep>(kWhat, [&](fid_pep** endpoint) {
        return fi_passive_ep(domain_->fabric(), &domain_->info(), endpoint, nullptr);
    });
    check(fi_pep_bind(endpoint_.get(), events_.get(), 0), kWhat);
    check(fi_listen(endpoint_.get()), kWhat);
}

/// Rejects pending requests, because the tcp provider leaks the socket of any that it has not read.
PassiveEndpoint::~PassiveEndpoint() {
    constexpr int kTurns = 8;
    try {
        for (int turn = 0; turn < kTurns; ++turn)
            if (const std::optional<EventQueue::Event> event = events_.read(); event && event->request)
                fi_reject(endpoint_.get(), event->request->handle, nullptr, 0);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
        // Nobody is waiting for these connections.
    }
}

uint16_t PassiveEndpoint::port() const {
    sockaddr_storage name{};
    size_t size = sizeof name;
    check(fi_getname(&endpoint_->fid, &name, &size), "cannot find the data connection's port");
    return SocketAddress(&name, size).port();
}

std::unique_ptr<Endpoint> PassiveEndpoint::admit() {
    while (std::optional<EventQueue::Event> event = events_.read()) {
        if (!event->request)
            continue;
        if (sameToken(event->token, token_))
            return std::make_unique<Endpoint>(domain_, std::move(event->request));
        fi_reject(endpoint_.get(), event->request->handle, nullptr, 0);
    }
    return nullptr;
}

bool PassiveEndpoint::watch(std::vector<pollfd>& fds) const {
    fds.push_back({.fd = events_.fd(), .events = POLLIN});
    return events_.tryWait();
}

}  // namespace framelane::fabric
