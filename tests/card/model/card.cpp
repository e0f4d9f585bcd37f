// SPDX-License-Identifier: MIT
#include "card.h"

#include <linux/pci_regs.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "xdma.h"

namespace framelane::card {
namespace {

constexpr size_t kPowerCapability = 0x40;
constexpr size_t kExpressCapability = 0x50;
constexpr size_t kInterruptCapability = 0x90;
constexpr size_t kErrorCapability = 0x100;

}  // namespace

Card::Card(const Identity& identity, const CardOptions& options)
    : bus(options.name, options.addressBits),
      inputs(options.channels),
      identity_(identity),
      msix_(options.msix && identity.xdmaBar >= 0) {
    resetConfig();
}

// QEMU keeps the BARs' addresses and the state of MSI to itself.
void Card::resetConfig() {
    config_ = {};
    const auto define = [&](size_t offset, uint32_t value, uint32_t writable = 0) {
        std::memcpy(&config_[offset], &value, 4);
        std::memcpy(&writable_[offset], &writable, 4);
    };
    const uint32_t ids = identity_.vendor | identity_.device << 16;
    define(PCI_VENDOR_ID, ids);
    define(PCI_COMMAND, PCI_STATUS_CAP_LIST << 16,
           PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_INTX_DISABLE);
    constexpr uint32_t kVideoDeviceClass = 0x0400;
    define(PCI_CLASS_REVISION, kVideoDeviceClass << 16);
    define(PCI_SUBSYSTEM_VENDOR_ID, ids);
    define(PCI_CAPABILITY_LIST, kPowerCapability);

    define(kPowerCapability, PCI_CAP_ID_PM | kExpressCapability << 8 | 3 << 16);
    define(kPowerCapability + PCI_PM_CTRL, 0, PCI_PM_CTRL_STATE_MASK);

    define(kExpressCapability, PCI_CAP_ID_EXP | kInterruptCapability << 8 | 2 << 16);
    define(kExpressCapability + PCI_EXP_DEVCAP, PCI_EXP_DEVCAP_FLR);
    define(kExpressCapability + PCI_EXP_DEVCTL, 0, 0x7fff);

    define(kErrorCapability, PCI_EXT_CAP_ID_ERR | 1 << 16);
    define(kErrorCapability + PCI_ERR_UNCOR_MASK, 0, ~uint32_t{0});
    define(kErrorCapability + PCI_ERR_UNCOR_SEVER, PCI_ERR_UNC_DLP | PCI_ERR_UNC_MALF_TLP, ~uint32_t{0});

    if (msix_) {
        define(kInterruptCapability, PCI_CAP_ID_MSIX | (kVectors - 1) << 16);
        define(kInterruptCapability + PCI_MSIX_TABLE, Xdma::kMsixTable | identity_.xdmaBar);
        define(kInterruptCapability + PCI_MSIX_PBA, Xdma::kMsixPending | identity_.xdmaBar);
    } else {
        constexpr uint32_t kFourVectors = 2 << 1;
        define(kInterruptCapability, PCI_CAP_ID_MSI | (PCI_MSI_FLAGS_64BIT | kFourVectors) << 16);
    }
    bus.mastering = false;
}

void Card::reset() {
    ++resets_;
    if (std::exchange(vanishesAtReset_, false))
        present_ = false;
    resetConfig();
    resetLogic();
}

// QEMU reads the interrupt pin for itself, and complains of all ones.
void Card::readConfig(size_t offset, std::span<uint8_t> bytes) const {
    for (size_t i = 0; i < bytes.size(); ++i)
        bytes[i] = present_ || offset + i == PCI_INTERRUPT_PIN ? config_.at(offset + i) : 0xff;
}

void Card::writeConfig(size_t offset, std::span<const uint8_t> bytes) {
    if (!present_)
        return;
    constexpr size_t kResetByte = kExpressCapability + PCI_EXP_DEVCTL + 1;
    constexpr size_t kPowerByte = kPowerCapability + PCI_PM_CTRL;
    const bool wasAsleep = config_[kPowerByte] != 0;
    for (const uint8_t byte : bytes) {
        if (offset == kResetByte && (byte << 8 & PCI_EXP_DEVCTL_BCR_FLR))
            return reset();
        config_.at(offset) = (config_.at(offset) & ~writable_[offset]) | (byte & writable_[offset]);
        ++offset;
    }

    const bool asleep = config_[kPowerByte] != 0;
    if (asleep && !wasAsleep && bus.mastering && busy())
        bus.fault("the card was powered down with an engine running");
    if (wasAsleep && !asleep)
        reset();
    const bool mastering = !asleep && (config_[PCI_COMMAND] & PCI_COMMAND_MASTER);
    if (bus.mastering && !mastering && !busy())
        ++cleanStops_;
    bus.mastering = mastering;
}

bool Card::decodesMemory() const {
    return present_ && (config_[PCI_COMMAND] & PCI_COMMAND_MEMORY);
}

uint32_t Card::readBar(unsigned bar, uint32_t offset) {
    ++registerReads_;
    return decodesMemory() ? read(bar, offset) : ~uint32_t{0};
}

void Card::writeBar(unsigned bar, uint32_t offset, uint32_t value) {
    if (decodesMemory())
        write(bar, offset, value);
}

void Card::advance() {
    runLogic();
    for (Input& input : inputs)
        input.advance();
    runLogic();
}

std::optional<Clock::time_point> Card::nextTick() const {
    std::optional<Clock::time_point> next;
    for (const Input& input : inputs)
        next = earliest(next, input.nextTick());
    return next;
}

void Card::send(unsigned channel, uint32_t count, std::optional<size_t> bytes,
                std::optional<size_t> pauseAt) {
    inputs.at(channel).send(count, bytes, pauseAt);
}

void Card::sendAudio(unsigned /*input*/, uint32_t /*packets*/, uint32_t /*skipped*/) {
    throw std::invalid_argument("this card has no audio");
}

void Card::pause(unsigned /*channel*/, size_t /*bytes*/) {
    throw std::invalid_argument("this card pauses only by `send pause-at=BYTES`");
}

void Card::finish(unsigned channel) {
    if (channel < inputs.size())
        inputs[channel].finish();
}

Card::Statistics Card::statistics(unsigned channel) {
    Statistics values = {
        {"faults", bus.faults()},     {"interrupts", bus.interrupts()},
        {"reads", registerReads_},    {"resets", resets_},
        {"clean-stops", cleanStops_}, {"mapped", bus.mappedBytes()},
        {"mastering", bus.mastering}, {"busy", busy()},
    };
    if (channel < inputs.size()) {
        const Input& input = inputs[channel];
        values.insert({{"frames", input.frames()},
                       {"lost", input.lost()},
                       {"unsent", input.unsent()},
                       {"mid-packet", input.inMidPacket()}});
    }
    return values;
}

void Card::setPresent(bool present) {
    if (std::exchange(present_, present) != present)
        reset();
}

}  // namespace framelane::card
