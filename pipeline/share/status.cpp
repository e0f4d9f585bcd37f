// SPDX-License-Identifier: MIT
// The Status message.
#include "share/status.h"

#include <bit>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace framelane::share {
namespace {

template <class T, class Plain>
concept MaybeConst = std::same_as<std::remove_const_t<T>, Plain>;

// Each of these names a structure's fields once, for both directions.

void forEachStatusField(MaybeConst<Latency> auto& latency, auto visit) {
    visit("p50_us", latency.p50Us);
    visit("p99_us", latency.p99Us);
}

void forEachStatusField(MaybeConst<SubscriberStatus> auto& subscriber, auto visit) {
    visit("id", subscriber.id);
    visit("name", subscriber.name);
    visit("pid", subscriber.pid);
    visit("uid", subscriber.uid);
    visit("edit", subscriber.edit);
    visit("optional", subscriber.optional);
    visit("policy", subscriber.policy);
    visit("hold", subscriber.hold);
    visit("held", subscriber.held);
    visit("can_write", subscriber.canWrite);
    visit("evicted", subscriber.evicted);
    visit("frames", subscriber.frames);
    visit("dropped", subscriber.dropped);
    visit("dropped_by_reader", subscriber.droppedByReader);
    visit("latency", subscriber.handOff);
}

void forEachStatusField(MaybeConst<StreamStatus> auto& stream, auto visit) {
    visit("format", stream.format);
    visit("memory", stream.memory);
    visit("live", stream.live);
    visit("frames", stream.frames);
    visit("fps", stream.framesPerSecond);
    visit("dropped", stream.dropped);
    visit("copied_bytes", stream.copiedBytes);
    visit("latency", stream.latency);
    visit("buffers", stream.buffers);
    visit("reserved", stream.reserved);
    visit("generations", stream.generations);
    visit("refusals", stream.refusals);
    visit("evictions", stream.evictions);
    visit("absent_editors", stream.absentEditors);
    visit("subscribers", stream.subscribers);
}

using WireFormatBytes = std::array<uint8_t, sizeof(WireFormat)>;

template <class T>
nlohmann::json encodeStatusValue(const T& value) {
    nlohmann::json json;
    if constexpr (std::is_arithmetic_v<T> || std::same_as<T, std::string>) {
        json = value;
    } else if constexpr (std::same_as<T, Policy>) {
        json = value == Policy::Queue ? "queue" : "latest";
    } else if constexpr (std::same_as<T, VideoFormat>) {
        json = std::bit_cast<WireFormatBytes>(toWire(value));
    } else if constexpr (requires { value.has_value(); }) {
        json = value ? encodeStatusValue(*value) : nlohmann::json();
    } else if constexpr (requires { value.begin(); }) {
        json = nlohmann::json::array();
        for (const auto& element : value)
            json.push_back(encodeStatusValue(element));
    } else {
        forEachStatusField(value,
                           [&](const char* key, const auto& field) { json[key] = encodeStatusValue(field); });
    }
    return json;
}

/// A field that is absent keeps its default.
template <class T>
void decodeStatusValue(const nlohmann::json& json, T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
        if (std::is_integral_v<T> && json.is_number_float())
            throw violation("a count that is no whole number");
        json.get_to(value);
    } else if constexpr (std::same_as<T, std::string>) {
        value = printable(json.get<std::string>());
    } else if constexpr (std::same_as<T, Policy>) {
        value = json == "queue" ? Policy::Queue : Policy::Latest;
    } else if constexpr (std::same_as<T, VideoFormat>) {
        std::vector<uint8_t> bytes;
        decodeStatusValue(json, bytes);
        value = fromWire(decode<WireFormat>(bytes));
    } else if constexpr (requires { value.has_value(); }) {
        if (!json.is_null())
            decodeStatusValue(json, value.emplace());
    } else if constexpr (requires { value.begin(); }) {
        for (const nlohmann::json& element : json)
            decodeStatusValue(element, value.emplace_back());
    } else {
        forEachStatusField(value, [&](const char* key, auto& field) {
            if (const auto found = json.find(key); found != json.end())
                decodeStatusValue(*found, field);
        });
    }
}

}  // namespace

std::vector<uint8_t> encodeStatus(const StreamStatus& status) {
    const std::string text =
        encodeStatusValue(status).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    const Signal head{Kind::Status};
    std::vector<uint8_t> message(sizeof head + text.size());
    std::ranges::copy(text, std::ranges::copy(bytesOf(head), message.begin()).out);
    return message;
}

void decodeStatus(std::span<const uint8_t> message, StreamStatus& status) {
    if (decodeFront<Kind>(message) != Kind::Status)
        throw violation("an answer that is no status");
    try {
        decodeStatusValue(nlohmann::json::parse(message.begin() + sizeof(Signal), message.end()), status);
    } catch (const nlohmann::json::exception&) {
        throw violation("a malformed status");
    }
}

}  // namespace framelane::share
