// SPDX-License-Identifier: MIT
// Real dma-bufs: who may touch them when, what is left behind, and frames that never arrive in them.
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <map>
#include <set>
#include <thread>

#include <framelane/plugin.h>
#include "base/system.h"
#include "frame/supply.h"
#include "memory/buffer_state.h"
#include "rig.h"
#include "v4l2/queue.h"

namespace framelane::test {
namespace {

using Memory = Vivid;
using testing::AllOf;

bool kernelCanPin(uint8_t* memory) {
    uint8_t byte = 0;
    const iovec local{&byte, 1};
    const iovec remote{memory, 1};
    return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == 1;
}

ino_t inodeOf(int fd) {
    struct stat status {};
    fstat(fd, &status);
    return status.st_ino;
}

/// Writes through one view and reads through the other, both ways, in every page.
void expectAliases(uint8_t* a, uint8_t* b, size_t size) {
    for (size_t offset = 0; offset + 1 < size; offset += 4096) {
        a[offset] = uint8_t(~b[offset]);
        b[offset + 1] = uint8_t(~a[offset + 1]);
        ASSERT_EQ(a[offset], b[offset]) << offset;
        ASSERT_EQ(a[offset + 1], b[offset + 1]) << offset;
    }
}

struct Footprint {
    long fds = 0;
    long mappings = 0;  ///< Of anything but anonymous memory, which libc keeps for later threads.
    long dmaBufs = 0;

    bool operator==(const Footprint&) const = default;
    friend std::ostream& operator<<(std::ostream& out, const Footprint& f) {
        return out << f.fds << " fds, " << f.mappings << " mappings, " << f.dmaBufs << " dma-bufs";
    }
};

Footprint footprint() {
    Footprint result;
    result.fds = countFds();
    result.mappings = countMappings("/");
    std::ifstream buffers("/sys/kernel/debug/dma_buf/bufinfo");
    for (std::string line; getline(buffers, line);)
        result.dmaBufs += line.find("Attached Devices") != std::string::npos;
    return result;
}

TEST_F(Memory, ABuffersTwoFacesAreOneMemory) {
    for (const Allocator allocator : {Allocator::Default, Allocator::Udmabuf, Allocator::Heap}) {
        const auto buffer = Buffer::allocate(3 << 20, allocator);
        EXPECT_EQ(buffer->origin(), allocator == Allocator::Heap ? "heap" : "udmabuf");
        const Mapping other = Mapping::tryMap(buffer->dmaBuf(), 0, buffer->size(), Access::ReadWrite);
        ASSERT_TRUE(other);
        expectAliases(buffer->mapping(), other.data(), buffer->size());
    }
}

TEST_F(Memory, PinnabilityIsTheKernelsAnswer) {
    const auto udmabuf = Buffer::allocate(8192, Allocator::Udmabuf);
    const auto heap = Buffer::allocate(8192, Allocator::Heap);
    const Fd orphan = Fd::duplicate(Buffer::allocate(8192, Allocator::Udmabuf)->dmaBuf());
    const auto byDmaBufAlone = Buffer::import(orphan.get());
    const auto vmalloc = Watched(kWebcam).pull().buffers()[0];
    const auto contiguous = Watched(kWebcam + " device=" + kNarrow).pull().buffers()[0];

    for (const auto& [buffer, pinnable] : {std::pair{udmabuf, true},
                                           {heap, false},
                                           {byDmaBufAlone, false},
                                           {vmalloc, true},
                                           {contiguous, false}}) {
        EXPECT_EQ(buffer->pinnable(), pinnable) << buffer->origin();
        EXPECT_EQ(kernelCanPin(buffer->mapping()), pinnable) << buffer->origin();
    }
}

TEST_F(Memory, AnExportedFrameIsTheDriversOwnBuffer) {
    std::map<ino_t, Mapping> byNode;
    const Tap tap([&](const Ioctl& call) {
        const int number = call.forward();
        if (call.request == VIDIOC_EXPBUF) {
            const auto& exported = call.as<v4l2_exportbuffer>();
            v4l2_buffer buffer{.index = exported.index, .type = exported.type};
            Ioctl{call.fd, VIDIOC_QUERYBUF, &buffer}.forward();
            byNode[inodeOf(exported.fd)] =
                Mapping::tryMap(call.fd, buffer.m.offset, buffer.length, Access::ReadWrite);
        }
        return number;
    });
    Watched run(kWebcam);
    const Frame frame = run.pull();
    const Buffer& buffer = *frame.buffers()[0];
    expectAliases(buffer.mapping(), byNode.at(inodeOf(buffer.dmaBuf())).data(), 320 * 180 * 2);
}

TEST_F(Memory, AnImportedFrameIsTheBufferThatTheDriverWasGiven) {
    std::set<ino_t> queued;
    std::set<ino_t> seen;
    const Tap tap([&](const Ioctl& call) {
        if (call.request == VIDIOC_QBUF)
            queued.insert(inodeOf(call.as<v4l2_buffer>().m.fd));
        return call.forward();
    });
    Pipeline::parse(kWebcam + " memory=import buffers=3 frames=12")
        .then([&](const Frame& frame) { seen.insert(inodeOf(frame.buffers()[0]->dmaBuf())); })
        .run({.copies = Copies::Forbid});
    EXPECT_EQ(queued.size(), 3U);
    EXPECT_EQ(seen, queued);
}

TEST_F(Memory, NoPermissionOnAnAllocatorIsNamedAndAFallbackIsReported) {
    const Bytes expected = witness("YUYV");
    ASSERT_EQ(chmod(kSinglePlanar.c_str(), 0666), 0);
    const AsNobody nobody;
    for (const auto& [allocator, node] :
         {std::pair{"udmabuf", "/dev/udmabuf"}, {"heap", "/dev/dma_heap/system"}})
        EXPECT_THAT(errorOfRun(std::string("v4l2 allocator=") + allocator + " ! discard").what(),
                    AllOf(HasSubstr(node), HasSubstr("EACCES"), HasSubstr("group")));

    Watched run("v4l2 memory=import");
    EXPECT_TRUE(packedPixels(run.pull()) == expected);
    const PoolReport pool = run.finish().stages[0].pool.value();
    EXPECT_EQ(pool.allocator, "memfd");
    EXPECT_THAT(pool.note, AllOf(HasSubstr("/dev/udmabuf"), HasSubstr("EACCES")));
}

TEST_F(Memory, EverySyncStartHasItsEndEvenOnErrors) {
    std::map<std::pair<ino_t, uint64_t>, int> open;
    int starts = 0;
    int startToFail = -1;
    const Tap tap([&](const Ioctl& call) {
        if (call.request != DMA_BUF_IOCTL_SYNC)
            return call.forward();
        const uint64_t flags = call.as<dma_buf_sync>().flags;
        const bool start = (flags & DMA_BUF_SYNC_END) == 0;
        if (start && starts++ == startToFail)
            return EIO;
        open[{inodeOf(call.fd), flags & DMA_BUF_SYNC_RW}] += start ? 1 : -1;
        return call.forward();
    });

    witness("YM12", kMultiPlanar);
    const std::string source = "v4l2 fps=60 memory=import buffers=2 frames=2 device=" + kMultiPlanar;
    const std::string chain = source + " ! convert format=bgra ! write path=";
    Pipeline::parse(chain + "/tmp/out.raw").run();
    const int startsInARun = starts;
    EXPECT_GE(startsInARun, 2 * 3);

    // Whichever start fails, also with other planes' or frames' already made.
    for (int failing = 0; failing < startsInARun; ++failing) {
        startToFail = starts + failing;
        EXPECT_THAT(errorOfRun(chain + "/tmp/out.raw").what(), HasSubstr("EIO")) << failing;
    }
    EXPECT_THAT(errorOfRun(chain + "/dev/full").what(), HasSubstr("ENOSPC"));
    errorOf([&] {
        Pipeline::parse(source)
            .then([](const Frame& frame) {
                const ReadView view = frame.read();
                throw Error(ErrorCode::Failed, "in mid-access");
            })
            .run();
    });
    EXPECT_THAT(open, testing::Each(testing::Pair(testing::_, 0)));
}

/// A device that starts reading each frame at once, and takes 100 ms over it.
class SlowDevice : public Fence::Timeline {
public:
    uint64_t submit(const Buffer& buffer, size_t size) {
        const std::lock_guard lock(mutex_);
        jobs_.push_back(
            {&buffer, Bytes(buffer.mapping(), buffer.mapping() + size), monotonicNs() + 100'000'000});
        return jobs_.size() - 1;
    }

    bool wait(uint64_t point, std::chrono::nanoseconds timeout) override {
        std::unique_lock lock(mutex_);
        const std::chrono::nanoseconds left(jobs_[point].dueNs - monotonicNs());
        lock.unlock();
        std::this_thread::sleep_for(std::min(left, timeout));
        if (left > timeout)
            return false;
        lock.lock();
        if (Job& job = jobs_[point]; job.buffer) {
            EXPECT_TRUE(std::memcmp(job.pixels.data(), job.buffer->mapping(), job.pixels.size()) == 0)
                << point;
            job.buffer = nullptr;
        }
        return true;
    }

    bool reads(int dmaBuf) {
        const std::lock_guard lock(mutex_);
        return std::ranges::any_of(
            jobs_, [&](const Job& job) { return job.buffer && job.buffer->dmaBuf() == dmaBuf; });
    }
    size_t jobCount() const { return jobs_.size(); }

private:
    struct Job {
        const Buffer* buffer;  ///< Null once the fence has signalled.
        Bytes pixels;
        int64_t dueNs;
    };
    std::mutex mutex_;
    std::vector<Job> jobs_;
};

struct SlowStage : graph::Filter {
    explicit SlowStage(std::shared_ptr<SlowDevice> slow) : device(std::move(slow)) {}
    graph::Contract negotiate(const VideoFormat& input) const override {
        return {.output = input, .inFlight = 2};
    }
    Fence process(graph::Work& work) override {
        return {device, device->submit(*work.input.buffers()[0], work.input.layout().extent())};
    }
    std::shared_ptr<SlowDevice> device;
};

TEST_F(Memory, NoBufferIsRequeuedBeforeItsFence) {
    const auto device = std::make_shared<SlowDevice>();
    const Tap tap([&](const Ioctl& call) {
        if (call.request == VIDIOC_QBUF) {
            EXPECT_FALSE(device->reads(call.as<v4l2_buffer>().m.fd));
        }
        return call.forward();
    });
    // vivid prints each frame's number on it.
    Pipeline::parse(kWebcam + " memory=import buffers=4 frames=12")
        .then(graph::customStage(
            {.name = "slow", .make = [&](const Properties&) { return std::make_unique<SlowStage>(device); }}))
        .then("discard")
        .run({.copies = Copies::Forbid});
    EXPECT_GT(device->jobCount(), 4U);
}

TEST_F(Memory, ThePoolGrowsWhileStreamingUpToTheDriversLimit) {
    const Bytes expected = witness("YUYV");
    for (const std::string memory : {"export", "import"}) {
        Watched run("v4l2 memory=" + memory);
        const std::shared_ptr<Supply> supply = sharedSupplyOf(run.pull());
        const int before = run.report().stages[0].pool.value().frames;
        supply->reserve(3, {});
        Frame frame = run.pull();
        while (slotInSupply(frame) != before + 2)
            frame = run.pull();
        EXPECT_TRUE(packedPixels(frame) == expected);
        EXPECT_TRUE(fails([&] { supply->reserve(64, {}); }, ErrorCode::Failed, {"gives at most 64 buffers"}));
        EXPECT_TRUE(packedPixels(run.pull()) == expected);
    }
}

TEST_F(Memory, AfterARenewalTheDeviceFillsNoneOfItsOldBuffers) {
    const Bytes expected = witness("YUYV");
    for (const std::string memory : {"export", "import"}) {
        Watched run("v4l2 buffers=3 memory=" + memory);
        std::set<std::shared_ptr<Buffer>> old;
        while (old.size() < 3)
            old.insert(run.pull().buffers()[0]);
        if (const std::function<void()> renew = sharedSupplyOf(run.pull())->replacer()->prepareReplacement())
            renew();

        for (int fresh = 0; fresh < 8;) {
            const Frame frame = run.pull();
            fresh = old.contains(frame.buffers()[0]) ? 0 : fresh + 1;
            EXPECT_TRUE(packedPixels(frame) == expected);
        }
    }
}

TEST_F(Memory, ARunningCaptureAllocatesNothing) {
    for (const std::string memory : {"export", "import"}) {
        std::vector<long> counts;
        counts.reserve(101);
        Pipeline pipeline = Pipeline::parse(fmt::format("{} memory={}", kWebcam, memory));
        pipeline.then("convert format=bgra");
        pipeline.then([&](const Frame&) {
            if (counts.size() < 101)
                counts.push_back(allocations());
            else
                pipeline.stop();
        });
        pipeline.run({.copies = Copies::Forbid});
        // The records that frames recycle may still grow, when a queue first runs full.
        EXPECT_LT(counts.at(100) - counts.at(20), 8) << memory;
    }
}

TEST_F(Memory, TwoHundredRunsLeaveNothingBehind) {
    const auto runOnce = [](int i) {
        const std::string memory[] = {"memory=export", "memory=import", "allocator=heap", "allocator=memfd"};
        return Pipeline::parse(kWebcam + " format=gray8 buffers=3 frames=1 " + memory[i % 4] + " ! discard")
            .run();
    };
    runOnce(0);
    const Footprint before = footprint();
    for (int i = 0; i < 200; ++i)
        ASSERT_EQ(runOnce(i).frames, 1U);
    EXPECT_EQ(footprint(), before);
    EXPECT_EQ(badCloses(), 0);
}

TEST_F(Memory, TwoThousandRefusedImportsLeaveNothingBehind) {
    rlimit original{};
    getrlimit(RLIMIT_NOFILE, &original);
    const rlimit tight{256, original.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &tight), 0);

    v4l2Ctl("-v width=320,height=180,pixelformat=GREY");
    int imports = 0;
    const Tap tap([&](const Ioctl& call) {
        // The second of each two, so that there is something to undo.
        return call.request == VIDIOC_QBUF && ++imports % 2 == 0 ? EFAULT : call.forward();
    });
    const Footprint before = footprint();
    EXPECT_THAT(errorOfRun("v4l2 memory=import buffers=2 ! discard").what(),
                HasSubstr("/dev/video0 refuses udmabuf memory"));
    {
        const v4l2::Device device(kSinglePlanar);
        const v4l2::Mode mode = v4l2::setMode(device, {}, {});
        for (int i = 0; i < 2000 && !HasFailure(); ++i)
            EXPECT_TRUE(fails([&] { v4l2::Queue(device, mode, {.frames = 2, .import = Allocator::Udmabuf}); },
                              ErrorCode::BadInput, {"EFAULT"}));
    }
    EXPECT_EQ(footprint(), before);
    EXPECT_EQ(badCloses(), 0);
    setrlimit(RLIMIT_NOFILE, &original);
}

TEST_F(Memory, HugePagesFilledByTheCpuGiveTruePixelsOrAnError) {
    const Bytes expected = witness("YUYV");
    try {
        Watched run("v4l2 allocator=hugepages buffers=4");
        for (int i = 0; i < 6; ++i)
            ASSERT_TRUE(packedPixels(run.pull()) == expected);
    } catch (const Error& error) {
        EXPECT_THAT(error.what(),
                    AllOf(HasSubstr("never reach our hugepages memory"), HasSubstr("allocator=udmabuf")));
    }
}

TEST_F(Memory, AFrameThatLandsElsewhereIsNeverDelivered) {
    // As with a bounce buffer that the driver does not synchronise, for the third buffer alone.
    const Bytes expected = witness("YUYV");
    const auto elsewhere = Buffer::allocate(expected.size());
    const Tap tap([&](const Ioctl& call) {
        if (call.request == VIDIOC_QBUF && call.as<v4l2_buffer>().index == 2)
            call.as<v4l2_buffer>().m.fd = elsewhere->dmaBuf();
        return call.forward();
    });
    Watched run("v4l2 memory=import buffers=4");
    const Error error = errorOf([&] {
        for (int i = 0; i < 20; ++i)
            EXPECT_TRUE(packedPixels(run.pull()) == expected);
    });
    EXPECT_EQ(error.code(), ErrorCode::Failed);
    EXPECT_THAT(error.what(), HasSubstr("never reach our udmabuf memory"));
}

TEST_F(Memory, APictureComposedIntoPartOfTheFrameIsNotTakenForBlank) {
    v4l2Ctl("-i 3 --set-selection target=compose,left=64,top=32,width=320,height=240");
    ASSERT_THAT(v4l2Ctl("--get-selection target=compose"), HasSubstr("Width 320, Height 240"));
    const Bytes pixels = packedPixels(Watched("v4l2 memory=import").pull());
    EXPECT_EQ(std::count(&pixels[0], &pixels[720 * 2 * 32], 0), 720 * 2 * 32) << "marks were left above it";
}

TEST_F(Memory, BouncingThroughSwiotlbIsDeclaredAsACopy) {
    const std::string source = kWebcam + " format=gray8 buffers=2 frames=3 device=" + kNarrow;
    EXPECT_EQ(Pipeline::parse(source + " ! discard").run({.copies = Copies::Forbid}).copiedBytes, 0U);

    const Error error = errorOfRun(source + " memory=import ! discard");
    EXPECT_EQ(error.code(), ErrorCode::CopyForbidden);
    EXPECT_THAT(error.what(), AllOf(HasSubstr("swiotlb"), HasSubstr("memory=export")));

    const Report report =
        Pipeline::parse(source + " memory=import ! discard").run({.onEvent = [](const Event&) {}});
    EXPECT_EQ(report.links[0].route, "copy");
    EXPECT_EQ(report.copiedBytes, 3U * 320 * 180);
}

#ifdef FRAMELANE_SAMPLES
TEST(Samples, AForeignDmaBufIsPushedWithNoCopy) {
    const TempDir folder;
    const Outcome outcome = shell(FRAMELANE_SAMPLES "/push_dma_buf 'write path=out.raw'", folder.path());
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    Bytes expected;
    for (char number = 0; number < 10; ++number)
        expected.append(600 * 400, number);
    EXPECT_TRUE(readFile(folder / "out.raw") == expected);
}
#endif

}  // namespace
}  // namespace framelane::test
