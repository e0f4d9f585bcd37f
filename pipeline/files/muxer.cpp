// SPDX-License-Identifier: MIT
// Chooses the container by the path, and refuses a name that would misdescribe the file.
#include "files/muxer.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "files/codec_library.h"
#include "files/format_change.h"
#include "files/numbered_path.h"
#include "files/paths.h"
#include "files/png_codec.h"
#include "files/y4m.h"

namespace framelane::files {
namespace {

constexpr std::string_view kUnwritableEndings[] = {
    ".3gp", ".apng", ".asf",  ".av1",  ".avi", ".avif", ".bmp",  ".dng",  ".dpx", ".dv",   ".exr",
    ".flv", ".gif",  ".heic", ".heif", ".ivf", ".jp2",  ".jxl",  ".m2ts", ".m2v", ".m3u8", ".m4v",
    ".mpd", ".mpeg", ".mpg",  ".mts",  ".mxf", ".ogg",  ".ogv",  ".pam",  ".pbm", ".pgm",  ".pnm",
    ".ppm", ".tga",  ".tif",  ".tiff", ".vob", ".webm", ".webp", ".wmv"};

constexpr std::pair<std::string_view, Container> kContainerNames[] = {
    {"raw", Container::Raw}, {"y4m", Container::Y4m},  {"png", Container::Png}, {"jpg", Container::Jpeg},
    {"mp4", Container::Mp4}, {"mkv", Container::Mkv},  {"mov", Container::Mov}, {"ts", Container::Ts},
    {"nut", Container::Nut}, {"jpeg", Container::Jpeg}};

/// Endings that are true of a raw file only if its frames are coded in that way.
constexpr std::pair<std::string_view, PixelFormat> kCodedEndings[] = {
    {".mjpg", PixelFormat::Mjpeg}, {".mjpeg", PixelFormat::Mjpeg}, {".h264", PixelFormat::H264},
    {".264", PixelFormat::H264},   {".h265", PixelFormat::Hevc},   {".265", PixelFormat::Hevc},
    {".hevc", PixelFormat::Hevc}};

std::string endingOf(const std::string& path) {
    return lowerCase(path.substr(std::min(path.rfind('.'), path.size())));
}

}  // namespace

ValueType containerChoice() {
    std::vector<ValueType::Choice> choices;
    for (const auto& [name, container] : kContainerNames)
        choices.push_back({name, int(container)});
    return value::choice(std::move(choices));
}

std::string_view nameOf(Container container) {
    return std::ranges::find(kContainerNames, container, &std::pair<std::string_view, Container>::second)
        ->first;
}

bool holdsPictures(Container container) {
    return container == Container::Png || container == Container::Jpeg;
}

bool isMultimedia(Container container) {
    return container != Container::Raw && container != Container::Y4m && !holdsPictures(container);
}

Container OutputOptions::container() const {
    if (chosenContainer)
        return *chosenContainer;
    const std::string ending = endingOf(path);
    for (const auto& [name, container] : kContainerNames)
        if (!ending.empty() && ending.substr(1) == name)
            return container;
    return Container::Raw;
}

std::optional<PixelFormat> OutputOptions::requiredCodec() const {
    if (container() == Container::Jpeg)
        return PixelFormat::Mjpeg;
    for (const auto& [ending, codec] : kCodedEndings)
        if (!chosenContainer && endingOf(path) == ending)
            return codec;
    return std::nullopt;
}

void checkOutputName(const OutputOptions& options) {
    const std::string ending = endingOf(options.path);
    if (!options.chosenContainer && std::ranges::count(kUnwritableEndings, ending) > 0)
        throw Error(ErrorCode::BadInput,
                    fmt::format("cannot write {} files such as {}", ending, quote(options.path)),
                    "write .mp4, .mkv, .mov, .y4m or .raw, or pipe `write path=- container=y4m` into FFmpeg; "
                    "container=raw writes raw frames under any name");
    if (!holdsPictures(options.container()))
        checkNotNumbered(options.path);
    if (options.firstPicture && !NumberedPath(options.path).numbered() &&
        options.path.find("{n}") == std::string::npos)
        throw Error(ErrorCode::BadInput,
                    "start numbers pictures or segments, and the path has no place for a number",
                    "give a path such as %04d.png or cam-{n}.mkv, or leave start out");
}

void checkHolds(const OutputOptions& options, const VideoFormat& format) {
    const Container container = options.container();
    if (container == Container::Y4m)
        checkY4mHolds(format);
    if (container == Container::Png)
        checkPngHolds(format);
    if (options.requiredCodec().value_or(format.pixels) == format.pixels &&
        (!isMultimedia(container) || codecLibrary().holds(nameOf(container), format.pixels)))
        return;
    throw Error(ErrorCode::BadInput,
                fmt::format("{} cannot hold {}", quote(options.path), toString(format.pixels)),
                kindOf(format.pixels) == StreamKind::CodedVideo
                    ? "write .mkv, which holds every codec, or put decode before write and leave codec out"
                    : "give it video, and join audio as a second input; a raw file holds any stream");
}

bool holdsBoth(Container container, const VideoFormat& first, const VideoFormat& second) {
    if (container == Container::Y4m)
        return y4mHoldsBoth(first, second);
    // Timestamps make the rate a mere hint, and each coded frame has its own field order.
    return !isMultimedia(container) ||
           (sameGeometry(first, second) && first.colour == second.colour &&
            first.pixelAspect == second.pixelAspect &&
            (first.field == Field::Progressive) == (second.field == Field::Progressive));
}

std::unique_ptr<Muxer> Muxer::open(const OutputOptions& options, StageContext& context) {
    if (inheritedOutput(options.path) == STDOUT_FILENO && isatty(STDOUT_FILENO) == 1)
        throw Error(ErrorCode::BadInput, "stdout is a terminal", "pipe it into a program, or name a file");
    const Container container = options.container();
    return container == Container::Y4m ? openY4mMuxer(options, context)
           : holdsPictures(container)  ? openPictureMuxer(options, context)
           : isMultimedia(container)   ? openMultimediaMuxer(options, context)
                                       : openRawMuxer(options, context);
}

}  // namespace framelane::files
