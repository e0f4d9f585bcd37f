// SPDX-License-Identifier: MIT
#include "reference_card.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include "../pattern.h"

namespace framelane::card {
namespace {

constexpr uint32_t kInterlaced = 2;
constexpr uint32_t kCounterMask = 0x7fffffff;

struct Raster {
    uint32_t width;
    uint32_t height;
};

// The totals of CTA-861's common modes. Any other size gets a little blanking.
Raster totalSize(const Signal& signal) {
    const uint32_t width = signal.picture.width;
    const uint32_t height = signal.picture.height;
    const bool european = signal.fps.nominal() == 25 || signal.fps.nominal() == 50;
    if (width == 3840 && height == 2160)
        return {european ? 5280U : 4400U, 2250};
    if (width == 1920 && height == 1080)
        return {european ? 2640U : 2200U, 1125};
    if (width == 1280 && height == 720)
        return {european ? 1980U : 1650U, 750};
    if (width == 720 && height == 576)
        return {864, 625};
    if (width == 720 && height == 480)
        return {858, 525};
    return {width + 80, height + 20};
}

}  // namespace

ReferenceCard::ReferenceCard(uint16_t device, const CardOptions& options, size_t memoryBytes)
    : XdmaCard({0x1234, device, {0x10000, Xdma::kBarSize}, 1}, options, std::min(options.channels + 1, 4U),
               memoryBytes),
      audio_(inputs, [this](Clock::time_point time) { return ticksAt(time); }) {
    for (unsigned channel = 0; channel < inputs.size(); ++channel) {
        inputs[channel].admit = [this, channel](uint32_t number) { return admit(channel, number); };
        inputs[channel].announce = [this, channel] { keepAncillary(channel); };
    }
    audio_.sink = [this](std::span<const uint8_t> bytes, bool ends) {
        return engine(kAudio).accept(bytes, ends);
    };
}

// The crystal is 30 ppm fast, and the count wraps two seconds after a reset.
uint32_t ReferenceCard::ticksAt(Clock::time_point time) const {
    return std::llround((std::chrono::duration<double>(time - clockStart_).count() - 2) * 27'000'810);
}

// The first four registers of an input: status, active size, total size and pixel clock.
std::array<uint32_t, 4> ReferenceCard::measured(unsigned channel) const {
    const Signal& signal = inputs.at(channel).signal();
    const uint32_t power = signal.present && signal.connector == Connector::Hdmi ? 4 : 0;
    if (!inputs[channel].locked())
        return {power};
    const Raster total = totalSize(signal);
    const uint32_t colour =
        uint32_t(signal.transfer) << 4 | uint32_t{signal.bt2020} << 6 | uint32_t{signal.fullRange} << 7;
    return {1 | (signal.interlaced ? kInterlaced : 0) | power | colour,
            signal.picture.width | signal.picture.height << 16, total.width | total.height << 16,
            uint32_t(uint64_t{total.width} * total.height * signal.fps.num / signal.fps.den)};
}

// An HDMI source sends nothing until it sees hot-plug detect.
void ReferenceCard::route(unsigned channel) {
    const Port& port = ports_[channel];
    Input& input = inputs[channel];
    const Connector connector = input.signal().connector;
    input.selected = port[Select] == uint32_t(connector) && (connector == Connector::Sdi || port[HotPlug]);
    input.grey = port[TestPattern] != 0;
}

void ReferenceCard::setSignal(unsigned channel, const Signal& signal) {
    const auto before = measured(channel);
    Card::setSignal(channel, signal);
    route(channel);
    if (measured(channel) != before)
        events_ |= 1 << channel;
}

bool ReferenceCard::logFrame(unsigned channel, uint32_t number) {
    Port& port = ports_[channel];
    const auto now = measured(channel);
    if (now[1] != port[Size] || ((now[0] ^ port[Control]) & kInterlaced))
        return false;
    const WireFrame& frame = inputs[channel].wireFrame();
    const uint64_t timecode = frame.timecode.value_or(~uint64_t{0});
    port.next() = {number, ticksAt(frame.start), uint32_t(timecode), uint32_t(timecode >> 32)};
    return true;
}

bool ReferenceCard::admit(unsigned channel, uint32_t number) {
    const bool kept = logFrame(channel, number);
    ports_[channel].produced += uint32_t{kept};
    return kept;
}

void ReferenceCard::keepAncillary(unsigned channel) {
    Port& port = ports_[channel];
    if (!port[AncillaryEnable])
        return;
    const WireFrame& frame = inputs[channel].wireFrame();
    auto& slot = port.ancillary[port.ancillaryCount++ % port.ancillary.size()];
    slot = {ticksAt(frame.start)};
    if (inputs[channel].signal().ancillary) {
        const std::vector<uint8_t> packets = patternAncillary(frame.index);
        slot[1] = packets.size();
        std::memcpy(&slot[2], packets.data(), packets.size());
    }
    events_ |= kEventReady;
}

void ReferenceCard::setEnabled(unsigned channel, bool on) {
    ports_[channel].produced = 0;
    ports_[channel].written[Consumed / 4] = 0;
    if (channel == kAudio)
        audio_.setEnabled(on);
    else if (channel < inputs.size() && on)
        inputs[channel].open(ports_[channel].fourcc());
    else if (channel < inputs.size())
        inputs[channel].close();
}

std::optional<uint32_t> ReferenceCard::readPort(unsigned channel, uint32_t offset) {
    const Port& port = ports_[channel];
    if (offset < 0x10 && channel < inputs.size())
        return measured(channel)[offset / 4];
    if (offset == 0x20)
        return port.produced & kCounterMask;
    if (offset == 0x38)
        return port.ancillaryCount & kCounterMask;
    if (offset < 0x800)
        return std::nullopt;
    uint32_t word = 0;
    std::memcpy(&word, reinterpret_cast<const uint8_t*>(port.log.data()) + (offset - 0x800), sizeof word);
    return word;
}

uint32_t ReferenceCard::read(unsigned bar, uint32_t offset) {
    if (bar != 0)
        return XdmaCard::read(bar, offset);
    if (offset == 0)
        return 0x464c5232;
    if (offset == 4)
        return std::exchange(events_, 0);
    if (offset == 8)
        return inputs.size() | uint32_t{has(kAudio)} << 8 | uint32_t{has(kPlayout)} << 9;
    if (offset == 12)
        return ticksAt(Clock::now());

    if (const uint32_t input = (offset - 0x8000) / 0x2000; input < inputs.size())
        return ports_[input].ancillary[offset % 0x2000 / 0x400][offset % 0x400 / 4];
    const uint32_t channel = offset / 0x1000 - 1;
    const auto value = has(channel) ? readPort(channel, offset % 0x1000) : std::nullopt;
    return value ? *value : XdmaCard::read(bar, offset);
}

void ReferenceCard::write(unsigned bar, uint32_t offset, uint32_t value) {
    const uint32_t channel = offset / 0x1000 - 1;
    const uint32_t reg = offset % 0x1000;
    if (bar != 0 || !has(channel) || reg < Control || reg >= EdidEnd)
        return XdmaCard::write(bar, offset, value);

    Port& port = ports_[channel];
    const uint32_t before = std::exchange(port.written[reg / 4], value);
    if (reg == Control && ((before ^ value) & kEnable))
        setEnabled(channel, port.enabled());
    if (reg == AncillaryEnable)
        port.ancillaryCount = 0;
    if (reg >= Edid && port[HotPlug])
        bus.fault("the EDID was changed while a source could read it");
    if (channel < inputs.size()) {
        const bool wasLocked = inputs[channel].locked();
        route(channel);
        events_ |= uint32_t{inputs[channel].locked() != wasLocked} << channel;
    }
}

void ReferenceCard::sendAudio(unsigned input, uint32_t packets, uint32_t skipped) {
    audio_.send(input, packets, skipped);
}

void ReferenceCard::finish(unsigned channel) {
    Card::finish(channel);
    engine(channel).pauseAfter(std::nullopt);
}

std::optional<Clock::time_point> ReferenceCard::nextTick() const {
    return earliest(Card::nextTick(), audio_.nextTick());
}

Card::Statistics ReferenceCard::statistics(unsigned channel) {
    Statistics values = XdmaCard::statistics(channel);
    const Port& port = ports_[channel];
    values["control"] = port[Control];
    values["edid-sum"] = std::accumulate(port.written.begin() + Edid / 4, port.written.end(), uint64_t{0});
    values["mid-packet"] |= uint64_t{engine(channel).paused()};
    if (channel == kAudio) {
        values["frames"] = audio_.packets();
        values["lost"] = audio_.lost();
        values["unsent"] = audio_.unsent();
    }
    return values;
}

void ReferenceCard::resetLogic() {
    XdmaCard::resetLogic();
    ports_ = {};
    clockStart_ = Clock::now();
    for (unsigned channel = 0; channel < ports_.size(); ++channel)
        setEnabled(channel, false);
    for (unsigned channel = 0; channel < inputs.size(); ++channel)
        route(channel);
}

void ReferenceCard::runLogic() {
    xdma_.advance();
    audio_.advance();
    xdma_.setUserRequests(events_ != 0);
    xdma_.updateInterrupts();
}

std::unique_ptr<Card> makeReferenceCard(const CardOptions& options) {
    return std::make_unique<ReferenceCard>(0xf1a0, options);
}

}  // namespace framelane::card
