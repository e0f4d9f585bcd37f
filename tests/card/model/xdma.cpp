// SPDX-License-Identifier: MIT
#include "xdma.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>

namespace framelane::card {
namespace {

// The blocks of the BAR, 4 KiB apart.
enum Block { H2c, C2h, Irq, Config, H2cSgdma, C2hSgdma, Common };

constexpr uint32_t kRun = 1;
constexpr uint32_t kEventStopped = 1 << 1;
constexpr uint32_t kEventCompleted = 1 << 2;
constexpr uint32_t kEventBadMagic = 1 << 4;
constexpr uint32_t kEventBadLength = 1 << 5;
constexpr uint32_t kEventIdle = 1 << 6;
constexpr uint32_t kEventDecodeError = 1 << 9;
constexpr uint32_t kEventFetchError = 1 << 19;
constexpr uint32_t kNoWriteback = 1 << 27;

constexpr uint32_t kDescriptorStop = 1;
constexpr uint32_t kDescriptorCompleted = 2;
constexpr uint32_t kLengthMask = (1 << 28) - 1;
constexpr uint32_t kCreditMask = 1023;
constexpr size_t kFifoDepth = 512;

// Many registers come in threes: one to write, one to set bits, and one to clear them.
void writeTriple(uint32_t& target, uint32_t base, uint32_t offset, uint32_t value) {
    if (offset == base)
        target = value;
    else if (offset == base + 4)
        target |= value;
    else if (offset == base + 8)
        target &= ~value;
}

}  // namespace

uint32_t XdmaEngine::readChannel(uint32_t offset) {
    switch (offset) {
        case 0x04:
            return control_;
        case 0x40:
            return status_ | uint32_t{busy_};
        case 0x44:
            return std::exchange(status_, 0) | uint32_t{busy_};
        case 0x48:
            return completed_;
        case 0x4c:
            return 1 << 16 | 1 << 8 | bus_->addressBits();
        case 0x90:
            return interruptMask_;
        default:
            return 0;
    }
}

void XdmaEngine::writeChannel(uint32_t offset, uint32_t value) {
    uint32_t control = control_;
    writeTriple(control, 0x04, offset, value);
    setControl(control);
    writeTriple(interruptMask_, 0x90, offset, value);
    if (offset == 0x40)
        status_ &= ~value;
}

uint32_t XdmaEngine::readSgdma(uint32_t offset) const {
    switch (offset) {
        case 0x80:
            return uint32_t(first_);
        case 0x84:
            return first_ >> 32;
        case 0x88:
            return firstAdjacent_;
        case 0x8c:
            return credits_;
        default:
            return 0;
    }
}

void XdmaEngine::writeSgdma(uint32_t offset, uint32_t value) {
    if (offset == 0x80) {
        first_ = first_ >> 32 << 32 | value;
    } else if (offset == 0x84) {
        first_ = uint64_t{value} << 32 | uint32_t(first_);
    } else if (offset == 0x88) {
        firstAdjacent_ = value & 63;
    } else if (offset == 0x8c && creditMode_) {
        if (credits_ + value > kCreditMask)
            bus_->fault(fmt::format("{} credits on top of {} overflow the counter", value, credits_));
        credits_ = (credits_ + value) & kCreditMask;
    }
}

void XdmaEngine::setCreditMode(bool on) {
    creditMode_ = on;
    if (!on)
        credits_ = 0;
}

void XdmaEngine::setControl(uint32_t value) {
    const uint32_t before = std::exchange(control_, value);
    if (value & ~before & kRun) {
        if (busy_)
            bus_->fault("an engine was started before it was idle");
        busy_ = true;
        status_ = completed_ = filled_ = 0;
        fifo_.clear();
        fetchAddress_ = first_;
        adjacentLeft_ = firstAdjacent_;
    } else if (before & ~value & kRun) {
        credits_ = 0;
        settle();
    }
}

// Once run is clear, the engine finishes a descriptor that it has begun, and drops those that it has fetched.
void XdmaEngine::settle() {
    if (!busy_ || (control_ & kRun) || filled_ > 0 || stalled_)
        return;
    busy_ = false;
    fifo_.clear();
    log(idleMuted_ ? 0 : kEventIdle);
}

void XdmaEngine::fail(uint32_t events) {
    busy_ = false;
    filled_ = 0;
    fifo_.clear();
    log(events);
}

// A block of adjacent descriptors is read in order. Only the last one's `next` is followed.
void XdmaEngine::fetch() {
    while (busy_ && (control_ & kRun) && bus_->mastering && !fetchHalted_ && fetchAddress_ &&
           fifo_.size() < kFifoDepth && (!creditMode_ || credits_ > 0)) {
        const uint64_t address = *fetchAddress_;
        Descriptor descriptor{};
        if (address % sizeof descriptor || address % 4096 + (adjacentLeft_ + 1) * sizeof descriptor > 4096) {
            bus_->fault(fmt::format("descriptors at {:#x} are misaligned or cross 4 KiB", address));
            return fail(kEventFetchError);
        }
        if (std::exchange(failNextFetch_, false) || !bus_->read(address, &descriptor, sizeof descriptor))
            return fail(kEventFetchError);
        if (descriptor.control >> 16 != 0xad4b) {
            bus_->fault(fmt::format("the descriptor at {:#x} has no magic", address));
            return fail(kEventBadMagic);
        }
        if (cardMemory_.empty() &&
            (descriptor.length == 0 || descriptor.length % 64 || descriptor.length > kLengthMask)) {
            bus_->fault(fmt::format("a stream descriptor is {} bytes long", descriptor.length));
            return fail(kEventBadLength);
        }

        fifo_.push_back({address, descriptor});
        credits_ -= uint32_t{creditMode_};
        if (descriptor.control & kDescriptorStop) {
            fetchAddress_.reset();
        } else if (adjacentLeft_ > 0) {
            --adjacentLeft_;
            fetchAddress_ = address + sizeof descriptor;
        } else {
            adjacentLeft_ = descriptor.control >> 8 & 63;
            fetchAddress_ = descriptor.next;
        }
    }
}

void XdmaEngine::complete() {
    const uint32_t control = fifo_.front().descriptor.control;
    fifo_.pop_front();
    filled_ = 0;
    ++completed_;
    ++descriptors_;
    if (control & kDescriptorCompleted)
        log(kEventCompleted);
    if (control & kDescriptorStop) {
        log(kEventStopped);
        busy_ = false;
    }
    settle();
    fetch();
}

size_t XdmaEngine::allow(size_t bytes) {
    if (allowance_) {
        bytes = std::min(bytes, *allowance_);
        *allowance_ -= bytes;
    }
    return bytes;
}

// Real hardware would not notice, and would act on either version, depending on when it had fetched.
void XdmaEngine::checkUnchanged(const Fetched& fetched) {
    Descriptor now{};
    if (bus_->read(fetched.address, &now, sizeof now) && now != fetched.descriptor)
        bus_->fault(fmt::format("the descriptor at {:#x} changed while the engine had it", fetched.address));
}

void XdmaEngine::copy(const Descriptor& descriptor) {
    const uint64_t onCard = toHost_ ? descriptor.source : descriptor.destination;
    const uint32_t length = descriptor.length & kLengthMask;
    if (onCard > cardMemory_.size() || length > cardMemory_.size() - onCard)
        return fail(kEventDecodeError);
    const size_t count = allow(length - filled_);
    if (toHost_)
        bus_->write(descriptor.destination + filled_, &cardMemory_[onCard + filled_], count);
    else
        bus_->read(descriptor.source + filled_, &cardMemory_[onCard + filled_], count);
    filled_ += count;
    if (filled_ < length)
        return;
    checkUnchanged(fifo_.front());
    complete();
}

void XdmaEngine::advance() {
    settle();
    fetch();
    // The bound is for a chain that loops.
    for (int count = 0; !cardMemory_.empty() && canMove() && count < 1 << 16; ++count)
        copy(fifo_.front().descriptor);
}

size_t XdmaEngine::accept(std::span<const uint8_t> bytes, bool ends) {
    size_t taken = 0;
    while (taken < bytes.size() && canMove()) {
        const Descriptor descriptor = fifo_.front().descriptor;
        const size_t count = allow(std::min<size_t>(bytes.size() - taken, descriptor.length - filled_));
        bus_->write(descriptor.destination + filled_, &bytes[taken], count);
        taken += count;
        filled_ += count;

        const bool endOfPacket = ends && taken == bytes.size();
        if (filled_ < descriptor.length && !endOfPacket)
            break;

        checkUnchanged(fifo_.front());
        if (!(control_ & kNoWriteback)) {
            const uint32_t status = 0x52b4 << 16 | uint32_t{endOfPacket};
            bus_->write(descriptor.source + 4, &filled_, 4);
            bus_->write(descriptor.source, &status, 4);
        }
        complete();
    }
    return taken;
}

Xdma::Xdma(Bus& bus, unsigned channels, size_t memoryBytes)
    : bus_(bus), channels_(channels), memoryBytes_(memoryBytes) {
    // A frame store is large, and little of it is touched.
    if (memoryBytes > 0) {
        void* start = mmap(nullptr, memoryBytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (start == MAP_FAILED)
            throwErrno("mmap of the card's memory");
        memory_.reset(static_cast<uint8_t*>(start), [memoryBytes](uint8_t* at) { munmap(at, memoryBytes); });
    }
    reset();
}

void Xdma::reset() {
    engines_.clear();
    for (unsigned i = 0; i < 1 + channels_; ++i)
        engines_.emplace_back(bus_, i > 0, memory());
    registers_ = {};
}

XdmaEngine* Xdma::engineAt(uint32_t offset) {
    const uint32_t block = offset >> 12;
    const uint32_t channel = offset >> 8 & 15;
    if ((block == H2c || block == H2cSgdma) && channel == 0)
        return &engines_.front();
    if ((block == C2h || block == C2hSgdma) && channel < channels_)
        return &toHost(channel);
    return nullptr;
}

uint32_t Xdma::read(uint32_t offset) {
    constexpr uint32_t kVersion = 6;
    const uint32_t block = offset >> 12;
    const uint32_t identifier = (0x1fc0 + block) << 16 | (offset & 0xf00) | kVersion;
    const uint32_t reg = offset & 0xff;
    if (XdmaEngine* engine = engineAt(offset)) {
        if (reg == 0)
            return identifier | (memory_ ? 0 : 0x8000);
        return block <= C2h ? engine->readChannel(reg) : engine->readSgdma(reg);
    }
    if (offset % 4096 == 0 && block <= Common)
        return identifier;
    return block == Irq ? readIrqBlock(offset & 0xfff) : 0;
}

void Xdma::write(uint32_t offset, uint32_t value) {
    const uint32_t block = offset >> 12;
    if (XdmaEngine* engine = engineAt(offset)) {
        if (block <= C2h)
            engine->writeChannel(offset & 0xff, value);
        else
            engine->writeSgdma(offset & 0xff, value);
    } else if (block == Irq) {
        writeIrqBlock(offset & 0xfff, value);
    } else if (block == Common) {
        writeCommon(offset & 0xfff, value);
    }
}

uint32_t Xdma::readIrqBlock(uint32_t offset) const {
    switch (offset) {
        case 0x04:
            return registers_.userEnable;
        case 0x10:
            return registers_.channelEnable;
        case 0x40:
            return userLines_ & registers_.userEnable;
        case 0x44:
            return channelLines() & registers_.channelEnable;
        case 0x48:
            return userLines_;
        case 0x4c:
            return channelLines();
        default:
            return 0;
    }
}

void Xdma::writeIrqBlock(uint32_t offset, uint32_t value) {
    writeTriple(registers_.userEnable, 0x04, offset, value);
    writeTriple(registers_.channelEnable, 0x10, offset, value);
    if (offset >= 0x80 && offset < 0x90)
        registers_.userVectors[(offset - 0x80) / 4] = value;
    if (offset >= 0xa0 && offset < 0xa8)
        registers_.channelVectors[(offset - 0xa0) / 4] = value;
}

void Xdma::writeCommon(uint32_t offset, uint32_t value) {
    writeTriple(registers_.fetchHalt, 0x10, offset, value);
    writeTriple(registers_.creditMode, 0x20, offset, value);
    for (size_t i = 0; i < engines_.size(); ++i) {
        const size_t bit = i == 0 ? 0 : 16 + i - 1;
        engines_[i].setFetchHalted(registers_.fetchHalt >> bit & 1);
        engines_[i].setCreditMode(registers_.creditMode >> bit & 1);
    }
}

uint32_t Xdma::channelLines() const {
    uint32_t lines = 0;
    for (size_t i = 0; i < engines_.size(); ++i)
        lines |= uint32_t{engines_[i].requestsInterrupt()} << i;
    return lines;
}

void Xdma::advance() {
    for (XdmaEngine& engine : engines_)
        engine.advance();
}

void Xdma::updateInterrupts() {
    const auto signal = [&](uint32_t requests, uint32_t& before, std::span<const uint32_t> vectors) {
        const uint32_t risen = requests & ~std::exchange(before, requests);
        for (size_t i = 0; i < vectors.size() * 4; ++i)
            if (risen >> i & 1)
                bus_.interrupt(vectors[i / 4] >> (i % 4 * 8) & 31);
    };
    signal(channelLines() & registers_.channelEnable, registers_.channelRequests, registers_.channelVectors);
    signal(userLines_ & registers_.userEnable, registers_.userRequests, registers_.userVectors);
}

bool Xdma::busy() const {
    return std::ranges::any_of(engines_, &XdmaEngine::busy);
}

}  // namespace framelane::card
