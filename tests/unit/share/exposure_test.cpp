// SPDX-License-Identifier: MIT
// Nothing outside the published picture is reachable.
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "memory/allocators.h"
#include "memory/buffer_state.h"
#include "tests/unit/share/fixture.h"

namespace framelane::test {
namespace {

using Exposure = Sharing;
using testing::HasSubstr;

constexpr uint8_t kSecret = 0xC5;

/// How many bytes of that value a reader can find in the files behind a frame.
size_t reachable(const Frame& frame, uint8_t value = kSecret) {
    size_t count = 0;
    for (const std::shared_ptr<Buffer>& buffer : frame.buffers()) {
        struct stat status {};
        EXPECT_EQ(fstat(buffer->file(), &status), 0);
        std::vector<uint8_t> bytes(size_t(status.st_size));
        EXPECT_EQ(pread(buffer->file(), bytes.data(), bytes.size(), 0), status.st_size);
        count += size_t(std::ranges::count(bytes, value));
    }
    return count;
}

/// Makes it a view of its top left corner, and paints that.
Frame cropped(Frame frame, int width, int height) {
    VideoFormat format = frame.format();
    format.width = width;
    format.height = height;
    frame.reinterpret(format, frame.layout());
    fill(frame, 1);
    return frame;
}

TEST_F(Exposure, ACropGivesReadersAndEditorsOnlyItsOwnPixels) {
    for (const char* crop : {"0,0,16,16", "0,0,64,47", "0,1,64,47", "0,0,63,48"}) {
        for (const bool edits : {false, true}) {
            Pipeline source = parse("pattern format=gray8 width=64 height=48 frames=1");
            source.then(edit([](Frame& frame) { fill(frame, kSecret); }));
            source.then(std::string("convert crop=") + crop)
                .then("publish wait=1 stream=" + stream)
                .start(run);
            Subscriber client(stream, {.edit = edits ? std::optional(1) : std::nullopt}, run);
            Frame frame = client.next();
            EXPECT_EQ(reachable(frame), frame.format().width * frame.format().height) << crop;
            frame = {};
            EXPECT_THAT(source.wait().links.back().reason, HasSubstr("larger picture"));
        }
    }
}

TEST_F(Exposure, ThePlanDeclaresTheCopyOfACrop) {
    const std::string description = "pattern ! convert crop=0,0,16,16 ! publish stream=STREAM";
    EXPECT_EQ(parse(description).explain(run).links.back().route, "copy");
    run.copies = Copies::Forbid;
    EXPECT_TRUE(
        fails([&] { parse(description).explain(run); }, ErrorCode::CopyForbidden, {"larger picture"}));
}

TEST_F(Exposure, ARelayCannotPassOnWhatItCroppedAway) {
    Publisher source = publisher();
    Pool pool = source.makePool(kSmall);
    Pipeline relay = parse("subscribe stream=STREAM ! convert crop=0,0,16,16 ! publish stream=relayed");
    relay.start(run);
    Subscriber reader("relayed", {}, run);
    ASSERT_TRUE(reader.join() && awaitSubscribers(1));
    source.publish(numbered(pool, kSecret));
    EXPECT_EQ(reachable(reader.next()), 16 * 16);
}

TEST_F(Exposure, AReaderLosesSightOfThePoolWhenCroppingBegins) {
    Publisher source = publisher();
    Pool pool = source.makePool(kSmall);
    Subscriber reader = queueReader();
    source.publish(numbered(pool, 2));
    const std::shared_ptr<Buffer> kept = reader.next().buffers().front();
    source.publish(cropped(numbered(pool, 3), 16, 16));
    EXPECT_EQ(reachable(reader.next(), 3), 0);
    EXPECT_TRUE(eventually([&] {
        return std::ranges::none_of(pool.buffers(), [&](const std::shared_ptr<Buffer>& buffer) {
            return inodeOf(buffer->file()) == inodeOf(kept->file());
        });
    }));
}

TEST_F(Exposure, ForeignBuffersAreLentOnlyWhileAllTheirPaddingIsZero) {
    const VideoFormat format{.pixels = PixelFormat::Nv12, .width = 16, .height = 8};
    const Layout layout{2, {{{0, 64, 32, 256}, {0, 512, 32, 128}}}};
    // Before the picture, after its first and last rows, between its planes, and at the buffer's end.
    for (const size_t offset : {0, 63, 64 + 16, 64 + 31, 64 + 7 * 32 + 16, 511, 512 + 3 * 32 + 16, 4095}) {
        Publisher source = publisher();
        Subscriber reader = queueReader();
        for (const bool dirty : {false, true}) {
            const std::shared_ptr<Buffer> buffer = Buffer::allocate(4096);
            buffer->mapping()[offset] = dirty ? kSecret : 0;
            Frame frame = Frame::wrap(format, layout, buffer);
            fill(frame, 1);
            source.publish(std::move(frame));
            const Frame got = reader.next();
            EXPECT_EQ(valueOf(got), 1);
            EXPECT_EQ(reachable(got), 0) << offset;
            EXPECT_EQ(source.report().copiedBytes > 0, dirty);
        }
    }
}

TEST_F(Exposure, TheRestOfABufferAroundACodedFrameIsNotLent) {
    const std::shared_ptr<Buffer> ring = Buffer::allocate(4096);
    std::memset(ring->mapping(), kSecret, ring->size());
    Frame frame = Frame::wrap({.pixels = PixelFormat::Mjpeg, .width = 64, .height = 48},
                              {1, {{{.offset = 100, .length = 50}}}}, ring);
    fill(frame, 1);
    Publisher source = publisher();
    Subscriber reader = queueReader();
    source.publish(std::move(frame));
    EXPECT_EQ(reachable(reader.next()), 0);
}

TEST_F(Exposure, ASlabsNeighboursAreNotLent) {
    const size_t page = size_t(getpagesize());
    Fd slab = createMemfd(2 * page);
    const Mapping whole = Mapping::tryMap(slab.get(), 0, 2 * page, Access::ReadWrite);
    std::memset(whole.data(), kSecret, page);
    Frame frame = Frame::wrap(
        kSmall, Layout::packed(kSmall),
        makeBuffer(
            {.file = std::move(slab), .fileOffset = page, .borrowed = whole.data() + page, .size = page}));
    fill(frame, 1);
    Publisher source = publisher();
    Subscriber reader = queueReader();
    source.publish(std::move(frame));
    EXPECT_EQ(reachable(reader.next()), 0);
    EXPECT_TRUE(heard("share their memfd"));
}

}  // namespace
}  // namespace framelane::test
