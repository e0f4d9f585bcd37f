// SPDX-License-Identifier: MIT
#pragma once

#include "fabric/endpoint.h"

namespace framelane::fabric {

/// Both ends of a data connection on one thread, to try a provider out. Its calls wait, and throw if the
/// provider fails or takes a minute.
class LoopbackPair {
public:
    LoopbackPair(Provider provider, const SocketAddress& local);

    DomainTraits owner() const { return ownerDomain_->traits(); }
    DomainTraits reader() const { return readerDomain_->traits(); }
    void read(const RegionAddress& into, const RegionAddress& from, size_t bytes);

private:
    /// Lets both ends make progress, and returns the number of reads that have completed.
    size_t turn(int64_t sinceNs);

    std::shared_ptr<Domain> ownerDomain_;
    std::shared_ptr<Domain> readerDomain_;
    std::optional<PassiveEndpoint> passive_;
    std::unique_ptr<Endpoint> owner_;
    std::optional<Endpoint> reader_;
};

}  // namespace framelane::fabric
