// SPDX-License-Identifier: MIT
#pragma once

#include "fabric/address.h"
#include "fabric/library.h"
#include "fabric/protocol.h"
#include "fabric/region.h"

namespace framelane::fabric {

/// An address of this host on which `verbs` has a device: `local`, or any if that is a wildcard. Loopback
/// never counts.
std::optional<Address> findRdma(const Address& local = {});
Error noRdma(const Address& local = {});

/// A provider's fabric and domain, at one address of this host. A region's key is valid only within its
/// domain. Any thread may use it.
class Domain {
public:
    /// Give `remote` for a domain whose endpoint will connect to that address.
    Domain(Provider provider, const Address& local, const std::optional<Address>& remote = {});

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
