// SPDX-License-Identifier: MIT
// Drivers adjust what they are asked for and report success, so each result is compared with the request.
#include "v4l2/mode.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/system.h"
#include "frame/layout.h"
#include "kernels/formats.h"
#include "v4l2/controls.h"
#include "v4l2/offers.h"

namespace framelane::v4l2 {
namespace {

constexpr size_t kMaxFormatsNamed = 12;

Storage storageOf(const DriverFormat& format, const Settings& settings) {
    const bool canWeave = settings.field != Field::Progressive &&
                          !kernels::formatInfo(pixelFormatOf(format.fourcc)).compressed();
    if (format.field == V4L2_FIELD_ALTERNATE)
        return canWeave ? Storage::FieldToWeave : Storage::Field;
    return V4L2_FIELD_IS_SEQUENTIAL(format.field) && canWeave ? Storage::Stacked : Storage::Frame;
}

uint32_t deliveredHeight(const DriverFormat& format, const Settings& settings) {
    return format.height * (storageOf(format, settings) == Storage::FieldToWeave ? 2 : 1);
}

/// Finds the driver's format for each fourcc, at the size that is wanted, without changing the device.
class FormatSearch {
public:
    FormatSearch(const Device& device, const Settings& settings)
        : device_(device), settings_(settings), current_(driverFormat(device)) {
        pixels_ = settings.format.value_or(pixelFormatOf(current_.fourcc));

        // The device's current format is preferred, and then our own fourcc, which needs only one buffer.
        fourccs_ = offeredFourccs(device);
        std::ranges::stable_partition(fourccs_, [&](uint32_t code) { return code == uint32_t(pixels_); });
        std::erase(fourccs_, current_.fourcc);
        fourccs_.insert(fourccs_.begin(), current_.fourcc);
    }

    std::optional<DriverFormat> find() const {
        for (const uint32_t fourcc : fourccs_) {
            if (pixelFormatOf(fourcc) != pixels_ && fourcc != uint32_t(pixels_))
                continue;
            if (const DriverFormat answer = ask(fourcc); fits(answer, fourcc))
                return answer;
        }
        return std::nullopt;
    }

    bool fits(const DriverFormat& answer, uint32_t fourcc) const {
        return answer.fourcc == fourcc && (!settings_.width || answer.width == uint32_t(*settings_.width)) &&
               (!settings_.height || deliveredHeight(answer, settings_) == uint32_t(*settings_.height));
    }

    Error refusal() const {
        std::string cause = fmt::format("{} cannot capture {}", device_.path(), toString(pixels_));
        const bool sized = settings_.width || settings_.height;
        if (sized)
            cause += fmt::format(" at {}x{}", wantedWidth(), wantedHeight());

        std::vector<std::string> others;
        std::string convertible;
        for (const uint32_t fourcc : fourccs_) {
            const PixelFormat pixels = pixelFormatOf(fourcc);
            const std::string name = toString(pixels);
            if (pixels == pixels_ || std::ranges::count(others, name) != 0 || !fits(ask(fourcc), fourcc))
                continue;
            others.push_back(name);
            if (convertible.empty() && kernels::formatInfo(pixels).model != kernels::Model::Opaque)
                convertible = name;
        }
        if (others.empty())
            return {ErrorCode::BadInput, cause, otherSizes()};
        if (const size_t count = others.size(); count > kMaxFormatsNamed) {
            std::ranges::stable_partition(others,
                                          [](const auto& name) { return !name.starts_with("fourcc:"); });
            others.resize(kMaxFormatsNamed);
            others.back() += fmt::format(" and {} more", count - kMaxFormatsNamed);
        }

        std::string remedy =
            fmt::format("it offers {}{}", fmt::join(others, ", "), sized ? " at that size" : "");
        const kernels::FormatInfo wanted = kernels::formatInfo(pixels_);
        if (!convertible.empty() && wanted.model != kernels::Model::Opaque && !wanted.isMosaic())
            remedy +=
                fmt::format("; try: v4l2 format={} ! convert format={}", convertible, toString(pixels_));
        return {ErrorCode::BadInput, cause, remedy};
    }

private:
    uint32_t wantedWidth() const { return settings_.width.value_or(current_.width); }
    uint32_t wantedHeight() const { return settings_.height.value_or(deliveredHeight(current_, settings_)); }

    DriverFormat tryFormat(const DriverFormat& question) const {
        v4l2_format format = question.toV4l2(device_.type());
        const int number = device_.attempt(VIDIOC_TRY_FMT, &format);
        // Without TRY_FMT, only setting the format will tell.
        return number == 0 || number == ENOTTY ? DriverFormat::from(format) : DriverFormat{};
    }

    DriverFormat ask(uint32_t fourcc) const {
        DriverFormat question{
            .fourcc = fourcc, .width = wantedWidth(), .height = wantedHeight(), .field = current_.field};
        // Some drivers store the colour tags that they are sent, so a request without any would erase them.
        const auto model = [](uint32_t code) { return kernels::formatInfo(pixelFormatOf(code)).model; };
        if (model(fourcc) == model(current_.fourcc)) {
            question.colourspace = current_.colourspace;
            question.encoding = current_.encoding;
            question.quantization = current_.quantization;
            question.transfer = current_.transfer;
        }
        const Storage storage = storageOf(question, settings_);
        if (storage == Storage::FieldToWeave || storage == Storage::Stacked) {
            // A device that interleaves the fields itself saves a copy.
            DriverFormat woven = question;
            woven.field = V4L2_FIELD_INTERLACED;
            if (woven = tryFormat(woven); V4L2_FIELD_IS_INTERLACED(woven.field) && fits(woven, fourcc))
                return woven;
        }
        if (storage == Storage::FieldToWeave)
            question.height /= 2;
        return tryFormat(question);
    }

    std::string otherSizes() const {
        const auto same = std::ranges::find(fourccs_, pixels_, pixelFormatOf);
        const uint32_t fourcc = same == fourccs_.end() ? current_.fourcc : *same;
        const DriverFormat nearest = ask(fourcc);
        const uint32_t height = deliveredHeight(nearest, settings_);
        std::string sizes = offeredSizes(device_, fourcc);
        if (sizes.empty())
            sizes = fmt::format("{}x{}", nearest.width, height);
        const std::string name = toString(pixelFormatOf(fourcc));
        return fmt::format(
            "it offers {} at {}; try: v4l2 format={} width={} height={} ! convert width={} height={}", name,
            sizes, name, nearest.width, height, wantedWidth(), wantedHeight());
    }

    const Device& device_;
    const Settings& settings_;
    DriverFormat current_;
    PixelFormat pixels_{};
    std::vector<uint32_t> fourccs_;
};

DriverFormat setFormat(const Device& device, const DriverFormat& wanted) {
    v4l2_format format = wanted.toV4l2(device.type());
    device.require(VIDIOC_S_FMT, &format, "set its format");
    return DriverFormat::from(format);
}

Fraction setRate(const Device& device, const DriverFormat& format, const Settings& settings,
                 const Signal& signal) {
    const Fraction before = driverRate(device);
    const int number =
        requestRate(device, settings.fps.value_or(settings.preferredRate.value_or(Fraction{})));
    if (number != 0 && settings.fps)
        throw device.failure("set its frame rate", number);

    // A receiver runs at its signal's rate, unless it has agreed to skip frames.
    Fraction rate = driverRate(device);
    const bool skips = settings.fps && (rate != before || sameRate(rate, *settings.fps));
    if (signal.rate().num != 0 && !skips)
        rate = signal.rate();
    if (!settings.fps || (rate.num != 0 && sameRate(rate, *settings.fps)))
        return rate;
    if (rate.num == 0)
        return *settings.fps;

    const double asked = framesPerSecond(*settings.fps);
    std::string rates = offeredRates(device, format.fourcc, format.width, format.height);
    if (rates.empty())
        rates = fmt::format("{:.5g}", framesPerSecond(rate));
    throw Error(ErrorCode::BadInput,
                fmt::format("{} cannot capture {} at {}x{} and {:.5g} fps", device.path(),
                            toString(pixelFormatOf(format.fourcc)), format.width,
                            deliveredHeight(format, settings), asked),
                fmt::format("it offers {} fps; try: v4l2 ! rate fps={:.5g}", rates, asked));
}

Field fieldOrder(const Device& device, uint32_t field) {
    switch (field) {
        case V4L2_FIELD_INTERLACED_TB:
        case V4L2_FIELD_SEQ_TB:
            return Field::TopFirst;
        case V4L2_FIELD_INTERLACED_BT:
        case V4L2_FIELD_SEQ_BT:
            return Field::BottomFirst;
        case V4L2_FIELD_INTERLACED:
        case V4L2_FIELD_ALTERNATE:
            return sendsBottomFirst(device) ? Field::BottomFirst : Field::TopFirst;
        default:
            return Field::Progressive;
    }
}

/// V4L2 gives a pixel's height over its width, and only for the unscaled picture.
Fraction pixelAspectOf(const Device& device, const VideoFormat& format) {
    v4l2_cropcap source{.type = device.type()};
    if (device.attempt(VIDIOC_CROPCAP, &source) != 0 || source.defrect.width != uint32_t(format.width))
        return {1, 1};
    Fraction aspect{source.pixelaspect.denominator, source.pixelaspect.numerator};
    if (source.defrect.height == 2 * uint32_t(format.height))
        aspect.den *= 2;
    else if (source.defrect.height != uint32_t(format.height))
        return {1, 1};
    if (aspect.num == 0 || aspect.den == 0)
        return {1, 1};
    const uint32_t common = std::gcd(aspect.num, aspect.den);
    return {aspect.num / common, aspect.den / common};
}

Rect writtenArea(const Device& device, const VideoFormat& format) {
    v4l2_selection compose{.type = device.type(), .target = V4L2_SEL_TGT_COMPOSE};
    if (device.attempt(VIDIOC_G_SELECTION, &compose) != 0)
        return {0, 0, format.width, format.height};
    return {compose.r.left, compose.r.top, int(compose.r.width), int(compose.r.height)};
}

/// Also sets the rate, which setting a format may have reset.
Mode completeMode(const Device& device, const DriverFormat& format, const Settings& settings,
                  const Signal& signal) {
    Mode mode{.driver = format, .storage = storageOf(format, settings)};
    mode.stored = {.pixels = pixelFormatOf(format.fourcc),
                   .width = int(format.width),
                   .height = int(format.height),
                   .colour = colourOf(format)};
    checkSize(mode.stored);
    if (hasHlgControl(device) && readControl(device, kHlgControl) == "1")
        mode.stored.colour.transfer = Transfer::Hlg;
    mode.compressed = kindOf(mode.stored.pixels) == StreamKind::CodedVideo ||
                      (!hasRows(mode.stored) && isCompressed(device, format.fourcc));
    mode.layout = layoutOf(format);
    mode.written = writtenArea(device, mode.stored);

    const Field order = fieldOrder(device, format.field);
    mode.bottomFirst = order == Field::BottomFirst;

    VideoFormat& delivered = mode.delivered = mode.stored;
    delivered.height = int(deliveredHeight(format, settings));
    delivered.colour.matrix = settings.matrix.value_or(delivered.colour.matrix);
    delivered.colour.range = settings.range.value_or(delivered.colour.range);
    delivered.field = settings.field.value_or(order);
    delivered.rate = setRate(device, format, settings, signal);
    delivered.pixelAspect = pixelAspectOf(device, delivered);
    if (mode.storage == Storage::Field) {
        delivered.field = Field::Progressive;
        delivered.rate = tidyRate(uint64_t{delivered.rate.num} * 2, delivered.rate.den);
    }
    if (!mode.weaves())
        mode.stored = delivered;
    return mode;
}

}  // namespace

DriverFormat driverFormat(const Device& device) {
    v4l2_format current{.type = device.type()};
    device.require(VIDIOC_G_FMT, &current, "report its format");
    return DriverFormat::from(current);
}

// The parameters of an output have the same layout as those of a capture.
Fraction driverRate(const Device& device) {
    v4l2_streamparm parameters{.type = device.type()};
    device.attempt(VIDIOC_G_PARM, &parameters);
    const v4l2_fract& interval = parameters.parm.capture.timeperframe;
    return tidyRate(interval.denominator, interval.numerator);
}

int requestRate(const Device& device, Fraction rate) {
    v4l2_streamparm parameters{.type = device.type()};
    device.attempt(VIDIOC_G_PARM, &parameters);
    v4l2_fract& interval = parameters.parm.capture.timeperframe;
    // v4l2loopback takes a rate without saying that it can.
    const bool adjustable = parameters.parm.capture.capability & V4L2_CAP_TIMEPERFRAME ||
                            (device.loopback() && V4L2_TYPE_IS_OUTPUT(device.type()));
    if (!adjustable || rate.num == 0 || tidyRate(interval.denominator, interval.numerator) == rate)
        return 0;
    interval = {rate.den, rate.num};
    return device.attempt(VIDIOC_S_PARM, &parameters);
}

VideoFormat currentFormat(const Device& device, const Settings& settings) {
    const DriverFormat format = driverFormat(device);
    return {.pixels = pixelFormatOf(format.fourcc),
            .width = int(format.width),
            .height = int(deliveredHeight(format, settings)),
            .rate = driverRate(device)};
}

bool canCapture(const Device& device, const Settings& settings) {
    return FormatSearch(device, settings).find().has_value();
}

Mode setMode(const Device& device, const Settings& settings, const Signal& signal) {
    const FormatSearch search(device, settings);
    const std::optional<DriverFormat> found = search.find();
    if (!found)
        throw search.refusal();
    const DriverFormat format = setFormat(device, *found);
    if (!search.fits(format, found->fourcc))
        throw search.refusal();
    return completeMode(device, format, settings, signal);
}

Mode padRows(const Device& device, const Settings& settings, const Signal& signal, const Mode& mode,
             size_t pitch) {
    const auto aligned = [&](const PlaneLayout& plane) { return plane.stride % pitch == 0; };
    if (std::ranges::all_of(mode.layout.planes, aligned))
        return mode;

    // Drivers make a narrower plane's stride a fixed part of the first's, even across buffers.
    const size_t first = mode.layout.planes[0].stride;
    const bool halved = mode.layout.planeCount > 1 && mode.layout.planes[1].stride < first;
    DriverFormat wanted = mode.driver;
    wanted.sizes = {};
    wanted.strides[0] = roundUp(first, halved ? 2 * pitch : pitch);
    for (int i = 1; i < wanted.bufferCount; ++i)
        wanted.strides[i] = halved ? wanted.strides[0] / 2 : roundUp(wanted.strides[i], pitch);

    v4l2_format format = wanted.toV4l2(device.type());
    if (device.attempt(VIDIOC_S_FMT, &format) == 0) {
        const Mode padded = completeMode(device, DriverFormat::from(format), settings, signal);
        if (padded.delivered == mode.delivered)
            return padded;
    }
    return completeMode(device, setFormat(device, mode.driver), settings, signal);
}

}  // namespace framelane::v4l2
