// SPDX-License-Identifier: MIT
// A PCIe function: configuration space and the parts that every kind of card has.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>

#include "bus.h"
#include "input.h"

namespace framelane::card {

class Playout;

struct CardOptions {
    std::string name;
    unsigned channels = 1;
    int addressBits = 64;
    bool msix = false;
};

class Card {
public:
    static constexpr size_t kConfigSize = 4096;
    static constexpr unsigned kVectors = 4;
    /// The channels that follow those of the inputs.
    static constexpr unsigned kAudio = 4;
    static constexpr unsigned kPlayout = 5;

    using Statistics = std::map<std::string, uint64_t>;

    struct Identity {
        uint16_t vendor;
        uint16_t device;
        std::array<uint32_t, 6> barSizes;
        int xdmaBar = -1;  ///< It holds the MSI-X table.
    };

    Card(const Identity& identity, const CardOptions& options);
    Card(const Card&) = delete;
    Card& operator=(const Card&) = delete;
    virtual ~Card() = default;

    uint32_t barSize(unsigned bar) const { return identity_.barSizes.at(bar); }
    bool hasMsix() const { return msix_; }

    void readConfig(size_t offset, std::span<uint8_t> bytes) const;
    void writeConfig(size_t offset, std::span<const uint8_t> bytes);
    uint32_t readBar(unsigned bar, uint32_t offset);
    void writeBar(unsigned bar, uint32_t offset, uint32_t value);
    void reset();

    /// Lets the card react to whatever has just happened.
    void advance();
    /// An absent card reads all ones and does nothing. It comes back as from a reset.
    void setPresent(bool present);
    /// Makes the card absent from its next reset on, as if its link did not come back.
    void vanishAtReset(bool on) { vanishesAtReset_ = on; }

    virtual std::optional<Clock::time_point> nextTick() const;

    /// Those that a kind of card cannot do throw std::invalid_argument.
    virtual bool has(unsigned channel) const { return channel < inputs.size(); }
    virtual void setSignal(unsigned channel, const Signal& signal) { inputs.at(channel).setSignal(signal); }
    virtual void send(unsigned channel, uint32_t count, std::optional<size_t> bytes,
                      std::optional<size_t> pauseAt);
    virtual void sendAudio(unsigned input, uint32_t packets, uint32_t skipped);
    /// Stops the channel's DMA after so many bytes, until finish().
    virtual void pause(unsigned channel, size_t bytes);
    virtual void finish(unsigned channel);
    virtual Playout* playout() { return nullptr; }
    virtual void stall(unsigned channel, bool on) = 0;
    virtual void failNextFetch(unsigned channel) = 0;
    virtual void muteIdleEvent(unsigned /*channel*/, bool /*on*/) {}
    /// Whether any engine could still touch memory, given the bus.
    virtual bool busy() const = 0;
    virtual Statistics statistics(unsigned channel);

    Bus bus;
    std::deque<Input> inputs;

protected:
    virtual uint32_t read(unsigned bar, uint32_t offset) = 0;
    virtual void write(unsigned bar, uint32_t offset, uint32_t value) = 0;
    virtual void resetLogic() = 0;
    virtual void runLogic() = 0;

private:
    void resetConfig();
    bool decodesMemory() const;

    Identity identity_;
    bool msix_;
    std::array<uint8_t, kConfigSize> config_{};
    std::array<uint8_t, kConfigSize> writable_{};
    bool present_ = true;
    bool vanishesAtReset_ = false;
    uint64_t registerReads_ = 0;
    uint64_t resets_ = 0;
    uint64_t cleanStops_ = 0;  ///< How often bus mastering was turned off with every engine idle.
};

/// XDMA in stream mode under Xilinx's stock IDs, and nothing else.
std::unique_ptr<Card> makePlainCard(const CardOptions& options);
std::unique_ptr<Card> makeReferenceCard(const CardOptions& options);
std::unique_ptr<Card> makeFrameStoreCard(const CardOptions& options);
std::unique_ptr<Card> makeContiguousCard(const CardOptions& options);
/// XDMA in memory-mapped mode over some RAM, which is what Linux's own driver drives.
std::unique_ptr<Card> makeMemoryCard(const CardOptions& options);

}  // namespace framelane::card
