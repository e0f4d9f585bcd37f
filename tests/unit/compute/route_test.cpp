// SPDX-License-Identifier: MIT
// Routes, probes, copies and fences, on both back ends.
#include <execinfo.h>
#include <framelane/pipeline.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include <cstring>
#include <future>

#include "fixture.h"
#include "memory/buffer_state.h"

// The bounds of this program's own code, from the linker.
extern "C" const char __executable_start[], etext[];

namespace {
thread_local int ownAllocations = 0;
/// A layer may allocate through this program's copy of a template. Looking for that is slow.
thread_local bool examinesCallers = false;

bool isOwnCode(const void* address) {
    return address >= __executable_start && address < etext;
}

bool hasOnlyOwnCallers() {
    std::array<void*, 10> callers{};
    const int count = backtrace(callers.data(), int(callers.size()));
    // A sanitizer's own backtrace() comes first.
    return std::all_of(callers.begin() + 1, callers.begin() + count, isOwnCode);
}
}  // namespace

// Counts the calls from Framelane, which is linked in, and not those from drivers and layers.
void* operator new(size_t size) {
    ownAllocations += isOwnCode(__builtin_return_address(0)) && (!examinesCallers || hasOnlyOwnCallers());
    if (void* memory = std::malloc(std::max<size_t>(size, 1)))
        return memory;
    throw std::bad_alloc();
}
// A sanitizer's own would not call the one above.
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
    return std::malloc(std::max<size_t>(size, 1));
}
void operator delete(void* memory) noexcept {
    std::free(memory);
}
void operator delete(void* memory, size_t /*size*/) noexcept {
    std::free(memory);
}

namespace framelane::test {
namespace {

using namespace std::chrono_literals;
using compute::Binding;

/// A real device behind a driver that misbehaves, and that counts what it is asked.
class Meddler : public compute::Device {
public:
    /// Imports share only their first `aliased` bytes with the buffer. The rest is a snapshot.
    explicit Meddler(const std::shared_ptr<Device>& real, size_t aliased = SIZE_MAX)
        : Device(real->capabilities()), real_(real), aliased_(aliased) {}
    ~Meddler() override { dropCaches(); }

    bool follow(compute::Queue queue, const Fence& fence) override { return real_->follow(queue, fence); }
    bool lost() const override { return false; }

    int imports = 0;
    int compilations = 0;
    bool refuses = false;

private:
    struct Program : compute::Program {
        using compute::Program::Program;
        std::shared_ptr<const compute::Program> real;
    };

    std::unique_ptr<compute::Memory> doImport(const compute::ImportRoute& route,
                                              const compute::ImportRange& region) override {
        ++imports;
        if (refuses)
            throw Error(ErrorCode::Failed, "out of handles");
        uint8_t* pointer = region.pointer;
        if (aliased_ < region.size) {
            pointer = snapshots_.emplace_back(Buffer::allocate(region.size))->mapping();
            std::memcpy(pointer, region.pointer, region.size);
            if (aliased_ > 0 &&
                mremap(region.pointer, 0, aliased_, MREMAP_MAYMOVE | MREMAP_FIXED, pointer) != pointer)
                ADD_FAILURE() << "mremap";
        }
        return real_->import(route, *Buffer::wrap({pointer, region.size}, region.access)).memory;
    }
    std::unique_ptr<compute::Memory> doAllocate(size_t size, compute::MemoryKind kind) override {
        return real_->allocate(size, kind);
    }
    Fence doTransfer(compute::Queue queue, std::span<const compute::PlaneTransfer> transfers) override {
        return real_->transfer(queue, transfers);
    }
    void doUpload(const Binding& to, const Plane<const uint8_t>& from) override { real_->upload(to, from); }
    void doDownload(const Binding& from, const Plane<uint8_t>& to) override { real_->download(from, to); }
    std::unique_ptr<compute::Program> doCompile(const compute::Source& source) override {
        ++compilations;
        auto program = std::make_unique<Program>(source.buffers);
        program->real = real_->compile(source);
        return program;
    }
    Fence doSubmit(const compute::Job& job) override {
        return real_->submit(
            {*static_cast<const Program&>(job.program).real, job.bindings, job.values, job.grid});
    }

    std::shared_ptr<Device> real_;
    size_t aliased_;
    std::vector<std::shared_ptr<Buffer>> snapshots_;
};

using Routing = OnEachApi;
FRAMELANE_ON_EACH_API(Routing);

/// These need a device that aliases any host pointer, as PoCL and lavapipe do without a profile.
class SoftwareDeviceRouting : public OnEachApi {
protected:
    std::shared_ptr<Meddler> meddler(size_t aliased = SIZE_MAX) {
        return std::make_shared<Meddler>(compute::sharedDevice(api()), aliased);
    }
    std::string hostPointer() const { return api() + "-host-pointer"; }
};
FRAMELANE_ON_EACH_API(SoftwareDeviceRouting);

Frame unpinnable(Frame frame) {
    for (const std::shared_ptr<Buffer>& buffer : frame.buffers())
        Internals::of(*buffer).pinnable = false;
    return frame;
}

Frame readOnlyViewOf(const Frame& frame) {
    return Frame::wrap(frame.format(), frame.layout(),
                       Buffer::import(frame.buffers()[0]->file(), Access::Read));
}

TEST_P(SoftwareDeviceRouting, TheDeviceSeesLaterWritesWithNoNewImport) {
    const auto device = meddler();
    Inverter inverter(device);
    Frame input = frameOf(kLarge, {});
    Frame output = frameOf(kLarge, {});
    const Routes routes = inverter.prepare(input, output, true);
    EXPECT_EQ(routes.input.name, hostPointer());
    EXPECT_EQ(routes.output.name, hostPointer());
    for (unsigned seed = 0; seed < 3; ++seed) {
        const Bytes pixels = noise(kLarge, seed);
        setPixels(input, pixels);
        inverter.run(input, output);
        EXPECT_TRUE(same(pixelsOf(output), inverted(pixels)));
    }
    EXPECT_EQ(device->imports, 2);
    EXPECT_EQ(inverter.copied, (std::array<size_t, 2>{}));
}

TEST_P(SoftwareDeviceRouting, StagesOnOneDeviceShareImportsAndPrograms) {
    const auto device = meddler();
    const Frame input = frameOf(kSmall, {});
    const Frame output = frameOf(kSmall, {});
    Inverter(device).prepare(input, output, true);
    const std::pair before(device->imports, device->compilations);
    EXPECT_EQ(Inverter(device).prepare(output, input).input.name, hostPointer());
    EXPECT_EQ(std::pair(device->imports, device->compilations), before);
}

TEST_P(SoftwareDeviceRouting, AnImportThatIsWrongPastTwoMegabytesOrACopyIsRejected) {
    const Bytes pixels = noise(kLarge, 1);
    for (const size_t aliased : {size_t{2} << 20, size_t{0}}) {
        for (const std::string_view kind : {"idle", "in use", "read-only"}) {
            SCOPED_TRACE(kind);
            Inverter inverter(meddler(aliased));
            Frame source = frameOf(kLarge, {});
            Frame output = frameOf(kLarge, {});
            const auto input = [&] { return kind == "read-only" ? readOnlyViewOf(source) : source; };
            const Routes routes = inverter.prepare(input(), output, kind == "idle");
            EXPECT_TRUE(routes.input.copies() && routes.output.copies());
            EXPECT_THAT(routes.input.reason, HasSubstr("from byte " + std::to_string(aliased)));
            setPixels(source, pixels);
            inverter.run(input(), output);
            EXPECT_TRUE(same(pixelsOf(output), inverted(pixels)));
            EXPECT_EQ(inverter.copied, (std::array{pixels.size(), pixels.size()}));
        }
    }
}

TEST_P(SoftwareDeviceRouting, ALargerBufferThatComesLaterIsProbedToo) {
    Inverter inverter(meddler(2 << 20));
    Frame output = frameOf(kSmall, {});
    ASSERT_EQ(inverter.prepare(frameOf(kSmall, {}), output).input.name, hostPointer());
    Layout far = Layout::packed(kSmall);
    far.planes[0].offset = 3 << 20;
    const Bytes pixels = noise(kSmall, 2);
    inverter.run(frameOf(kSmall, pixels, far), output);
    EXPECT_TRUE(same(pixelsOf(output), inverted(pixels)));
    EXPECT_EQ(inverter.copied[0], pixels.size());
}

TEST_P(SoftwareDeviceRouting, AProbeNeverWritesToABufferInUse) {
    const Bytes pixels = noise(kLarge, 3);
    const Frame input = frameOf(kLarge, pixels);
    const Frame output = frameOf(kLarge, pixels);
    // The buffer claims to be writable, and any write to it, even one that is undone, would crash.
    const Buffer& guarded = *input.buffers()[0];
    const LayerOptions lenient("ignore-protection");
    ASSERT_EQ(mprotect(guarded.mapping(), guarded.size(), PROT_READ), 0);
    EXPECT_EQ(Inverter(meddler()).prepare(input, output).input.name, hostPointer());
    EXPECT_TRUE(same(pixelsOf(output), pixels));
}

TEST_P(SoftwareDeviceRouting, ReadOnlyAndUnalignedHostMemoryNeedNoCopy) {
    const Bytes pixels = noise(kSmall, 4);
    Processor stage(sampleStage("invert"), forbid_);
    const Frame shared = frameOf(kSmall, pixels);
    EXPECT_TRUE(same(pixelsOf(stage.process(readOnlyViewOf(shared))), inverted(pixels)));

    Bytes heap(pixels.size() + 2, 77);
    Frame output = Frame::wrap(kSmall, Layout::packed(kSmall), Buffer::wrap({&heap[1], pixels.size()}));
    stage.process(shared, output);
    EXPECT_TRUE(same(pixelsOf(output), inverted(pixels)));
    EXPECT_EQ(std::pair(heap.front(), heap.back()), (std::pair<uint8_t, uint8_t>(77, 77)));
}

TEST_P(SoftwareDeviceRouting, UnpinnableMemoryIsCopiedWithTheReasonOrRefusedIfCopiesAreForbidden) {
    const Bytes pixels = noise(kSmall, 5);
    const auto frame = [&] { return unpinnable(frameOf(kSmall, pixels, Layout::packed(kSmall, 101))); };
    Processor stage(sampleStage("invert", {{"in-place", "true"}}), quiet_);
    const Frame result = stage.process(frame());
    EXPECT_TRUE(same(pixelsOf(result), inverted(pixels)));
    EXPECT_TRUE(paddingIntact(result));
    const LinkReport link = stage.report().links.at(0);
    EXPECT_EQ(link.route, "copy");
    EXPECT_EQ(link.copiedBytes, 2 * pixels.size());
    EXPECT_THAT(link.reason, HasSubstr("cannot be pinned"));
    EXPECT_THAT(link.reason, HasSubstr("allocator=udmabuf"));
    EXPECT_TRUE(fails([&] { Processor(sampleStage("invert"), forbid_).process(frame()); },
                      ErrorCode::CopyForbidden, {"cannot be pinned"}));
}

TEST_P(SoftwareDeviceRouting, PastFramesAreCopiedOnceAndAReusedBufferIsCopiedAgain) {
    const VideoFormat format{PixelFormat::Gray8, 3, 1};
    Processor stage(kernel("void process(fl_job job, int x, int y) {"
                           "    fl_set(job, FL_Y, x, y, fl_get_past(job, x, FL_Y, 0, 0)); }",
                           {{"history", "2"}}),
                    quiet_);
    Pool pool(format, {.frames = 3});
    for (int number = 1; number <= 9; ++number) {
        Frame frame = unpinnable(pool.acquire());
        setPixels(frame, Bytes(3, number));
        EXPECT_EQ(
            pixelsOf(stage.process(std::move(frame))),
            (Bytes{uint8_t(number), uint8_t(std::max(number - 1, 1)), uint8_t(std::max(number - 2, 1))}));
        ASSERT_TRUE(eventually([&] { return pool.available() > 0; }));
    }
    EXPECT_EQ(stage.report().copiedBytes, 9U * 3);
}

TEST_P(SoftwareDeviceRouting, AFailedImportIsCopiedAndNotRetriedWithEveryFrame) {
    const auto device = meddler();
    Inverter inverter(device);
    Frame output = frameOf(kSmall, {});
    inverter.prepare(frameOf(kSmall, {}), output, true);
    device->refuses = true;
    const Bytes pixels = noise(kSmall, 6);
    const Frame late = frameOf(kSmall, pixels);
    for (int count = 0; count < 3; ++count)
        inverter.run(late, output);
    EXPECT_TRUE(same(pixelsOf(output), inverted(pixels)));
    EXPECT_EQ(device->imports, 3);
    EXPECT_EQ(inverter.copied[0], 3 * pixels.size());
}

TEST_P(Routing, BytesAreStoredRightOnADeviceWithNoByteStorage) {
    Inverter inverter(compute::sharedDevice(api()), "#define FL_BYTE_STORAGE 0\n");
    const Bytes pixels = noise(kSmall, 7);
    const Frame input = frameOf(kSmall, pixels);
    Frame output = frameOf(kSmall, {}, Layout::packed(kSmall, 271));
    inverter.prepare(input, output);
    inverter.run(input, output);
    EXPECT_TRUE(same(pixelsOf(output), inverted(pixels)));
    EXPECT_TRUE(paddingIntact(output));
}

TEST_P(Routing, APendingSyncFileHoldsTheKernelBackUntilItSignalsOrTheRunIsCancelled) {
    Inverter inverter(compute::sharedDevice(api()));
    Frame input = frameOf(kSmall, {});
    Frame output = frameOf(kSmall, {});
    inverter.prepare(input, output);
    // An eventfd polls as a sync file does. The guest's tests use a real one.
    const Fd signal(eventfd(0, EFD_CLOEXEC));
    input.setFence(Fence::fromSyncFile(Fd::duplicate(signal.get())));
    auto run = std::async(std::launch::async, [&] { inverter.run(input, output); });
    EXPECT_EQ(run.wait_for(100ms), std::future_status::timeout);
    const Bytes pixels = noise(kSmall, 8);
    std::ranges::copy(pixels, input.buffers()[0]->mapping());
    eventfd_write(signal.get(), 1);
    run.get();
    EXPECT_TRUE(same(pixelsOf(output), inverted(pixels)));

    eventfd_t count = 0;
    eventfd_read(signal.get(), &count);
    inverter.cancellation.request();
    inverter.run(input, output);
    EXPECT_FALSE(output);
    eventfd_write(signal.get(), 1);
}

TEST_P(Routing, ARunningStageAllocatesNothing) {
    Inverter inverter(compute::sharedDevice(api()));
    const Frame input = frameOf(kSmall, {});
    Frame output = frameOf(kSmall, {});
    const int atStart = ownAllocations;
    inverter.prepare(input, output);
    inverter.run(input, output);
    const int warm = ownAllocations;
    examinesCallers = true;
    for (int count = 0; count < 200; ++count)
        inverter.run(input, output);
    const int atEnd = ownAllocations;
    const Bytes oneAllocation = noise(kSmall, 0);
    examinesCallers = false;
    EXPECT_GT(ownAllocations, atEnd);
    EXPECT_GT(warm, atStart);
    EXPECT_EQ(atEnd, warm);
}

TEST_P(Routing, TwoHundredRunsLeaveNoFdOrMapping) {
    const auto cycle = [&] {
        Pipeline::parse("pattern format=bgra width=67 height=9 frames=3")
            .then(sampleStage("invert"))
            .then("discard")
            .run(strictest());
    };
    cycle();
    const std::pair baseline(countFds(), countMappings("memfd:framelane"));
    for (int count = 0; count < 200; ++count)
        cycle();
    EXPECT_EQ(std::pair(countFds(), countMappings("memfd:framelane")), baseline);
}

TEST_P(Routing, AJobOutsideItsMemoryNeverReachesTheDriver) {
    const auto device = compute::sharedDevice(api());
    const auto program =
        device->compile({.text = "FL_FUNCTION void fl_main(fl_job job, int x, int y) {}", .buffers = 1});
    const auto memory = device->allocate(64);
    const std::array<Binding, 1> beyond{{{memory.get(), 60, 8}}};
    EXPECT_TRUE(fails(
        [&] {
            device->submit({*program, beyond, {}, {1, 1}});
        },
        ErrorCode::Failed, {"memory"}));
    EXPECT_TRUE(fails([&] { device->submit({*program, {}, {}, {1, 1}}); }, ErrorCode::Failed, {"program"}));
    EXPECT_TRUE(
        fails([&] { device->compile({.buffers = 33}); }, ErrorCode::BadInput, {"33 buffers", "history"}));
}

}  // namespace
}  // namespace framelane::test
