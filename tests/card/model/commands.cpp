// SPDX-License-Identifier: MIT
#include "commands.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <sstream>
#include <stdexcept>

#include "playout.h"

namespace framelane::card {
namespace {

constexpr uint32_t kMaxBytes = 1 << 30;

uint32_t parseNumber(const std::string& what, const std::string& text, uint32_t least, uint32_t most) {
    uint32_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size() || value < least || value > most)
        throw std::invalid_argument(
            fmt::format("{} is '{}'; it must be from {} to {}", what, text, least, most));
    return value;
}

Rate parseRate(const std::string& text) {
    const size_t slash = text.find('/');
    const uint32_t den = slash == std::string::npos
                             ? 1
                             : parseNumber("the denominator of fps", text.substr(slash + 1), 1, 100'000);
    return {parseNumber("fps", text.substr(0, slash), den, 1000 * den), den};
}

std::optional<Timecode> parseTimecode(const std::string& text) {
    if (text.empty())
        return std::nullopt;
    if (text.size() != 11)
        throw std::invalid_argument("timecode is '" + text +
                                    "'; use HH:MM:SS:FF, or HH:MM:SS.FF for drop-frame");
    const auto part = [&](size_t at, uint32_t most) {
        return parseNumber("a part of the timecode", text.substr(at, 2), 0, most);
    };
    return Timecode{part(0, 23), part(3, 59), part(6, 59), part(9, 59), text[8] != ':'};
}

class Settings {
public:
    // A file's name takes the rest of the line, spaces and all.
    explicit Settings(std::istream& words) {
        for (std::string word; words >> word;) {
            const size_t equals = word.find('=');
            if (equals == std::string::npos)
                throw std::invalid_argument("expected NAME=VALUE, not '" + word + "'");
            std::string rest;
            if (word.starts_with("file="))
                std::getline(words, rest);
            values_[word.substr(0, equals)] = word.substr(equals + 1) + rest;
        }
    }

    std::optional<std::string> text(const std::string& name) {
        auto node = values_.extract(name);
        return node ? std::optional(node.mapped()) : std::nullopt;
    }

    std::optional<uint32_t> number(const std::string& name, uint32_t least, uint32_t most) {
        const auto value = text(name);
        return value ? std::optional(parseNumber(name, *value, least, most)) : std::nullopt;
    }

    std::optional<bool> flag(const std::string& name) {
        const auto value = number(name, 0, 1);
        return value ? std::optional(*value == 1) : std::nullopt;
    }

    /// Returns the value's place among the `choices`.
    template <typename Enum>
    std::optional<Enum> choice(const std::string& name, std::initializer_list<std::string_view> choices) {
        const auto value = text(name);
        if (!value)
            return std::nullopt;
        const auto* found = std::ranges::find(choices, *value);
        if (found == choices.end())
            throw std::invalid_argument(
                fmt::format("{} is '{}'; it must be {}", name, *value, fmt::join(choices, " or ")));
        return Enum(found - choices.begin());
    }

    void refuseTheRest() const {
        if (!values_.empty())
            throw std::invalid_argument("there is no setting '" + values_.begin()->first + "'");
    }

private:
    std::map<std::string, std::string> values_;
};

void changeSignal(Card& card, unsigned channel, Settings& settings) {
    Signal signal = card.inputs[channel].signal();
    signal.present = settings.flag("present").value_or(signal.present);
    signal.picture.width = settings.number("width", 1, 8192).value_or(signal.picture.width);
    signal.picture.height = settings.number("height", 1, 8192).value_or(signal.picture.height);
    signal.picture.fourcc = settings.text("format").value_or(signal.picture.fourcc);
    signal.interlaced = settings.flag("interlaced").value_or(signal.interlaced);
    if (const auto fps = settings.text("fps"))
        signal.fps = parseRate(*fps);
    signal.connector = settings.choice<Connector>("connector", {"sdi", "hdmi"}).value_or(signal.connector);
    signal.transfer = settings.choice<Transfer>("transfer", {"sdr", "hlg", "pq"}).value_or(signal.transfer);
    signal.bt2020 = settings.flag("bt2020").value_or(signal.bt2020);
    signal.fullRange = settings.flag("full-range").value_or(signal.fullRange);
    if (const auto timecode = settings.text("timecode"))
        signal.timecode = parseTimecode(*timecode);
    signal.ancillary = settings.flag("ancillary").value_or(signal.ancillary);
    if (const auto ppm = settings.text("audio-ppm")) {
        const bool slow = ppm->starts_with('-');
        signal.audioPpm =
            (slow ? -1 : 1) * int(parseNumber("audio-ppm", ppm->substr(slow ? 1 : 0), 0, 10'000));
    }
    signal.fifoLines = settings.number("fifo-lines", 0, 8192).value_or(signal.fifoLines);
    signal.live = settings.flag("live").value_or(signal.live);
    signal.file = settings.text("file").value_or(signal.file);
    settings.refuseTheRest();
    if (signal.picture.bytes() == 0)
        throw std::invalid_argument("format must be UYVY, YUYV, NV12, RGB3, XR24, GREY, Y210 or v210");
    card.setSignal(channel, signal);
}

void changePlayout(Playout& playout, Settings& settings) {
    playout.live = settings.flag("live").value_or(playout.live);
    if (const auto file = settings.text("file"))
        playout.record(*file);
}

void sendAudio(Card& card, Settings& settings) {
    const uint32_t input = settings.number("input", 0, card.inputs.size() - 1).value_or(0);
    const uint32_t packets = settings.number("packets", 1, 1000).value_or(1);
    const uint32_t skipped = settings.number("skip", 0, 1000).value_or(0);
    settings.refuseTheRest();
    card.sendAudio(input, packets, skipped);
}

void sendFrames(Card& card, unsigned channel, Settings& settings) {
    const uint32_t count = settings.number("frames", 1, 1 << 16).value_or(1);
    const auto bytes = settings.number("bytes", 1, kMaxBytes);
    const auto pauseAt = settings.number("pause-at", 1, kMaxBytes);
    settings.refuseTheRest();
    card.send(channel, count, bytes, pauseAt);
}

void injectFaults(Card& card, unsigned channel, Settings& settings) {
    if (const auto on = settings.flag("stall"))
        card.stall(channel, *on);
    if (settings.flag("bad-fetch").value_or(false))
        card.failNextFetch(channel);
    if (const auto on = settings.flag("no-idle-interrupt"))
        card.muteIdleEvent(channel, *on);
    if (const auto bytes = settings.number("pause-at", 1, kMaxBytes))
        card.pause(channel, *bytes);
    if (channel < card.inputs.size())
        if (const auto count = settings.number("drop", 0, 1000))
            card.inputs[channel].drop(*count);
    if (const auto on = settings.flag("late-interrupts"))
        card.bus.holdInterrupts(*on);
    if (const auto on = settings.flag("absent"))
        card.setPresent(!*on);
    if (const auto on = settings.flag("absent-after-reset"))
        card.vanishAtReset(*on);
}

std::string statistics(Card& card, unsigned channel) {
    std::string text;
    for (const auto& [name, value] : card.statistics(channel))
        text += fmt::format(" {}={}", name, value);
    return text;
}

unsigned parseChannel(const Card& card, const std::string& text) {
    const unsigned channel = text == "audio" ? Card::kAudio
                             : text == "out" ? Card::kPlayout
                                             : parseNumber("the channel", text, 0, card.inputs.size() - 1);
    if (!card.has(channel))
        throw std::invalid_argument("this card has no channel '" + text + "'");
    return channel;
}

}  // namespace

std::unique_ptr<Card> makeCard(const std::string& name, const std::string& description) {
    std::istringstream words(description);
    std::string kind;
    words >> kind;
    Settings settings(words);
    const CardOptions options{
        .name = name,
        .channels = settings.number("channels", 1, 4).value_or(1),
        .addressBits = int(settings.number("address-bits", 32, 64).value_or(64)),
        .msix = settings.flag("msix").value_or(false),
    };
    settings.refuseTheRest();

    if (kind == "plain")
        return makePlainCard(options);
    if (kind == "reference")
        return makeReferenceCard(options);
    if (kind == "frame-store")
        return makeFrameStoreCard(options);
    if (kind == "contiguous")
        return makeContiguousCard(options);
    if (kind == "memory")
        return makeMemoryCard(options);
    throw std::invalid_argument("there is no card '" + kind +
                                "'; use reference, frame-store, plain, contiguous or memory");
}

std::string runCommand(Cards& cards, const std::string& line) {
    std::istringstream words(line);
    std::string target;
    std::string verb;
    words >> target >> verb;
    const size_t dot = target.find('.');
    Card& card = *cards[parseNumber("the card", target.substr(0, dot), 0, cards.size() - 1)];
    const unsigned channel = dot == std::string::npos ? 0 : parseChannel(card, target.substr(dot + 1));
    Settings settings(words);

    if (verb == "signal" && channel == Card::kPlayout)
        changePlayout(*card.playout(), settings);
    else if (verb == "send" && channel == Card::kAudio)
        sendAudio(card, settings);
    else if (verb == "signal" && channel != Card::kAudio)
        changeSignal(card, channel, settings);
    else if (verb == "send" && channel != Card::kPlayout)
        sendFrames(card, channel, settings);
    else if (verb == "finish")
        card.finish(channel);
    else if (verb == "fault")
        injectFaults(card, channel, settings);
    else if (verb != "stats")
        throw std::invalid_argument("this channel has no command '" + verb +
                                    "'; use signal, send, finish, fault or stats");
    settings.refuseTheRest();

    card.advance();
    return verb == "stats" ? statistics(card, channel) : "";
}

}  // namespace framelane::card
