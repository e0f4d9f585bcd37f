// SPDX-License-Identifier: MIT
// AMD/Xilinx XDMA as PG195 describes it: its registers, descriptor fetching, and both kinds of transfer.
#pragma once

#include <array>
#include <deque>
#include <memory>
#include <optional>

#include "bus.h"

namespace framelane::card {

/// One direction of one channel.
class XdmaEngine {
public:
    /// With no `cardMemory`, the engine is a stream.
    XdmaEngine(Bus& bus, bool toHost, std::span<uint8_t> cardMemory)
        : bus_(&bus), toHost_(toHost), cardMemory_(cardMemory) {}

    uint32_t readChannel(uint32_t offset);
    void writeChannel(uint32_t offset, uint32_t value);
    uint32_t readSgdma(uint32_t offset) const;
    void writeSgdma(uint32_t offset, uint32_t value);
    void setCreditMode(bool on);
    void setFetchHalted(bool on) { fetchHalted_ = on; }

    /// Fetches as far ahead as it may, and makes memory-mapped transfers.
    void advance();
    /// An Input::Sink.
    size_t accept(std::span<const uint8_t> bytes, bool ends);

    /// A stalled engine takes no data, and stays busy whatever it is told.
    void stall(bool on) { stalled_ = on; }
    void failNextFetch() { failNextFetch_ = true; }
    void muteIdleEvent(bool on) { idleMuted_ = on; }
    /// Stops in mid-transfer after so many more bytes, or with none goes on.
    void pauseAfter(std::optional<size_t> bytes) { allowance_ = bytes; }
    bool paused() const { return allowance_ == 0U; }

    bool busy() const { return busy_; }
    bool running() const { return control_ & 1; }
    bool requestsInterrupt() const { return status_ & interruptMask_; }
    uint64_t descriptors() const { return descriptors_; }

private:
    struct Descriptor {
        uint32_t control;
        uint32_t length;
        uint64_t source;
        uint64_t destination;
        uint64_t next;

        bool operator==(const Descriptor&) const = default;
    };
    struct Fetched {
        uint64_t address;
        Descriptor descriptor;
    };

    void setControl(uint32_t value);
    void log(uint32_t events) { status_ |= events & control_; }
    void fail(uint32_t events);
    void fetch();
    size_t allow(size_t bytes);
    void checkUnchanged(const Fetched& fetched);
    void copy(const Descriptor& descriptor);
    void complete();
    void settle();
    bool canMove() const { return busy_ && bus_->mastering && !stalled_ && !paused() && !fifo_.empty(); }

    Bus* bus_;
    bool toHost_;
    std::span<uint8_t> cardMemory_;

    uint32_t control_ = 0;
    uint32_t status_ = 0;
    uint32_t interruptMask_ = 0;
    uint32_t completed_ = 0;
    uint64_t first_ = 0;
    uint32_t firstAdjacent_ = 0;
    uint32_t credits_ = 0;
    bool creditMode_ = false;
    bool fetchHalted_ = false;

    bool busy_ = false;
    std::optional<uint64_t> fetchAddress_;
    uint32_t adjacentLeft_ = 0;
    std::deque<Fetched> fifo_;
    uint32_t filled_ = 0;

    bool stalled_ = false;
    bool failNextFetch_ = false;
    bool idleMuted_ = false;
    std::optional<size_t> allowance_;
    uint64_t descriptors_ = 0;
};

class Xdma {
public:
    static constexpr uint32_t kBarSize = 0x10000;
    static constexpr uint32_t kMsixTable = 0x8000;
    static constexpr uint32_t kMsixPending = 0x8fe0;

    /// It has one host-to-card channel. With no `memoryBytes`, the channels are streams.
    Xdma(Bus& bus, unsigned channels, size_t memoryBytes = 0);

    uint32_t read(uint32_t offset);
    void write(uint32_t offset, uint32_t value);
    void reset();
    void advance();
    /// Sends a message for each request that has risen.
    void updateInterrupts();
    void setUserRequests(uint32_t lines) { userLines_ = lines; }

    XdmaEngine& toHost(unsigned channel) { return engines_.at(1 + channel); }
    XdmaEngine& toCard() { return engines_.front(); }
    std::span<uint8_t> memory() const { return {memory_.get(), memoryBytes_}; }
    bool busy() const;

private:
    XdmaEngine* engineAt(uint32_t offset);
    uint32_t channelLines() const;
    uint32_t readIrqBlock(uint32_t offset) const;
    void writeIrqBlock(uint32_t offset, uint32_t value);
    void writeCommon(uint32_t offset, uint32_t value);

    struct Registers {
        uint32_t userEnable = 0;
        uint32_t channelEnable = 0;
        std::array<uint32_t, 4> userVectors{};
        std::array<uint32_t, 2> channelVectors{};
        uint32_t fetchHalt = 0;
        uint32_t creditMode = 0;
        uint32_t userRequests = 0;
        uint32_t channelRequests = 0;
    };

    Bus& bus_;
    unsigned channels_;
    size_t memoryBytes_;
    std::shared_ptr<uint8_t> memory_;
    std::vector<XdmaEngine> engines_;  ///< In the order of their interrupt bits.
    Registers registers_;
    uint32_t userLines_ = 0;
};

}  // namespace framelane::card
