// SPDX-License-Identifier: MIT
// The lists of streams and devices as JSON.
#include <framelane/capture.h>
#include <framelane/catalog.h>
#include <framelane/streams.h>

#include <algorithm>

#include "api/json.h"

namespace framelane {
namespace {

Json latencyJson(const Latency& latency) {
    return {{"p50_us", latency.p50Us}, {"p99_us", latency.p99Us}};
}

Json subscriberJson(const SubscriberStatus& subscriber) {
    return {{"id", subscriber.id},
            {"name", subscriber.name},
            {"pid", subscriber.pid},
            {"uid", subscriber.uid},
            {"edit", subscriber.edit ? Json(*subscriber.edit) : Json()},
            {"optional", subscriber.optional},
            {"policy", subscriber.policy == Policy::Queue ? "queue" : "latest"},
            {"hold", subscriber.hold},
            {"held", subscriber.held},
            {"can_write", subscriber.canWrite},
            {"evicted", subscriber.evicted},
            {"frames", subscriber.frames},
            {"dropped", subscriber.dropped},
            {"dropped_by_reader", subscriber.droppedByReader},
            {"latency", latencyJson(subscriber.handOff)}};
}

Json streamJson(const StreamStatus& stream) {
    Json json = {
        {"name", stream.name}, {"directory", stream.directory}, {"problem", textOrNull(stream.problem)}};
    if (!stream.problem.empty())
        return json;
    Json subscribers = Json::array();
    for (const SubscriberStatus& subscriber : stream.subscribers)
        subscribers.push_back(subscriberJson(subscriber));
    const std::optional<VideoFormat>& format = stream.format;
    json.update({{"pid", stream.pid},
                 {"format", format ? Json(toString(format->pixels)) : Json()},
                 {"width", format ? Json(format->width) : Json()},
                 {"height", format ? Json(format->height) : Json()},
                 {"memory", textOrNull(stream.memory)},
                 {"live", stream.live},
                 {"frames", stream.frames},
                 {"fps", stream.framesPerSecond},
                 {"dropped", stream.dropped},
                 {"copied_bytes", stream.copiedBytes},
                 {"latency", latencyJson(stream.latency)},
                 {"buffers", stream.buffers},
                 {"reserved", stream.reserved},
                 {"generations", stream.generations},
                 {"refusals", stream.refusals},
                 {"evictions", stream.evictions},
                 {"absent_editors", stream.absentEditors},
                 {"subscribers", subscribers}});
    return json;
}

Json listedRate(Fraction rate) {
    return rate.num == 0 ? Json() : Json(double(rate.num) / rate.den);
}

Json captureJson(const CaptureDevice& device, const std::vector<CaptureControl>& controls) {
    const VideoFormat& now = device.current;
    Json json = {{"current",
                  {{"format", toString(now.pixels)},
                   {"width", now.width},
                   {"height", now.height},
                   {"fps", listedRate(now.rate)}}},
                 {"modes", Json::array()},
                 {"controls", Json::array()}};
    for (const CaptureMode& mode : device.modes) {
        Json rates = Json::array();
        std::ranges::transform(mode.rates, std::back_inserter(rates), listedRate);
        json["modes"].push_back({{"format", toString(mode.pixels)},
                                 {"min_width", mode.minWidth},
                                 {"max_width", mode.maxWidth},
                                 {"min_height", mode.minHeight},
                                 {"max_height", mode.maxHeight},
                                 {"fps", rates},
                                 {"min_fps", listedRate(mode.minRate)},
                                 {"max_fps", listedRate(mode.maxRate)}});
    }
    for (const CaptureControl& control : controls)
        json["controls"].push_back({{"name", control.name},
                                    {"value", textOrNull(control.value)},
                                    {"values", control.values},
                                    {"read_only", control.readOnly},
                                    {"inactive", control.inactive}});
    return json;
}

Json deviceJson(const DeviceInfo& device) {
    Json json = {{"kind", device.kind},
                 {"id", device.id},
                 {"name", device.name},
                 {"offers", device.offers},
                 {"problem", textOrNull(device.problem)}};
    if (device.kind == "v4l2" && device.problem.empty())
        json.update(captureJson(describeCaptureDevice(device.id), listCaptureControls(device.id)));
    return json;
}

template <class Item>
std::string listJson(std::span<const Item> items, Json (*describe)(const Item&)) {
    Json list = Json::array();
    for (const Item& item : items)
        list.push_back(describe(item));
    // Names of files and devices need not be UTF-8.
    return list.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

std::string toJson(std::span<const StreamStatus> streams) {
    return listJson(streams, streamJson);
}

std::string toJson(std::span<const DeviceInfo> devices) {
    return listJson(devices, deviceJson);
}

}  // namespace framelane
