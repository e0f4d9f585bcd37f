// SPDX-License-Identifier: MIT
// The reference card that keeps its frames in memory of its own, and has an output.
#include <algorithm>

#include "playout.h"
#include "reference_card.h"

namespace framelane::card {
namespace {

class FrameStoreCard : public ReferenceCard {
public:
    explicit FrameStoreCard(const CardOptions& options)
        : ReferenceCard(0xf1a3, options, size_t{kPortBytes} * (kPlayout + 1)) {
        for (unsigned channel = 0; channel < inputs.size(); ++channel)
            inputs[channel].sink = [this, channel](std::span<const uint8_t> bytes, bool ends) {
                return store(channel, bytes, ends);
            };
        audio_.sink = [this](std::span<const uint8_t> bytes, bool ends) {
            if (!hasRoom(kAudio))
                return size_t{0};
            ports_[kAudio].next() = {};
            return store(kAudio, bytes, ends);
        };
    }

    bool has(unsigned channel) const override { return channel == kPlayout || ReferenceCard::has(channel); }
    Playout* playout() override { return &playout_; }

    // DMA starts only when a frame is whole, so it is the engine that pauses.
    void send(unsigned channel, uint32_t count, std::optional<size_t> bytes,
              std::optional<size_t> pauseAt) override {
        engine(channel).pauseAfter(pauseAt);
        ReferenceCard::send(channel, count, bytes, std::nullopt);
    }

    std::optional<Clock::time_point> nextTick() const override {
        return earliest(ReferenceCard::nextTick(), playout_.nextTick());
    }

    Statistics statistics(unsigned channel) override {
        Statistics values = ReferenceCard::statistics(channel);
        const Port& port = ports_[channel];
        values["running"] = port.enabled() && (engine(channel).running() || !engine(channel).busy());
        if (channel == kPlayout) {
            values["frames"] = playout_.frames();
            values["intact"] = playout_.intact();
            values["last"] = playout_.last();
            values["rate"] = port[RateNumerator];
        } else {
            values["unsent"] |= uint64_t{port.produced != port[Consumed]};
        }
        return values;
    }

private:
    static constexpr uint32_t kPortBytes = 512 << 20;

    static uint32_t slots(unsigned channel) { return channel == kAudio ? 32 : channel == kPlayout ? 2 : 8; }
    static uint32_t address(unsigned channel, uint32_t packet) {
        return channel * kPortBytes + packet % slots(channel) * (kPortBytes / slots(channel));
    }

    bool hasRoom(unsigned channel) const {
        return ports_[channel].produced - ports_[channel][Consumed] < slots(channel);
    }

    bool admit(unsigned channel, uint32_t number) override {
        return hasRoom(channel) && logFrame(channel, number);
    }

    size_t store(unsigned channel, std::span<const uint8_t> bytes, bool ends) {
        Port& port = ports_[channel];
        LogEntry& entry = port.next();
        entry.address = address(channel, port.produced);
        if (entry.bytes + bytes.size() <= kPortBytes / slots(channel))
            std::ranges::copy(bytes, &xdma_.memory()[entry.address + entry.bytes]);
        entry.bytes += bytes.size();
        if (ends)
            produce(port);
        return bytes.size();
    }

    void produce(Port& port) {
        ++port.produced;
        events_ |= kEventReady;
    }

    // The entry says where the next frame goes, and when the last went on air.
    void offerSlot(uint32_t number) {
        Port& port = ports_[kPlayout];
        port.next() = {.number = number,
                       .ticks = ticksAt(Clock::now()),
                       .timecodeLow = ~uint32_t{0},
                       .address = address(kPlayout, port.produced)};
        produce(port);
    }

    void setEnabled(unsigned channel, bool on) override {
        ReferenceCard::setEnabled(channel, on);
        if (channel != kPlayout)
            return;
        if (!on)
            return playout_.stop();
        playout_.start({ports_[kPlayout][RateNumerator], ports_[kPlayout][RateDenominator]});
        offerSlot(0);
    }

    void write(unsigned bar, uint32_t offset, uint32_t value) override {
        const uint32_t channel = offset / 0x1000 - 1;
        if (bar == 0 && has(channel) && offset % 0x1000 == Consumed &&
            (value != ports_[channel][Consumed] + 1 || value > ports_[channel].produced))
            bus.fault("a slot of the frame store was handed over out of turn");
        ReferenceCard::write(bar, offset, value);
    }

    void runLogic() override {
        const Port& port = ports_[kPlayout];
        std::span<const uint8_t> ready;
        if (port.enabled() && port[Consumed] == port.produced)
            ready =
                xdma_.memory().subspan(address(kPlayout, port.produced - 1),
                                       Picture{port.fourcc(), port[Size] & 0xffff, port[Size] >> 16}.bytes());
        if (const auto number = playout_.advance(ready))
            offerSlot(*number);
        ReferenceCard::runLogic();
    }

    Playout playout_;
};

}  // namespace

std::unique_ptr<Card> makeFrameStoreCard(const CardOptions& options) {
    return std::make_unique<FrameStoreCard>(options);
}

}  // namespace framelane::card
