// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/address.h>
#include "fabric/library.h"
#include "fabric/protocol.h"
#include "fabric/region.h"

namespace framelane::fabric {

/// An address of this host on which `verbs` has a device: `local`, or any if that is a wildcard. Loopback
/// never counts.
std::optional<SocketAddress> findRdma(const SocketAddress& local = {});
Error noRdma(const SocketAddress& local = {});

/// A provider's fabric and domain, at one address of this host. A region's key is valid only within its
/// domain. Any thread may use it.
class Domain {
public:
    /// Give `remote` for a domain whose endpoint will connect to that address.
    Domain(Provider provider, const SocketAddress& local, const std::optional<SocketAddress>& remote = {});

    Provider provider() const { return provider_; }
    fi_info& info() const { return *info_; }
    fid_fabric* fabric() const { return fabric_.get(); }
    fid_domain* get() const { return domain_.get(); }
    DomainTraits traits() const;

private:
    void checkUncached() const;

    Provider provider_;
    Handle<fi_info> info_;
    Handle<fid_fabric> fabric_;
    Handle<fid_domain> domain_;
};

}  // namespace framelane::fabric
