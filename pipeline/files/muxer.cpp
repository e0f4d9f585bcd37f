// SPDX-License-Identifier: MIT
// Chooses the container by the path, and refuses a name that would misdescribe the file.
#include "files/muxer.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "files/numbered_path.h"
#include "files/paths.h"
#include "files/png_codec.h"
#include "files/y4m.h"

namespace framelane::files {
namespace {

constexpr std::string_view kUnwritableEndings[] = {
    ".3gp", ".apng", ".asf",  ".av1", ".avi",  ".avif", ".bmp",  ".dng",  ".dpx",  ".dv",  ".exr", ".flv",
    ".gif", ".heic", ".heif", ".ivf", ".jp2",  ".jxl",  ".m2ts", ".m2v",  ".m3u8", ".m4v", ".mkv", ".mov",
    ".mp4", ".mpd",  ".mpeg", ".mpg", ".mts",  ".mxf",  ".nut",  ".ogg",  ".ogv",  ".pam", ".pbm", ".pgm",
    ".pnm", ".ppm",  ".tga",  ".tif", ".tiff", ".ts",   ".vob",  ".webm", ".webp", ".wmv"};

/// Endings that are true of a raw file if its frames are already coded in that way.
constexpr std::pair<std::string_view, PixelFormat> kCodedEndings[] = {
    {".jpg", PixelFormat::Mjpeg},   {".jpeg", PixelFormat::Mjpeg}, {".mjpg", PixelFormat::Mjpeg},
    {".mjpeg", PixelFormat::Mjpeg}, {".h264", PixelFormat::H264},  {".264", PixelFormat::H264},
    {".h265", PixelFormat::Hevc},   {".265", PixelFormat::Hevc},   {".hevc", PixelFormat::Hevc}};

std::string endingOf(const std::string& path) {
    return lowerCase(path.substr(std::min(path.rfind('.'), path.size())));
}

Error unwritableEnding(const std::string& cause) {
    return {ErrorCode::BadInput, cause,
            "write .y4m or .raw, or pipe `write path=- container=y4m` into FFmpeg to encode; "
            "container=raw writes raw frames under any name"};
}

}  // namespace

Container OutputOptions::container() const {
    if (chosenContainer)
        return *chosenContainer;
    const std::string ending = endingOf(path);
    return ending == ".y4m" ? Container::Y4m : ending == ".png" ? Container::Png : Container::Raw;
}

void checkOutputName(const OutputOptions& options) {
    const std::string ending = endingOf(options.path);
    if (!options.chosenContainer && std::ranges::count(kUnwritableEndings, ending) > 0)
        throw unwritableEnding(fmt::format("cannot write {} files such as {}", ending, quote(options.path)));
    if (options.container() != Container::Png)
        checkNotNumbered(options.path);
    if (options.firstPicture && !NumberedPath(options.path).numbered())
        throw Error(ErrorCode::BadInput, "start numbers pictures, and the path has no place for a number",
                    "give a path such as %04d.png, or leave start out");
}

void checkHolds(const OutputOptions& options, const VideoFormat& format) {
    const Container container = options.container();
    if (container == Container::Y4m)
        checkY4mHolds(format);
    if (container == Container::Png)
        checkPngHolds(format);
    if (options.chosenContainer)
        return;
    const std::string ending = endingOf(options.path);
    for (const auto& [coded, pixels] : kCodedEndings)
        if (ending == coded && format.pixels != pixels)
            throw unwritableEnding(
                fmt::format("cannot encode {} for {}", toString(format.pixels), quote(options.path)));
}

std::unique_ptr<Muxer> Muxer::open(const OutputOptions& options, StageContext& context) {
    if (inheritedOutput(options.path) == STDOUT_FILENO && isatty(STDOUT_FILENO) == 1)
        throw Error(ErrorCode::BadInput, "stdout is a terminal", "pipe it into a program, or name a file");
    const Container container = options.container();
    return container == Container::Y4m   ? openY4mMuxer(options, context)
           : container == Container::Png ? openPngMuxer(options, context)
                                         : openRawMuxer(options, context);
}

}  // namespace framelane::files
