// SPDX-License-Identifier: MIT
#include "uvc_camera.h"

#include <algorithm>
#include <cstring>

#include "devices.h"

namespace framelane::test {
namespace {

using UvcFormat = UvcCamera::Format;

constexpr int kIntervalsPerSecond = 10'000'000;
constexpr int kStreamingInterface = 1;
constexpr int kVideoEndpoint = USB_DIR_IN | 1;
constexpr int kLargestPayload = 16384;
enum UvcUnit : uint8_t { kSensor = 1, kProcessing, kStreamOutput };

struct UvcSize {
    int width;
    int height;
    std::vector<int> rates;  ///< The fastest first, which is the default.

    int bytes() const { return width * height * 2; }
};

const std::map<UvcFormat, std::vector<UvcSize>> kUvcSizes = {
    {UvcFormat::Mjpeg, {{320, 180, {30, 15}}, {160, 90, {30}}}},
    {UvcFormat::Yuyv, {{320, 180, {5}}, {64, 36, {30}}, {160, 90, {30}}}},
    {UvcFormat::H264, {{320, 180, {30}}}},
};

struct UvcControl {
    int bit;  ///< In the processing unit's bitmap.
    int bytes;
    int min;
    int max;
    int initial;
};

const std::map<int, UvcControl> kUvcControls = {
    {UVC_PU_BRIGHTNESS_CONTROL, {0, 2, 0, 255, 128}},
    {UVC_PU_WHITE_BALANCE_TEMPERATURE_CONTROL, {6, 2, 2800, 6500, 4000}},
    {UVC_PU_WHITE_BALANCE_TEMPERATURE_AUTO_CONTROL, {12, 1, 0, 1, 1}},
};

std::string littleEndian(uint64_t value, int size) {
    std::string bytes;
    for (int i = 0; i < size; ++i)
        bytes += char(value >> 8 * i);
    return bytes;
}

std::string octets(std::initializer_list<size_t> values) {
    return {values.begin(), values.end()};
}

std::string usbDescriptor(uint8_t type, const std::string& fields) {
    return octets({fields.size() + 2, type}) + fields;
}

std::string videoDescriptor(uint8_t subtype, const std::string& fields) {
    return usbDescriptor(USB_DT_CS_INTERFACE, octets({subtype}) + fields);
}

std::string frameDescriptor(UvcFormat format, size_t index, const UvcSize& size) {
    std::string fields = octets({index, 0}) + littleEndian(size.width, 2) + littleEndian(size.height, 2) +
                         littleEndian(uint64_t{8} * size.bytes() * size.rates.back(), 4) +
                         littleEndian(uint64_t{8} * size.bytes() * size.rates.front(), 4);
    const std::string intervals =
        littleEndian(kIntervalsPerSecond / size.rates.front(), 4) + octets({size.rates.size()});
    // A frame-based format has a stride where the others have a frame's size.
    fields += format == UvcFormat::H264 ? intervals + littleEndian(0, 4)
                                        : littleEndian(size.bytes(), 4) + intervals;
    for (const int rate : size.rates)
        fields += littleEndian(kIntervalsPerSecond / rate, 4);
    return videoDescriptor(format == UvcFormat::Mjpeg  ? UVC_VS_FRAME_MJPEG
                           : format == UvcFormat::Yuyv ? UVC_VS_FRAME_UNCOMPRESSED
                                                       : UVC_VS_FRAME_FRAME_BASED,
                           fields);
}

std::string formatDescriptors(UvcFormat format, const std::vector<UvcSize>& sizes) {
    const std::string start = octets({size_t(format), sizes.size()});
    const std::string guidTail = octets({0, 0, 0x10, 0, 0x80, 0, 0, 0xaa, 0, 0x38, 0x9b, 0x71});
    const std::string end =
        octets({1, 0, 0, 0, 0});  // The default size, and no aspect, fields or protection.
    std::string text;
    if (format == UvcFormat::Mjpeg)
        text = videoDescriptor(UVC_VS_FORMAT_MJPEG, start + octets({0}) + end);
    else if (format == UvcFormat::Yuyv)
        text = videoDescriptor(UVC_VS_FORMAT_UNCOMPRESSED, start + "YUY2" + guidTail + octets({16}) + end);
    else  // Real cameras claim 16 bits a pixel here too, from which uvcvideo derives a stride.
        text = videoDescriptor(UVC_VS_FORMAT_FRAME_BASED,
                               start + "H264" + guidTail + octets({16}) + end + octets({1}));
    for (size_t index = 0; index < sizes.size(); ++index)
        text += frameDescriptor(format, index + 1, sizes[index]);
    return text + videoDescriptor(UVC_VS_COLORFORMAT, octets({1, 1, 4}));  // BT.709, with BT.601's matrix.
}

std::string controlInterface() {
    uint32_t bitmap = 0;
    for (const auto& entry : kUvcControls)
        bitmap |= 1U << entry.second.bit;
    const std::string units =
        videoDescriptor(UVC_VC_INPUT_TERMINAL, octets({kSensor}) + littleEndian(UVC_ITT_CAMERA, 2) +
                                                   std::string(8, '\0') + octets({2, 0, 0})) +
        videoDescriptor(UVC_VC_PROCESSING_UNIT,
                        octets({kProcessing, kSensor, 0, 0, 2}) + littleEndian(bitmap, 2) + octets({0, 0})) +
        videoDescriptor(UVC_VC_OUTPUT_TERMINAL, octets({kStreamOutput}) + littleEndian(UVC_TT_STREAMING, 2) +
                                                    octets({0, kProcessing, 0}));
    return usbDescriptor(USB_DT_INTERFACE, octets({0, 0, 0, USB_CLASS_VIDEO, UVC_SC_VIDEOCONTROL, 0, 0})) +
           videoDescriptor(UVC_VC_HEADER, littleEndian(0x110, 2) +
                                              littleEndian(UVC_DT_HEADER_SIZE(1) + units.size(), 2) +
                                              littleEndian(1'000'000, 4) + octets({1, kStreamingInterface})) +
           units;
}

std::string streamingInterface() {
    std::string formats;
    for (const auto& [format, sizes] : kUvcSizes)
        formats += formatDescriptors(format, sizes);
    const size_t count = kUvcSizes.size();
    return usbDescriptor(USB_DT_INTERFACE,
                         octets({kStreamingInterface, 0, 1, USB_CLASS_VIDEO, UVC_SC_VIDEOSTREAMING, 0, 0})) +
           videoDescriptor(
               UVC_VS_INPUT_HEADER,
               octets({count}) + littleEndian(UVC_DT_INPUT_HEADER_SIZE(count, 1) + formats.size(), 2) +
                   octets({kVideoEndpoint, 0, kStreamOutput, 0, 0, 0, 1}) + std::string(count, '\0')) +
           formats +
           usbDescriptor(USB_DT_ENDPOINT, octets({kVideoEndpoint, USB_ENDPOINT_XFER_BULK}) +
                                              littleEndian(512, 2) + octets({0}));
}

std::optional<std::string> standardDescriptor(int type, int index) {
    if (type == USB_DT_DEVICE)  // The IDs are the pair that pid.codes sets aside for tests.
        return usbDescriptor(type, littleEndian(0x200, 2) + octets({USB_CLASS_MISC, 2, 1, 64}) +
                                       littleEndian(0x1209, 2) + littleEndian(1, 2) + littleEndian(0x100, 2) +
                                       octets({0, 1, 0, 1}));
    if (type == USB_DT_CONFIG) {
        const std::string rest =
            usbDescriptor(USB_DT_INTERFACE_ASSOCIATION,
                          octets({0, 2, USB_CLASS_VIDEO, UVC_SC_VIDEO_INTERFACE_COLLECTION, 0, 0})) +
            controlInterface() + streamingInterface();
        return usbDescriptor(type, littleEndian(USB_DT_CONFIG_SIZE + rest.size(), 2) +
                                       octets({2, 1, 0, USB_CONFIG_ATT_ONE, 100})) +
               rest;
    }
    if (type != USB_DT_STRING)
        return std::nullopt;
    std::string name;
    for (const char letter : std::string_view("Model Webcam"))
        name += littleEndian(letter, 2);
    return usbDescriptor(type, index == 0 ? littleEndian(0x409, 2) : name);
}

const UvcSize& sizeOf(const uvc_streaming_control& mode) {
    return kUvcSizes.at(UvcFormat(mode.bFormatIndex)).at(mode.bFrameIndex - 1);
}

/// Completes a request for a mode, with the nearest interval that the camera has.
uvc_streaming_control grantMode(uvc_streaming_control mode) {
    const UvcSize& size = sizeOf(mode);
    const auto asked = int64_t{mode.dwFrameInterval};
    mode.dwFrameInterval = kIntervalsPerSecond / std::ranges::min(size.rates, {}, [&](int rate) {
                               return std::abs(kIntervalsPerSecond / rate - asked);
                           });
    mode.dwMaxVideoFrameSize = size.bytes();
    mode.dwMaxPayloadTransferSize = kLargestPayload;
    return mode;
}

}  // namespace

UvcCamera::UvcCamera(Format initial)
    : initial_(grantMode({.bFormatIndex = uint8_t(initial), .bFrameIndex = 1})), probed_(initial_) {}

std::string UvcCamera::codedPicture() {
    return octets({0, 0, 0, 1, 0x65}) + std::string(700, '\x88');
}

std::optional<std::string> UvcCamera::control(const usb_ctrlrequest& request, const std::string& data) {
    if ((request.bRequestType & USB_TYPE_MASK) == USB_TYPE_CLASS)
        return request.wIndex == kStreamingInterface ? negotiate(request, data) : adjust(request, data);
    if (request.bRequest == USB_REQ_GET_DESCRIPTOR)
        return standardDescriptor(request.wValue >> 8, request.wValue & 0xff);
    // The host stops a bulk stream by clearing its endpoint's halt.
    if (request.bRequest == USB_REQ_CLEAR_FEATURE)
        due_.reset();
    return littleEndian(0, 2);
}

std::optional<std::string> UvcCamera::negotiate(const usb_ctrlrequest& request, const std::string& data) {
    if (request.bRequest != UVC_SET_CUR) {
        const uvc_streaming_control& mode = request.bRequest == UVC_GET_DEF ? initial_ : probed_;
        return std::string(reinterpret_cast<const char*>(&mode), sizeof mode);
    }
    std::memcpy(&probed_, data.data(), std::min(data.size(), sizeof probed_));
    probed_ = grantMode(probed_);
    if (request.wValue >> 8 != UVC_VS_COMMIT_CONTROL)
        return "";
    if (refusesToStart)
        return std::nullopt;

    const auto format = Format(probed_.bFormatIndex);
    const UvcSize& size = sizeOf(probed_);
    picture_ = format == Format::H264 ? codedPicture()
                                      : picture(fmt::format("{}x{}.{}", size.width, size.height,
                                                            format == Format::Mjpeg ? "mjpeg" : "yuyv"));
    sent_ = 0;
    committedFps = int(kIntervalsPerSecond / probed_.dwFrameInterval);
    period_ = std::chrono::nanoseconds(int64_t{probed_.dwFrameInterval} * 100);
    due_ = std::chrono::steady_clock::now() + period_;
    return "";
}

std::optional<std::string> UvcCamera::adjust(const usb_ctrlrequest& request, const std::string& data) {
    const int selector = request.wValue >> 8;
    if (request.wIndex >> 8 != kProcessing || !kUvcControls.contains(selector))
        return std::nullopt;
    const UvcControl& described = kUvcControls.at(selector);
    int& value = controls_.try_emplace(selector, described.initial).first->second;
    switch (request.bRequest) {
        case UVC_SET_CUR:
            value = uint8_t(data.at(0)) | (data.size() > 1 ? uint8_t(data[1]) << 8 : 0);
            return "";
        case UVC_GET_INFO:
            return octets({UVC_CONTROL_CAP_GET | UVC_CONTROL_CAP_SET});
        case UVC_GET_MIN:
            return littleEndian(described.min, described.bytes);
        case UVC_GET_MAX:
            return littleEndian(described.max, described.bytes);
        case UVC_GET_RES:
            return littleEndian(1, described.bytes);
        case UVC_GET_DEF:
            return littleEndian(described.initial, described.bytes);
        default:
            return littleEndian(value, described.bytes);
    }
}

std::string UvcCamera::bulk(size_t size) {
    constexpr size_t kHeaderBytes = 2;
    const std::string part = picture_.substr(sent_, std::min<size_t>(size, kLargestPayload) - kHeaderBytes);
    sent_ += part.size();
    size_t flags = UVC_STREAM_EOH | frameId_;
    if (sent_ == picture_.size()) {
        flags |= UVC_STREAM_EOF;
        sent_ = 0;
        frameId_ ^= UVC_STREAM_FID;
        due_ = std::max(*due_ + period_, std::chrono::steady_clock::now());
    }
    return octets({kHeaderBytes, flags}) + part;
}

}  // namespace framelane::test
