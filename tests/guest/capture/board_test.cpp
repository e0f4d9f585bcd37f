// SPDX-License-Identifier: MIT
// Capture on small boards: caches that devices do not see, uncached buffers, and no /dev/udmabuf. The buffers
// and the driver are real, and the caches are played by FakeCache.
#include <linux/dma-buf.h>
#include <linux/udmabuf.h>

#include <framelane/plugin.h>
#include "frame/downstream_allocator.h"
#include "rig.h"
#include "tests/support/fake_cache.h"

namespace framelane::test {
namespace {

using Board = Vivid;

/// Asks for dma-bufs, as a GPU or a display does, and never reads them.
StageSpec importingSink(const DownstreamAllocator* allocator = nullptr) {
    struct Sink : graph::Filter {
        graph::Contract negotiate(const VideoFormat& input) const override {
            return {.output = input, .inputRequirements = {.dmaBuf = true, .allocator = offer}};
        }
        Fence process(graph::Work& /*work*/) override { return {}; }

        const DownstreamAllocator* offer = nullptr;
    };
    return graph::customStage(
        {.name = "importer", .role = graph::Role::Sink, .make = [allocator](const auto&) {
             auto sink = std::make_unique<Sink>();
             sink->offer = allocator;
             return sink;
         }});
}

PoolReport sourcePool(Pipeline&& pipeline) {
    return pipeline.explain().stages.at(0).pool.value();
}

PoolReport poolBeforeAnImporter(const std::string& description,
                                const DownstreamAllocator* allocator = nullptr) {
    return Pipeline::parse(description).then(importingSink(allocator)).explain().stages.at(0).pool.value();
}

TEST_F(Board, ADeviceSeesWhatTheDriverWroteWithTheCpu) {
    const Bytes expected = witness("YUYV");
    for (const std::string memory : {"memory=export", "allocator=udmabuf", "allocator=heap"}) {
        const FakeCache cache({});
        Watched run(fmt::format("{} {}", kWebcam, memory));
        const Frame frame = run.pull();
        EXPECT_TRUE(cache.inMemory(*frame.buffers()[0]).starts_with(expected)) << memory;
    }
}

TEST_F(Board, ADeviceSeesTheCpusEditsOfAWebcamsOwnBuffer) {
    const FakeCache cache({});
    Pipeline::parse(kWebcam + " frames=2")
        .then(edit([](Frame& frame) { frame.write().plane(0).data[9] ^= 0xff; }))
        .then([&](const Frame& frame) {
            const Buffer& buffer = *frame.buffers()[0];
            EXPECT_EQ(uint8_t(cache.inMemory(buffer).at(9)), buffer.mapping()[9]);
        })
        .run({.copies = Copies::Forbid});
}

TEST_F(Board, AWebcamsBufferFromAnotherProgramIsFlushedAndOthersAreNot) {
    const Bytes expected = witness("YUYV");
    const Frame webcam = Watched(kWebcam).pull();
    const auto heap = Buffer::allocate(4096, Allocator::Heap);
    const FakeCache cache({});
    const auto foreignWebcam = Buffer::import(webcam.buffers()[0]->dmaBuf());
    const auto foreignHeap = Buffer::import(heap->dmaBuf());
    flushForeignCapture(*foreignWebcam);
    flushForeignCapture(*foreignHeap);
    EXPECT_TRUE(cache.inMemory(*foreignWebcam).starts_with(expected));
    EXPECT_EQ(cache.inMemory(*foreignHeap), "");
}

TEST_F(Board, ACoherentMachineFlushesNothing) {
    const FakeCache cache({.coherentDma = true});
    for (const std::string memory : {"export", "import"})
        EXPECT_EQ(cache.inMemory(*Watched(fmt::format("{} memory={}", kWebcam, memory)).pull().buffers()[0]),
                  "")
            << memory;
}

TEST_F(Board, ANewUdmabufIsWrittenBackAndNotInvalidated) {
    const FakeCache cache({});
    std::vector<uint64_t> syncs;
    const Tap tap([&](const Ioctl& call) {
        const int number = call.forward();
        if (call.request == DMA_BUF_IOCTL_SYNC && number == 0)
            syncs.push_back(call.as<dma_buf_sync>().flags);
        return number;
    });
    Buffer::allocate(8192, Allocator::Udmabuf);
    EXPECT_THAT(syncs, testing::ElementsAre(DMA_BUF_SYNC_START | DMA_BUF_SYNC_WRITE,
                                            DMA_BUF_SYNC_END | DMA_BUF_SYNC_WRITE));
}

TEST_F(Board, UncachedBuffersGiveWayToCachedOnesOnlyWhenTheCpuReadsThem) {
    const Bytes expected = witness("YUYV");
    const FakeCache cache({.dmaBufMappingsAreUncached = true});
    {
        Watched run(kWebcam);
        EXPECT_TRUE(packedPixels(run.pull()) == expected);
        const Report report = run.finish();
        EXPECT_EQ(report.stages[0].pool->allocator, "udmabuf");
        EXPECT_THAT(report.links[0].note, HasSubstr("uncached"));
        EXPECT_EQ(run.count(EventKind::Warning), 0);
    }
    EXPECT_EQ(poolBeforeAnImporter(kWebcam).allocator, "v4l2");
    EXPECT_EQ(poolBeforeAnImporter(kWebcam + " ! tee name=t ! checksum t. ! queue").allocator, "udmabuf");
    EXPECT_EQ(sourcePool(Pipeline::parse(kWebcam + " memory=export ! checksum")).allocator, "v4l2");
}

TEST_F(Board, ADeviceThatTakesNoCachedMemoryKeepsItsOwnWithAWarning) {
    const Bytes expected = witness("YUYV");
    const FakeCache cache({.dmaBufMappingsAreUncached = true});
    // So a driver that needs contiguous memory refuses scattered pages.
    const Tap tap([](const Ioctl& call) {
        return call.request == VIDIOC_QBUF && call.as<v4l2_buffer>().memory != V4L2_MEMORY_MMAP
                   ? EINVAL
                   : call.forward();
    });
    Watched run(kWebcam);
    EXPECT_TRUE(packedPixels(run.pull()) == expected);
    EXPECT_THAT(run.await(EventKind::Warning),
                testing::ContainsRegex("uncached.*/dev/dma_heap.*allocator=cma"));
    EXPECT_EQ(run.finish().stages[0].pool->allocator, "v4l2");
}

TEST_F(Board, WithoutUdmabufADeviceGetsHeapMemoryAndOtherFramesStayMemfds) {
    const Tap tap([](const Ioctl& call) { return call.request == UDMABUF_CREATE ? EPERM : call.forward(); });
    const std::string pattern = "pattern width=64 height=64";
    const PoolReport pool = poolBeforeAnImporter(pattern);
    EXPECT_EQ(pool.allocator, "heap");
    EXPECT_THAT(pool.note, HasSubstr("/dev/udmabuf"));
    EXPECT_EQ(poolBeforeAnImporter(kWebcam + " memory=import").allocator, "heap");
    EXPECT_EQ(poolBeforeAnImporter(pattern + " allocator=memfd").allocator, "memfd");
    EXPECT_EQ(poolBeforeAnImporter(pattern + " ! tee name=t ! publish stream=board t. ! queue").allocator,
              "memfd");
    EXPECT_EQ(sourcePool(Pipeline::parse(pattern + " ! checksum")).allocator, "memfd");
}

TEST_F(Board, ACameraFillsALaterStagesMemoryOnlyIfItMayImportIt) {
    struct Offer : DownstreamAllocator {
        std::optional<DownstreamMemory> memoryFor(const VideoFormat& format,
                                                  const BufferRequirements& /*requirements*/) const override {
            const Layout layout = Layout::packed(format);
            return DownstreamMemory{
                layout, [layout] { return Buffer::allocate(layout.extent(), Allocator::Heap); }, importable};
        }
        bool importable = true;
    } offer;
    EXPECT_EQ(poolBeforeAnImporter(kWebcam + " memory=import", &offer).allocator, "heap");
    offer.importable = false;
    EXPECT_EQ(poolBeforeAnImporter(kWebcam + " memory=import", &offer).allocator, "udmabuf");
}

}  // namespace
}  // namespace framelane::test
