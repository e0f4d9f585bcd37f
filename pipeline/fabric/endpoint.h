// SPDX-License-Identifier: MIT
// libfabric's active and passive endpoints. Each has queues of its own, so that no event outlives the
// endpoint that it is about. Neither blocks. One thread at a time may use each.
#pragma once

#include <poll.h>

#include <vector>

#include "fabric/queues.h"

namespace framelane::fabric {

/// One end of a data connection. Once it is destroyed, no read from either end touches this host's memory.
class Endpoint {
public:
    /// Starts to connect to the remote address of the domain.
    Endpoint(const std::shared_ptr<Domain>& domain, const Token& token);
    /// Accepts a request.
    Endpoint(const std::shared_ptr<Domain>& domain, Handle<fi_info> request);
    Endpoint(const Endpoint&) = delete;
    Endpoint& operator=(const Endpoint&) = delete;
    ~Endpoint();

    bool connected() const { return connected_; }
    size_t longestRead() const { return domain_->info().ep_attr->max_msg_size; }
    /// Starts a one-sided read. False if it must be tried again after progress().
    bool read(const RegionAddress& into, size_t offset, const WirePlane& from, size_t bytes, void* context);
    /// Returns the reads that have completed, and answers the other end's. Throws if the connection is over.
    std::span<const fi_cq_entry> progress();
    /// Adds what to poll for. False if progress() must be called without waiting.
    bool watch(std::vector<pollfd>& fds) const;

private:
    void open(fi_info& info);

    std::shared_ptr<Domain> domain_;
    EventQueue events_;
    CompletionQueue completions_;
    Handle<fid_ep> endpoint_;
    bool connected_ = false;
};

/// Listens on a free port for the one peer that knows its token.
class PassiveEndpoint {
public:
    explicit PassiveEndpoint(std::shared_ptr<Domain> domain);
    PassiveEndpoint(const PassiveEndpoint&) = delete;
    PassiveEndpoint& operator=(const PassiveEndpoint&) = delete;
    ~PassiveEndpoint();

    uint16_t port() const;
    const Token& token() const { return token_; }
    /// Null until that peer connects. Requests with another token are rejected.
    std::unique_ptr<Endpoint> admit();
    bool watch(std::vector<pollfd>& fds) const;

private:
    std::shared_ptr<Domain> domain_;
    Token token_{};
    EventQueue events_;
    Handle<fid_pep> endpoint_;
};

}  // namespace framelane::fabric
