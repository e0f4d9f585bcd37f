// SPDX-License-Identifier: MIT
// The card with one address register, as docs/driver-registers.md describes it.
#include <stdexcept>

#include "card.h"

namespace framelane::card {
namespace {

class ContiguousCard : public Card {
public:
    explicit ContiguousCard(const CardOptions& options) : Card({0x1234, 0xf1a1, {0x1000}}, options) {
        if (options.channels != 1)
            throw std::invalid_argument("the contiguous card has one channel");
        inputs[0].admit = [this](uint32_t number) { return startFrame(number); };
        inputs[0].sink = [this](std::span<const uint8_t> bytes, bool ends) { return accept(bytes, ends); };
    }

    void stall(unsigned /*channel*/, bool on) override { state_.stalled = on; }
    void failNextFetch(unsigned /*channel*/) override {
        throw std::invalid_argument("the contiguous card has no descriptors");
    }
    bool busy() const override { return state_.armed || state_.transfer || state_.stalled; }
    Statistics statistics(unsigned channel) override {
        Statistics values = Card::statistics(channel);
        values["running"] = state_.dmaEnabled;
        return values;
    }

private:
    struct Transfer {
        uint64_t address;
        uint32_t frame;
        uint32_t bytes;
    };
    struct State {
        bool inputEnabled = false;
        bool dmaEnabled = false;
        bool stalled = false;
        uint32_t length = 0;
        uint32_t addressHigh = 0;
        std::optional<uint64_t> armed;
        std::optional<Transfer> transfer;
        std::deque<Transfer> results;
    };

    bool startFrame(uint32_t number) {
        if (!state_.armed)
            return false;
        state_.transfer = {*state_.armed, number, 0};
        state_.armed.reset();
        bus.interrupt(0);
        return true;
    }

    size_t accept(std::span<const uint8_t> bytes, bool ends) {
        if (!state_.transfer)
            return bytes.size();
        if (state_.stalled || !bus.mastering)
            return 0;

        Transfer& transfer = *state_.transfer;
        if (transfer.bytes < state_.length)
            bus.write(transfer.address + transfer.bytes, bytes.data(),
                      std::min<size_t>(bytes.size(), state_.length - transfer.bytes));
        transfer.bytes += bytes.size();
        if (ends) {
            if (state_.results.size() == 2)
                bus.fault("a third result, with room for two");
            state_.results.push_back(transfer);
            state_.transfer.reset();
            bus.interrupt(0);
        }
        return bytes.size();
    }

    uint32_t read(unsigned /*bar*/, uint32_t offset) override {
        const Transfer oldest = state_.results.empty() ? Transfer{} : state_.results.front();
        switch (offset) {
            case 0x00:
                return 0x464c4331;
            case 0x04:
                return bus.addressBits();
            case 0x10:
                return (state_.armed ? 1 : 0) | (state_.transfer || state_.stalled ? 2 : 0) |
                       (state_.results.empty() ? 0 : 4);
            case 0x20:
                return oldest.frame;
            case 0x24:
                if (!state_.results.empty())
                    state_.results.pop_front();
                return oldest.bytes;
            default:
                return 0;
        }
    }

    void write(unsigned /*bar*/, uint32_t offset, uint32_t value) override {
        if (offset == 0x08)
            enableInput(value & 1);
        else if (offset == 0x0c)
            enableDma(value & 1);
        else if (offset == 0x14)
            state_.length = value;
        else if (offset == 0x18)
            arm(uint64_t{state_.addressHigh} << 32 | value);
        else if (offset == 0x1c)
            state_.addressHigh = value;
    }

    void enableInput(bool on) {
        if (std::exchange(state_.inputEnabled, on) == on)
            return;
        if (on)
            inputs[0].open();
        else
            inputs[0].close();
    }

    void enableDma(bool on) {
        if (on && !state_.dmaEnabled)
            state_.results.clear();
        state_.dmaEnabled = on;
        if (!on)
            state_.armed.reset();
    }

    void arm(uint64_t address) {
        if (state_.armed)
            bus.fault("an address was overwritten before the card had taken it");
        if (state_.dmaEnabled)
            state_.armed = address;
    }

    void resetLogic() override {
        state_ = {};
        inputs[0].close();
    }

    void runLogic() override {
        if (!state_.dmaEnabled && !state_.stalled)
            state_.transfer.reset();
    }

    State state_;
};

}  // namespace

std::unique_ptr<Card> makeContiguousCard(const CardOptions& options) {
    return std::make_unique<ContiguousCard>(options);
}

}  // namespace framelane::card
