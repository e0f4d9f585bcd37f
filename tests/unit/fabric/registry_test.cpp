// SPDX-License-Identifier: MIT
// Registration: on a real provider, and on a test double for the routes that nothing here has.
#include "fabric/registry.h"

#include <dlfcn.h>

#include <list>

#include "fabric/loopback_pair.h"
#include "fabric/probe.h"
#include "memory/allocators.h"
#include "memory/buffer_state.h"
#include "tests/support/support.h"
#include "tests/unit/fabric/peers.h"

namespace framelane::fabric {
namespace {

using test::fails;

constexpr VideoFormat kPageFormat{.pixels = PixelFormat::Gray8, .width = 64, .height = 64};
constexpr size_t kPageFrameBytes = size_t{64} * 64;

Frame frameOver(const std::shared_ptr<Buffer>& buffer) {
    return Frame::wrap(kPageFormat, Layout::packed(kPageFormat), buffer);
}

std::shared_ptr<Buffer> plainPage() {
    return Buffer::allocate(kPageFrameBytes, Allocator::Memfd);
}

/// A memfd stands in for the dma-buf: the double does no more than note its number.
std::shared_ptr<Buffer> pretendDmaBuf(bool pinnable) {
    Fd fd = createMemfd(kPageFrameBytes);
    Mapping mapping = Mapping::tryMap(fd.get(), 0, kPageFrameBytes, Access::ReadWrite);
    auto buffer = makeBuffer(
        {.dmaBuf = std::move(fd), .mapping = std::move(mapping), .size = kPageFrameBytes, .origin = "heap"});
    Internals::of(*buffer).pinnable = pinnable;
    return buffer;
}

/// A test double of an RDMA provider's domain, behind libfabric's own tables of functions.
class ProviderDouble : public testing::Test {
protected:
    struct Entry {
        fid_mr region{};
        uint64_t access = 0;
        int dmaBuf = -1;
        iovec memory{};
    };

    ProviderDouble() {
        domain_.fid.context = this;
        domain_.mr = &registering_;
    }

    DomainTraits traits() {
        return {.domain = &domain_, .rdma = true, .dmaBuf = true, .virtualAddresses = true};
    }
    Registry registry(size_t limit = Registry::kMaxRegions, Purpose purpose = Purpose::ReadSource) {
        return {traits(), nullptr, purpose, stats, limit};
    }
    Route routeOf(const std::shared_ptr<Buffer>& buffer) {
        return probeRoute(traits(), StreamConfig::of(frameOver(buffer)), Purpose::ReadSource);
    }

    bool takesDmaBufs = true;
    size_t room = SIZE_MAX;  ///< Regions, as a limit on locked memory would have it.
    int registrations = 0;
    std::list<Entry> open;
    RegistrationStats stats;

private:
    static int add(fid* domain, const fi_mr_attr* attributes, uint64_t flags, fid_mr** region) {
        auto& self = *static_cast<ProviderDouble*>(domain->context);
        if ((flags != 0 && (flags != DmaBufRange::kFlag || !self.takesDmaBufs)) ||
            self.open.size() >= self.room)
            return flags != 0 ? -FI_EOPNOTSUPP : -FI_ENOMEM;
        Entry& entry = self.open.emplace_back();
        entry.region = {.fid = {.context = &self, .ops = &self.closing_}, .key = attributes->requested_key};
        entry.access = attributes->access;
        if (flags != 0) {
            const auto& range = *reinterpret_cast<const DmaBufRange*>(attributes->mr_iov);
            entry.dmaBuf = range.fd;
            entry.memory = {range.base, range.length};
        } else {
            entry.memory = *attributes->mr_iov;
        }
        ++self.registrations;
        *region = &entry.region;
        return 0;
    }
    static int close(fid* region) {
        static_cast<ProviderDouble*>(region->context)->open.remove_if([&](const Entry& entry) {
            return &entry.region.fid == region;
        });
        return 0;
    }

    fi_ops closing_{.close = close};
    fi_ops_mr registering_{.regattr = add};
    fid_domain domain_{};
};

TEST_F(ProviderDouble, DmaBufGoesAsSuchThenByItsPinnableFaceThenAsACopy) {
    const std::shared_ptr<Buffer> unpinnable = pretendDmaBuf(false);
    EXPECT_EQ(routeOf(unpinnable).name, "fabric-dma-buf");
    {
        const Region region(traits(), *unpinnable, Purpose::ReadSource);
        EXPECT_EQ(open.back().dmaBuf, unpinnable->dmaBuf());
        EXPECT_EQ(open.back().memory.iov_len, unpinnable->size());
        EXPECT_EQ(region.addressOf(7).address, uintptr_t(open.back().memory.iov_base) + 7);
    }
    takesDmaBufs = false;
    EXPECT_EQ(routeOf(pretendDmaBuf(true)).name, "fabric-pinned");
    const Route copy = routeOf(unpinnable);
    EXPECT_TRUE(copy.copies());
    EXPECT_NE(copy.reason.find("cannot be pinned"), std::string::npos) << copy.reason;
    room = 0;
    EXPECT_TRUE(fails([&] { routeOf(plainPage()); }, ErrorCode::Failed, {"cannot register", "ulimit -l"}));
}

TEST_F(ProviderDouble, PeersMayOnlyReadAndKeysAreRandom) {
    Registry lending = registry();
    Registry landing = registry(1, Purpose::ReadTarget);
    const std::array held{lending.prepare(frameOver(plainPage())), lending.prepare(frameOver(plainPage())),
                          landing.prepare(frameOver(plainPage()))};
    EXPECT_EQ(open.front().access, uint64_t{FI_REMOTE_READ});
    EXPECT_EQ(open.back().access, uint64_t{FI_READ});
    EXPECT_GT(std::popcount(held[0].addressOf(0).key ^ held[1].addressOf(0).key), 8);
}

TEST_F(ProviderDouble, EachBufferIsRegisteredOnceAndClosedWhenItGoes) {
    Registry regions = registry();
    Pool pool(kPageFormat, PoolOptions{.frames = 2, .allocator = Allocator::Memfd});
    for (int round = 0; round < 50; ++round)
        const std::array both{regions.prepare(pool.acquire()), regions.prepare(pool.acquire())};
    EXPECT_EQ(registrations, 2);

    PreparedFrame lent = regions.prepare(pool.acquire());
    pool.retire(0);
    pool.retire(1);
    EXPECT_EQ(open.size(), 1U);
    lent = {};
    EXPECT_EQ(open.size(), 0U);
}

TEST_F(ProviderDouble, CacheIsBoundedAndClosesInBatchesWhatIsNotInUse) {
    Registry regions = registry(8);
    std::vector<std::shared_ptr<Buffer>> buffers(9);
    std::ranges::generate(buffers, plainPage);
    const PreparedFrame oldest = regions.prepare(frameOver(buffers[0]));
    for (const std::shared_ptr<Buffer>& buffer : buffers)
        regions.prepare(frameOver(buffer));
    EXPECT_EQ(open.size(), 8U - 3 + 1);
    EXPECT_EQ(open.front().memory.iov_base, buffers[0]->mapping());

    room = open.size();
    regions.prepare(frameOver(buffers[1]));
    EXPECT_EQ(open.size(), 2U);
    EXPECT_EQ(stats.report()->regions, 8U);
}

TEST_F(ProviderDouble, BlockOfASlabIsRegisteredAloneAndClosedBeforeItGoesBack) {
    const std::shared_ptr<Buffer> slab = Buffer::allocate(3 * kPageFrameBytes, Allocator::Memfd);
    std::vector<std::shared_ptr<Buffer>> blocks(3);
    std::vector<size_t> openAtReturn;
    Registry regions = registry();
    for (size_t index = 0; index < 3; ++index) {
        blocks[index] = makeBuffer({.owner = {nullptr, [&](void*) { openAtReturn.push_back(open.size()); }},
                                    .borrowed = slab->mapping() + index * kPageFrameBytes,
                                    .size = kPageFrameBytes});
        regions.prepare(frameOver(blocks[index]));
        EXPECT_EQ(open.back().memory.iov_base, blocks[index]->mapping());
        EXPECT_EQ(open.back().memory.iov_len, kPageFrameBytes);
    }
    while (!blocks.empty())
        blocks.pop_back();
    EXPECT_EQ(openAtReturn, (std::vector<size_t>{2, 1, 0}));
}

TEST(Translation, PagesAreAsLargeAsBackingAndAlignmentAllow) {
    constexpr size_t kMiB = size_t{1} << 20;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto at = [](uintptr_t address) { return reinterpret_cast<uint8_t*>(address); };
    EXPECT_EQ(Extent::largestPage(at(2048 * kMiB), 0, 1024 * kMiB), 1024 * kMiB);
    EXPECT_EQ(Extent::largestPage(at(2048 * kMiB + 4096), 4096, 2 * kMiB), 2 * kMiB);
    EXPECT_EQ(Extent::largestPage(at(2050 * kMiB), 0, 1024 * kMiB), 2 * kMiB);
    EXPECT_EQ((Extent{at(2 * kMiB), 16 * kMiB, 2 * kMiB}.translationEntries()), 8U);
    EXPECT_EQ((Extent{at(3 * kMiB), 16 * kMiB, 2 * kMiB}.translationEntries()), 9U);
}

/// A key reads what is written after it was made, and nothing once its buffer has left the registry.
void expectStaleKeyFails(Provider provider, const SocketAddress& local) {
    const std::shared_ptr<Buffer> memory = plainPage();
    const std::shared_ptr<Buffer> landing = plainPage();
    RegistrationStats stats;
    std::optional<LoopbackPair> pair(std::in_place, provider, local);
    Registry regions(pair->owner(), nullptr, Purpose::ReadSource, stats);
    const Region into(pair->reader(), *landing, Purpose::ReadTarget);
    // The memory stays mapped, so only the key's end can stop the read.
    std::shared_ptr<Buffer> lent = Buffer::wrap({memory->mapping(), memory->size()});
    const RegionAddress from = regions.prepare(frameOver(lent)).addressOf(0);
    const auto read = [&] { pair->read(into.addressOf(0), from, kPageFrameBytes); };

    std::memset(memory->mapping(), 1, kPageFrameBytes);
    read();
    lent.reset();
    std::memset(memory->mapping(), 2, kPageFrameBytes);
    EXPECT_TRUE(fails(read, ErrorCode::Failed, {}));
    EXPECT_EQ(std::count(landing->mapping(), landing->mapping() + kPageFrameBytes, 1),
              ptrdiff_t{kPageFrameBytes});
}

TEST(Keys, ReadWithAStaleKeyFails) {
    expectStaleKeyFails(kTcp, loopbackAt());
}

/// The memory after the buffer is mapped, so only the region's bounds can stop the read.
void expectReadBeyondBufferFails(Provider provider, const SocketAddress& local,
                                 const std::shared_ptr<Buffer>& buffer) {
    const std::shared_ptr<Buffer> landing = Buffer::allocate(buffer->size() + 1, Allocator::Memfd);
    RegistrationStats stats;
    LoopbackPair pair(provider, local);
    Registry regions(pair.owner(), nullptr, Purpose::ReadSource, stats);
    const Region into(pair.reader(), *landing, Purpose::ReadTarget);
    const RegionAddress from = regions.prepare(frameOver(buffer)).addressOf(0);
    pair.read(into.addressOf(0), from, buffer->size());
    EXPECT_TRUE(
        fails([&] { pair.read(into.addressOf(0), from, buffer->size() + 1); }, ErrorCode::Failed, {}));
}

TEST(Keys, ReadBeyondTheBufferFails) {
    const std::shared_ptr<Buffer> memory = Buffer::allocate(2 * kPageFrameBytes, Allocator::Memfd);
    expectReadBeyondBufferFails(kTcp, loopbackAt(), Buffer::wrap({memory->mapping(), kPageFrameBytes}));
}

// These run in the guest, on Soft-RoCE.

TEST(SoftRoce, NeighboursInASlabCannotBeRead) {
    const std::array blocks{Buffer::allocate(kPageFrameBytes, Allocator::Hugepages),
                            Buffer::allocate(kPageFrameBytes, Allocator::Hugepages)};
    const auto& lower = blocks[0]->mapping() < blocks[1]->mapping() ? blocks[0] : blocks[1];
    expectReadBeyondBufferFails(kTcp, loopbackAt(), lower);
    expectReadBeyondBufferFails(kVerbs, findRdma().value(), lower);
}

TEST(SoftRoce, ReadWithAStaleKeyFails) {
    expectStaleKeyFails(kVerbs, findRdma().value());
}

TEST(SoftRoce, ProbeNamesTheRouteOrWhyThereIsNone) {
    EXPECT_EQ(rdmaProblem(), "");
    const RdmaProbe probe = probeRdma(Buffer::allocate(size_t{3} << 20, Allocator::Udmabuf));
    EXPECT_EQ(probe.route, "fabric-pinned");
    EXPECT_TRUE(fails([] { probeRdma(Buffer::allocate(kPageFrameBytes, Allocator::Heap)); },
                      ErrorCode::Failed, {"cannot be pinned"}));
}

/// In a process of its own, which uses libfabric before we do.
TEST(CachingSoftRoce, IsRefusedSinceItsKeysWouldOutliveTheirRegions) {
    void* handle = dlopen("libfabric.so.1", RTLD_NOW);
    ASSERT_NE(handle, nullptr);
    fi_info* found = nullptr;
    const auto getinfo = reinterpret_cast<decltype(&fi_getinfo)>(dlsym(handle, "fi_getinfo"));
    ASSERT_EQ(getinfo(FI_VERSION(1, 17), nullptr, nullptr, FI_PROV_ATTR_ONLY, nullptr, &found), 0);
    const Handle<fi_info> providers(found);
    EXPECT_TRUE(
        fails([] { Domain(kVerbs, findRdma().value()); }, ErrorCode::Failed, {"FI_MR_CACHE_MAX_COUNT=0"}));
}

}  // namespace
}  // namespace framelane::fabric
