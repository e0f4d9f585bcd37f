// SPDX-License-Identifier: MIT
#include "fabric/domain.h"

#include <fmt/core.h>

#include <cstdlib>

namespace framelane::fabric {
namespace {

constexpr uint32_t kDmaBufVersion = FI_VERSION(1, 20);

/// The newest API version that both the loaded library and this code support.
uint32_t apiVersion() {
    return std::min(library().version, kDmaBufVersion);
}

/// fi_freeinfo() frees the copy.
void giveAddress(const SocketAddress& address, void*& field, size_t& size) {
    size = address.size();
    field = malloc(size);
    if (!field)
        throw std::bad_alloc();
    std::memcpy(field, address.data(), size);
}

/// Null if there is no such provider at that address.
Handle<fi_info> query(Provider provider, const SocketAddress& local,
                      const std::optional<SocketAddress>& remote) {
    const Handle<fi_info> hints(library().dupinfo(nullptr));
    if (!hints)
        throw std::bad_alloc();
    hints->caps = FI_MSG | FI_RMA | FI_READ | FI_REMOTE_READ;
    hints->mode = FI_RX_CQ_DATA;
    hints->ep_attr->type = FI_EP_MSG;
    hints->domain_attr->threading = FI_THREAD_SAFE;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->fabric_attr->prov_name = strdup(providerNames(provider).c_str());
    if (!local.isWildcard()) {
        hints->addr_format = local.isV6() ? FI_SOCKADDR_IN6 : FI_SOCKADDR_IN;
        giveAddress(local.withPort(0), hints->src_addr, hints->src_addrlen);
    }
    if (remote)
        giveAddress(*remote, hints->dest_addr, hints->dest_addrlen);
    fi_info* found = nullptr;
    return Handle<fi_info>(
        library().getinfo(apiVersion(), nullptr, nullptr, 0, hints.get(), &found) == 0 ? found : nullptr);
}

}  // namespace

std::optional<SocketAddress> findRdma(const SocketAddress& local) {
    if (local.isLoopback())
        return std::nullopt;
    const Handle<fi_info> found = query(kVerbs, local, {});
    for (const fi_info* info = found.get(); info; info = info->next) {
        if (!info->src_addr || (info->addr_format != FI_SOCKADDR_IN && info->addr_format != FI_SOCKADDR_IN6))
            continue;
        if (const SocketAddress address(info->src_addr, info->src_addrlen); !address.isLoopback())
            return address.withPort(0);
    }
    return std::nullopt;
}

Error noRdma(const SocketAddress& local) {
    return {ErrorCode::Failed,
            local.isWildcard() ? "this host has no RDMA device with an IP address"
                               : fmt::format("{} is not the address of an RDMA device", local.host()),
            "`rdma link` lists the devices; without one, use provider=tcp"};
}

Domain::Domain(Provider provider, const SocketAddress& local, const std::optional<SocketAddress>& remote)
    : provider_(provider), info_(query(provider, local, remote)) {
    if (!info_ && provider == kVerbs)
        throw noRdma(local);
    if (!info_)
        throw Error(ErrorCode::Failed, "libfabric has no tcp provider for " + local.host(),
                    "if FI_PROVIDER is set, add tcp to it");
    // Its own keys would count up, so that one puller could guess those of buffers that it was not offered.
    if (provider == kTcp && (info_->domain_attr->mr_mode & FI_MR_PROV_KEY) != 0)
        throw Error(ErrorCode::Failed, "this libfabric's tcp provider does not take random keys",
                    "set encrypt=true on both ends, which does not use libfabric");
    fabric_ = openHandle<fid_fabric>("cannot open the fabric", [&](fid_fabric** fabric) {
        return library().fabric(info_->fabric_attr, fabric, nullptr);
    });
    domain_ = openHandle<fid_domain>("cannot open the network device", [&](fid_domain** domain) {
        return fi_domain(fabric_.get(), info_.get(), domain, nullptr);
    });
    if (provider == kVerbs)
        checkUncached();
}

DomainTraits Domain::traits() const {
    return {.domain = domain_.get(),
            .rdma = provider_ == kVerbs,
            .dmaBuf = provider_ == kVerbs && apiVersion() >= kDmaBufVersion,
            .virtualAddresses = (info_->domain_attr->mr_mode & FI_MR_VIRT_ADDR) != 0,
            .keyBytes = info_->domain_attr->mr_key_size};
}

/// Our settings come too late if the program has used libfabric before us. A registration cache shows itself
/// by giving two registrations of one page the same key.
void Domain::checkUncached() const {
    const std::shared_ptr<Buffer> page = Buffer::allocate(1, Allocator::Memfd);
    const Region first(traits(), *page, Purpose::ReadTarget);
    const Region second(traits(), *page, Purpose::ReadTarget);
    if (first.addressOf(0).key == second.addressOf(0).key)
        throw Error(ErrorCode::Failed,
                    "libfabric caches registrations, so peers could write to frames, and keep their keys",
                    "set FI_MR_CACHE_MAX_COUNT=0 in this program's environment");
}

}  // namespace framelane::fabric
