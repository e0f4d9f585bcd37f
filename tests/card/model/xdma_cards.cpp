// SPDX-License-Identifier: MIT
// The cards that have XDMA and no registers of their own.
#include "xdma_card.h"

namespace framelane::card {

XdmaCard::XdmaCard(const Identity& identity, const CardOptions& options, unsigned engines, size_t memoryBytes)
    : Card(identity, options), xdma_(bus, engines, memoryBytes), xdmaBar_(identity.xdmaBar) {
    for (unsigned channel = 0; channel < inputs.size(); ++channel)
        inputs[channel].sink = [this, channel](std::span<const uint8_t> bytes, bool ends) {
            return engine(channel).accept(bytes, ends);
        };
}

XdmaEngine& XdmaCard::engine(unsigned channel) {
    if (channel == kPlayout)
        return xdma_.toCard();
    return xdma_.toHost(channel == kAudio ? inputs.size() : channel);
}

Card::Statistics XdmaCard::statistics(unsigned channel) {
    Statistics values = Card::statistics(channel);
    values["running"] = engine(channel).running();
    values["descriptors"] = engine(channel).descriptors();
    return values;
}

uint32_t XdmaCard::read(unsigned bar, uint32_t offset) {
    if (bar == xdmaBar_)
        return xdma_.read(offset);
    bus.fault("a read of registers that the design does not have");
    return 0;
}

void XdmaCard::write(unsigned bar, uint32_t offset, uint32_t value) {
    if (bar == xdmaBar_)
        xdma_.write(offset, value);
    else
        bus.fault("a write to registers that the design does not have");
}

void XdmaCard::runLogic() {
    xdma_.advance();
    xdma_.updateInterrupts();
}

namespace {

// Its inputs run all the time, and a frame waits in the FIFO for as long as the engine takes none.
class PlainCard : public XdmaCard {
public:
    // BAR 0 is the AXI-Lite window that Vivado offers by default, with nothing behind it.
    explicit PlainCard(const CardOptions& options)
        : XdmaCard({0x10ee, 0x9038, {1 << 20, Xdma::kBarSize}, 1}, options, options.channels) {
        for (Input& input : inputs)
            input.open();
    }

    void setSignal(unsigned channel, const Signal& signal) override {
        Card::setSignal(channel, signal);
        inputs[channel].rewind();
    }

private:
    void resetLogic() override {
        XdmaCard::resetLogic();
        for (Input& input : inputs) {
            input.close();
            input.open();
        }
    }
};

}  // namespace

std::unique_ptr<Card> makePlainCard(const CardOptions& options) {
    return std::make_unique<PlainCard>(options);
}

std::unique_ptr<Card> makeMemoryCard(const CardOptions& options) {
    return std::make_unique<XdmaCard>(Card::Identity{0x10ee, 0x9034, {Xdma::kBarSize}, 0}, options,
                                      options.channels, 4 << 20);
}

}  // namespace framelane::card
