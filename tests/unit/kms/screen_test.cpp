// SPDX-License-Identifier: MIT
// The display's choice of plane and its cache flushes, on fake cards that follow real drivers' source.
#include "kms/screen.h"

#include <drm_fourcc.h>
#include <gmock/gmock.h>

#include "base/cancel.h"
#include "fake_card.h"
#include "memory/allocators.h"
#include "memory/buffer_state.h"
#include "tests/support/fake_cache.h"
#include "tests/support/support.h"

namespace framelane::test {
namespace {

using testing::HasSubstr;

const FakePlane kRgbPrimary{.type = DRM_PLANE_TYPE_PRIMARY, .linear = {DRM_FORMAT_XRGB8888}};
/// The planes of Rockchip's RK3588: a cluster window, a cursor, and two "esmart" windows.
const std::vector<FakePlane> kRockchipPlanes{
    {.type = DRM_PLANE_TYPE_PRIMARY,
     .linear = {DRM_FORMAT_XRGB8888},
     .compressedOnly = {DRM_FORMAT_YUYV, DRM_FORMAT_Y210},
     .scales = true},
    {.type = DRM_PLANE_TYPE_CURSOR, .linear = {DRM_FORMAT_NV12}, .scales = true},
    {.linear = {DRM_FORMAT_XRGB8888, DRM_FORMAT_NV12}, .scales = true, .usedByAnotherCrtc = true},
    {.linear = {DRM_FORMAT_XRGB8888, DRM_FORMAT_NV12, DRM_FORMAT_YUYV}, .scales = true}};

/// Its dma-buf is a memfd, which only a fake card takes.
Frame scanoutFrame(PixelFormat pixels, int width = 640, int height = 480) {
    const VideoFormat format{.pixels = pixels, .width = width, .height = height};
    const Layout layout = Layout::packed(format);
    Fd memfd = createMemfd(layout.extent());
    return Frame::wrap(format, layout, adoptDmaBuf(std::move(memfd), Access::ReadWrite, "udmabuf"));
}

class Scanout : public testing::Test, public StageContext {
protected:
    void countCopy(Side, size_t, std::string_view reason) override { ADD_FAILURE() << "a copy: " << reason; }
    void countIo(size_t) override {}
    void countDropped(uint64_t) override {}
    void notify(EventKind, std::string) override {}
    const Cancel& cancel() const override { return cancel_; }
    Workers& workers() override { throw std::logic_error("a display needs no threads"); }

    static void prepareAndShow(kms::Screen& screen, const Frame& frame) {
        screen.requirements(frame.format());
        EXPECT_EQ(screen.prepare(StreamConfig::of(frame)).name, "kms-dma-buf");
        screen.show(frame);
    }

private:
    Cancel cancel_;
};

TEST_F(Scanout, YuvGoesOnAFreeOverlayAndThePlanesAreRestored) {
    for (const PixelFormat pixels : {PixelFormat::Nv12, PixelFormat::Yuyv}) {
        FakeCard card("rockchip", kRockchipPlanes);
        const std::array found{card.plane(0), card.plane(1), card.plane(2), card.plane(3)};
        kms::Screen screen(card.head(), *this);
        prepareAndShow(screen, scanoutFrame(pixels, 320, 240));
        const uint64_t first = card.plane(3).at("FB_ID");
        EXPECT_NE(first, 0U);
        EXPECT_EQ(card.plane(3).at("CRTC_W"), 640U);
        EXPECT_THAT(screen.describe(), HasSubstr("overlay"));

        screen.show(scanoutFrame(pixels, 320, 240));
        EXPECT_NE(card.plane(3).at("FB_ID"), first);
        EXPECT_EQ(card.plane(0).at("FB_ID"), 0U) << "the console would show around the picture";
        EXPECT_EQ(card.plane(2), found[2]);

        screen.release();
        EXPECT_EQ((std::array{card.plane(0), card.plane(1), card.plane(2), card.plane(3)}), found);
    }
}

TEST_F(Scanout, ANewFormatMovesThePictureBackToThePrimaryPlane) {
    FakeCard card("rockchip", kRockchipPlanes);
    kms::Screen screen(card.head(), *this);
    prepareAndShow(screen, scanoutFrame(PixelFormat::Nv12));
    prepareAndShow(screen, scanoutFrame(PixelFormat::Bgrx));
    EXPECT_EQ(card.plane(0).at("CRTC_W"), 640U);
    EXPECT_EQ(card.plane(3).at("FB_ID"), 0U);
}

TEST_F(Scanout, AnOverlayThatScalesBeatsAPrimaryPlaneThatDoesNot) {
    FakeCard card("imx-drm", {kRgbPrimary, {.linear = {DRM_FORMAT_XRGB8888}, .scales = true}});
    kms::Screen screen(card.head(), *this);
    prepareAndShow(screen, scanoutFrame(PixelFormat::Bgrx, 320, 240));
    EXPECT_EQ(card.plane(1).at("CRTC_W"), 640U);
}

TEST_F(Scanout, AFormatThatIsTakenOnlyCompressedIsRefusedByName) {
    FakeCard card("rockchip", kRockchipPlanes);
    const kms::Screen screen(card.head(), *this);
    EXPECT_TRUE(
        fails([&] { screen.requirements({.pixels = PixelFormat::Y210, .width = 640, .height = 480}); },
              ErrorCode::BadInput, {"cannot show y210", "it shows bgrx, bgra, yuyv, nv12;"}));
}

TEST_F(Scanout, IntelScansOutWhatTheCpuWrote) {
    for (const std::string driver : {"i915", "xe", "vc4"}) {
        const FakeCache cache({.coherentDma = true});
        FakeCard card(driver, {kRgbPrimary});
        kms::Screen screen(card.head(), *this);
        for (const char level : {'a', 'b'}) {
            const Frame frame = scanoutFrame(PixelFormat::Bgrx);
            const Buffer& buffer = *frame.buffers().front();
            std::fill_n(buffer.mapping(), buffer.size(), level);
            std::string scanned;
            card.onCommit = [&] { scanned = cache.inMemory(buffer); };
            level == 'a' ? prepareAndShow(screen, frame) : screen.show(frame);
            card.onCommit = [] {};
            // Other drivers need no flush, and must not pay for one.
            EXPECT_EQ(scanned == std::string(buffer.size(), level), driver != "vc4") << driver;
        }
    }
}

TEST_F(Scanout, VideoMemoryIsNotOfferedToACaptureDevice) {
    const VideoFormat format{.pixels = PixelFormat::Bgrx, .width = 640, .height = 480};
    for (const std::string driver : {"amdgpu", "nvidia-drm", "vc4"}) {
        FakeCard card(driver, {kRgbPrimary}, false);
        kms::Screen screen(card.head(), *this);
        EXPECT_EQ(screen.memoryFor(format, screen.requirements(format)).value().importable, driver == "vc4");
        const Route route = screen.prepare(StreamConfig::of(scanoutFrame(format.pixels)));
        EXPECT_EQ(route.reason.find("memory=import") != std::string::npos, driver == "vc4") << route.reason;
    }
}

}  // namespace
}  // namespace framelane::test
