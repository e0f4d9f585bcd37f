// SPDX-License-Identifier: MIT
// Raw video: its layouts, and frames made of a file's own pages.
#include <fcntl.h>
#include <fmt/core.h>
#include <framelane/endpoints.h>
#include <sys/mman.h>
#include <unistd.h>

#include <framelane/plugin.h>
#include "files/mapped_file.h"
#include "fixture.h"

namespace framelane::test {
namespace {

using Raw = Files;
using Mapped = Files;

struct StoredPlane {
    size_t offset;
    size_t stride;
    size_t rowBytes;
    size_t rows;
};

struct PaddedCase {
    std::string properties;
    size_t frameBytes;
    std::vector<StoredPlane> planes;
};

const PaddedCase kPaddedCases[] = {
    {"format=nv12 width=800 height=480 stride=832",
     832 * 720,
     {{0, 832, 800, 480}, {832 * 480, 832, 800, 240}}},
    {"format=nv12 width=1920 height=1080 offsets=0,2088960 frame-size=3133440",
     3133440,
     {{0, 1920, 1920, 1080}, {1920 * 1088, 1920, 1920, 540}}},
    {"format=nv12 width=424 height=240 offsets=4096,131072",
     131072 + 424 * 120,
     {{4096, 424, 424, 240}, {131072, 424, 424, 120}}},
    {"format=i420 width=321 height=241 stride=384",
     384 * 241 + 2 * 192 * 121,
     {{0, 384, 321, 241}, {384 * 241, 192, 161, 121}, {384 * 241 + 192 * 121, 192, 161, 121}}},
    // YV12, with V before U.
    {"format=i420 width=6 height=4 stride=8,5,5 offsets=0,42,32",
     52,
     {{0, 8, 6, 4}, {42, 5, 3, 2}, {32, 5, 3, 2}}},
    // More rows than one readv() takes, and no padding after the last.
    {"format=gray8 width=1080 height=1920 stride=1088 frame-size=2088952", 2088952, {{0, 1088, 1080, 1920}}},
    {"format=v210 width=1280 height=5", 3456 * 5, {{0, 3456, 3456, 5}}},
    {"format=v210 width=2048 height=5 stride=5632", 5632 * 5, {{0, 5632, 5504, 5}}},
};

/// Two frames: as they are stored, with 0xFF between their rows, and tight.
std::pair<std::string, std::string> paddedAndTight(const PaddedCase& c) {
    std::string padded(2 * c.frameBytes, '\xFF');
    const std::string source = randomBytes(padded.size());
    std::string tight;
    for (const size_t start : {size_t{0}, c.frameBytes})
        for (const StoredPlane& plane : c.planes)
            for (size_t y = 0; y < plane.rows; ++y) {
                const size_t at = start + plane.offset + y * plane.stride;
                padded.replace(at, plane.rowBytes, source, at, plane.rowBytes);
                tight.append(source, at, plane.rowBytes);
            }
    return {padded, tight};
}

/// Asks for what a GPU would, and checks that it gets it.
class Importer : public graph::Filter {
    graph::Contract negotiate(const VideoFormat& input) const override {
        return {.output = input,
                .inputRequirements = {.pitchAlignment = 256, .planeAlignment = 4096, .spareBytes = 4096}};
    }
    Fence process(graph::Work& work) override {
        for (const PlaneLayout& plane : work.input.layout().planes) {
            EXPECT_EQ(plane.stride % 256, 0U);
            EXPECT_EQ(plane.offset % 4096, 0U);
        }
        EXPECT_GE(work.input.buffers()[0]->size(), work.input.layout().extent() + 4096);
        return {};
    }
};

TEST_F(Raw, PaddedFramesGiveThePixelsOfTightOnesAndKeepTheirLayout) {
    for (const PaddedCase& c : kPaddedCases) {
        SCOPED_TRACE(c.properties);
        const auto [padded, tight] = paddedAndTight(c);
        put("a.raw", padded);
        run("read path=a.raw " + c.properties + " ! write path=b.raw");
        EXPECT_TRUE(contents("b.raw") == tight);
        EXPECT_TRUE(run("read path=a.raw map=true " + c.properties + " ! write path=-") == tight);
        EXPECT_TRUE(sh("cat a.raw | framelane run read path=- " + c.properties + " ! write path=- | cat") ==
                    tight);
        const Layout layout = look("a.raw", c.properties).at(1).layout;
        for (size_t plane = 0; plane < c.planes.size(); ++plane) {
            EXPECT_EQ(layout.planes[plane].offset, c.planes[plane].offset);
            EXPECT_EQ(layout.planes[plane].stride, c.planes[plane].stride);
        }
    }
}

TEST_F(Raw, RowsLandAtThePitchThatAnImporterNeedsWithNoCopy) {
    const StageSpec importer = graph::customStage(
        {.name = "importer", .make = [](const Properties&) { return std::make_unique<Importer>(); }});
    for (const PaddedCase& c : kPaddedCases) {
        SCOPED_TRACE(c.properties);
        const auto [padded, tight] = paddedAndTight(c);
        put("a.raw", padded);
        const Report report =
            Pipeline::parse(fmt::format("read path=\"{}\" {}", folder / "a.raw", c.properties))
                .then(importer)
                .then(StageSpec("write", {{"path", folder / "b.raw"}}))
                .run({.copies = Copies::Forbid});
        EXPECT_TRUE(contents("b.raw") == tight);
        EXPECT_EQ(report.ioBytes, padded.size() + tight.size());
    }
}

TEST_F(Raw, PlanesInSeparateBuffersAreWrittenInOrderWithoutPassingAGuardPage) {
    constexpr size_t kPage = 4096;
    auto* pages = static_cast<uint8_t*>(
        mmap(nullptr, 4 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    const auto endingAtGuard = [&](size_t page, std::string_view bytes) {
        EXPECT_EQ(mprotect(pages + page * kPage, kPage, PROT_NONE), 0);
        uint8_t* start = pages + page * kPage - bytes.size();
        std::ranges::copy(bytes, start);
        return Buffer::wrap({start, bytes.size()});
    };
    const std::array buffers = {endingAtGuard(3, "123..456"), endingAtGuard(1, "..UVuv")};
    Input input;
    Pipeline pipeline(input.stage());
    pipeline.then(StageSpec("write", {{"path", folder / "a.raw"}})).start();
    input.push(Frame::wrap({PixelFormat::Nv12, 3, 2}, {2, {{{0, 0, 5, 8}, {1, 2, 64, 4}}}}, buffers));
    input.close();
    pipeline.wait();
    EXPECT_EQ(contents("a.raw"), "123456UVuv");
    munmap(pages, 4 * kPage);
}

TEST_F(Raw, AWrongDescriptionOfItSaysWhatIsWrong) {
    put("a.raw", counted(2, 24));
    const std::string read = "framelane run read path=a.raw ";
    const std::string nv12 = read + "format=nv12 width=4 height=4 ";
    EXPECT_TRUE(ends(read + "! discard", 2, {"neither Y4M", "format="}));
    EXPECT_TRUE(ends(read + "format=nv12 width=4 ! discard", 2, {"height was not given"}));
    EXPECT_TRUE(ends(read + "format=h264 width=4 height=4 ! discard", 2, {"h264", "no index"}));
    EXPECT_TRUE(ends(nv12 + "stride=3 ! discard", 2, {"stride of 3", "has 4"}));
    EXPECT_TRUE(ends(nv12 + "offsets=0 ! discard", 2, {"1 offsets", "it has 2"}));
    EXPECT_TRUE(ends(nv12 + "offsets=0,15 ! discard", 2, {"overlap"}));
    EXPECT_TRUE(ends(nv12 + "frame-size=23 ! discard", 2, {"ends at 24"}));
    EXPECT_TRUE(ends(nv12 + "stride=1000000000 ! discard", 2, {"1 GiB"}));
    EXPECT_TRUE(ends("framelane run read path=none ! discard", 2, {"'none'", "ENOENT"}));
    EXPECT_TRUE(ends("framelane run read path=. ! discard", 2, {"folder"}));
}

TEST_F(Raw, APartFrameAtTheEndIsAnErrorAfterTheWholeOnes) {
    put("a.raw", counted(3, 16).substr(0, 40));
    for (const std::string source :
         {"framelane run read path=a.raw", "cat a.raw | framelane run read path=-"}) {
        EXPECT_TRUE(ends(source + " format=gray8 width=4 height=4 ! write path=b.raw", 2,
                         {"after 2 whole frames", "8 of"}));
        EXPECT_EQ(contents("b.raw"), counted(2, 16));
    }
}

TEST_F(Mapped, FramesAliasTheFile) {
    put("a.raw", counted(2, 5000));
    // A writer rules out the lease, which `read` insists on and MappedFile leaves to its caller.
    const Fd writer(open((folder / "a.raw").c_str(), O_WRONLY | O_CLOEXEC));
    const Fd reader(open((folder / "a.raw").c_str(), O_RDONLY | O_CLOEXEC));
    files::MappedFile pages(reader.get(), "a.raw");
    const VideoFormat format{PixelFormat::Gray8, 100, 50};
    const Frame frame = pages.frame(format, files::packingOf(format), 5000);
    ASSERT_EQ(pwrite(writer.get(), "x", 1, 9999), 1);
    EXPECT_EQ(frame.read().plane(0).row(49)[99], 'x');
    EXPECT_FALSE(frame.exclusive());
}

TEST_F(Mapped, NoPixelIsReadAndTheReportSaysSo) {
    put("a.raw", counted(3, 5000));
    const Report report =
        Pipeline::parse(fmt::format("read path=\"{}\" format=gray8 width=100 height=50 map=true ! discard",
                                    folder / "a.raw"))
            .run();
    EXPECT_EQ(report.frames, 3U);
    EXPECT_EQ(report.ioBytes, 0U);
    EXPECT_EQ(report.links.at(0).memory, "file");
    EXPECT_EQ(report.stages.at(0).path, "mapped");
}

TEST_F(Mapped, TruncatingTheFileEndsTheRunWithAMessageAndNoSigbus) {
    run("pattern frames=4 ! write path=a.y4m");
    Child child("exec framelane run read path=a.y4m map=true loop=true ! checksum", folder.path());
    ASSERT_TRUE(eventually([&] { return countLines(child.out()) > 0; }));
    sh(": >a.y4m");
    const Outcome outcome = child.wait();
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("about to change 'a.y4m'"));
}

TEST_F(Mapped, AFileThatCannotBeLeasedIsReadInstead) {
    run("pattern frames=2 ! write path=a.y4m");
    EXPECT_TRUE(ends("exec 5>>a.y4m; framelane run read path=a.y4m map=true ! write path=b.y4m", 0,
                     {"open for writing"}));
    EXPECT_TRUE(contents("a.y4m") == contents("b.y4m"));
}

}  // namespace
}  // namespace framelane::test
