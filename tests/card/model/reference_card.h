// SPDX-License-Identifier: MIT
// The video block of the two reference cards, as docs/driver-registers.md describes it.
#pragma once

#include "audio.h"
#include "xdma_card.h"

namespace framelane::card {

class ReferenceCard : public XdmaCard {
public:
    /// With `memoryBytes` it is the front of a frame store.
    ReferenceCard(uint16_t device, const CardOptions& options, size_t memoryBytes = 0);

    bool has(unsigned channel) const override { return channel == kAudio ? hasAudio() : Card::has(channel); }
    void setSignal(unsigned channel, const Signal& signal) override;
    void sendAudio(unsigned input, uint32_t packets, uint32_t skipped) override;
    void pause(unsigned channel, size_t bytes) override { engine(channel).pauseAfter(bytes); }
    void finish(unsigned channel) override;
    std::optional<Clock::time_point> nextTick() const override;
    Statistics statistics(unsigned channel) override;

protected:
    // The registers of a port that the driver writes, by their offset.
    enum Register : uint32_t {
        Control = 0x10,
        Size = 0x14,
        Fourcc = 0x18,
        Consumed = 0x24,
        Select = 0x28,
        HotPlug = 0x2c,
        TestPattern = 0x30,
        AncillaryEnable = 0x34,
        RateNumerator = 0x40,
        RateDenominator = 0x44,
        Edid = 0x100,
        EdidEnd = 0x200,
    };
    static constexpr uint32_t kEnable = 1;
    static constexpr uint32_t kEventReady = 1 << 8;

    struct LogEntry {
        uint32_t number;
        uint32_t ticks;
        uint32_t timecodeLow;
        uint32_t timecodeHigh;
        uint32_t bytes;
        uint32_t address;
        uint32_t reserved[2];
    };

    struct Port {
        std::array<uint32_t, EdidEnd / 4> written{};
        uint32_t produced = 0;
        std::array<LogEntry, 64> log{};
        uint32_t ancillaryCount = 0;
        std::array<std::array<uint32_t, 256>, 8> ancillary{};

        uint32_t operator[](Register offset) const { return written.at(offset / 4); }
        bool enabled() const { return (*this)[Control] & kEnable; }
        std::string fourcc() const { return {reinterpret_cast<const char*>(&written[Fourcc / 4]), 4}; }
        LogEntry& next() { return log[produced % log.size()]; }
    };

    uint32_t ticksAt(Clock::time_point time) const;
    /// Whether a frame that is starting will be kept. If so, it is logged as the port's next packet.
    virtual bool admit(unsigned channel, uint32_t number);
    virtual void setEnabled(unsigned channel, bool on);
    bool logFrame(unsigned channel, uint32_t number);

    uint32_t read(unsigned bar, uint32_t offset) override;
    void write(unsigned bar, uint32_t offset, uint32_t value) override;
    void resetLogic() override;
    void runLogic() override;

    std::array<Port, kPlayout + 1> ports_;
    Audio audio_;
    uint32_t events_ = 0;

private:
    /// XDMA has four card-to-host engines, and audio takes one.
    bool hasAudio() const { return inputs.size() < 4; }
    std::array<uint32_t, 4> measured(unsigned channel) const;
    void route(unsigned channel);
    void keepAncillary(unsigned channel);
    std::optional<uint32_t> readPort(unsigned channel, uint32_t offset);

    Clock::time_point clockStart_ = Clock::now();
};

}  // namespace framelane::card
