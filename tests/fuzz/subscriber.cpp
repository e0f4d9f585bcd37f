// SPDX-License-Identifier: MIT
// Fuzzes a subscriber with a hostile publisher. Every frame that it accepts must be safe to use.
#include "share/status.h"
#include "tests/fuzz/target.h"
#include "tests/unit/share/peer.h"

namespace framelane::fuzz {
namespace {

using namespace share;
using test::FakePublisher;

/// The mapping is far larger than a redzone, so the sanitizer would not see a row that lies beyond it.
void useFrame(Frame& frame) {
    const ReadView view = frame.read();
    for (int index = 0; index < view.planeCount(); ++index) {
        const Buffer& buffer = *frame.buffers()[frame.layout().planes[index].buffer];
        for (int y = 0; y < view.plane(index).rows; ++y) {
            const std::span<const uint8_t> row = view.plane(index).row(y);
            if (row.data() < buffer.mapping() || row.data() + row.size() > buffer.mapping() + buffer.size())
                std::abort();
            if (!row.empty())
                std::ignore = *static_cast<const volatile uint8_t*>(&row.back());
        }
    }
    frame.attachment("any");
    toString(frame.format());
    Session::pass(frame);
}

/// A good message, with some of its bytes spoilt.
template <Wire Message>
void sendMangled(FakePublisher& publisher, FuzzedDataProvider& input, const Message& message,
                 size_t usualFds = 0) {
    std::vector<uint8_t> bytes(bytesOf(message).begin(), bytesOf(message).end());
    for (int count = input.ConsumeIntegralInRange(0, 3); count > 0; --count)
        bytes[input.ConsumeIntegralInRange<size_t>(0, bytes.size() - 1)] = input.ConsumeIntegral<uint8_t>();
    const Fd shrinkable = test::shrinkableMemfd(FakePublisher::kBufferSize);
    const std::array choices{publisher.sealed.get(), publisher.mailboxFd.get(), shrinkable.get(),
                             STDERR_FILENO};
    const std::array fds{input.PickValueInArray(choices), input.PickValueInArray(choices)};
    const size_t count = input.ConsumeBool() ? input.ConsumeIntegralInRange<size_t>(0, 2) : usualFds;
    publisher.socket.send(std::span<const uint8_t>(bytes), std::span(fds).first(count));
    publisher.session->look(publisher.snapshot);
    // If the subscriber has mapped it, this is its SIGBUS.
    if (ftruncate(shrinkable.get(), 0) != 0)
        std::abort();
}

void misbehave(FakePublisher& publisher, FuzzedDataProvider& input, std::array<Frame, 4>& held) {
    const auto number = [&](size_t most) { return input.ConsumeIntegralInRange<size_t>(0, most); };
    Mailbox::Shared& shared = publisher.mailbox.shared();
    switch (number(11)) {
        case 0:
            publisher.offer(number(3));
            break;
        case 1:
            input.ConsumeData(reinterpret_cast<uint8_t*>(&shared.cells[number(2)]) + number(330), number(8));
            break;
        case 2:
            input.ConsumeData(reinterpret_cast<uint8_t*>(&shared) + number(64), number(8));
            break;
        case 3:
            if (Frame& frame = held[number(3)] = publisher.take())
                useFrame(frame);
            break;
        case 4:
            held[number(3)] = {};
            publisher.session->armForPolling();
            break;
        case 5:
            return sendMangled(publisher, input, FakePublisher::newBuffer(number(3)), 1);
        case 6:
            return sendMangled(publisher, input, Retire{.count = 1, .ids = {number(3)}});
        case 7:
            publisher.session->claim(int(number(5)), false);
            return sendMangled(publisher, input, Grant{.hold = uint32_t(number(5))});
        case 8:
            return sendMangled(publisher, input, FormatChanged{.format = publisher.offer(4).offer.format});
        case 9:
            return input.ConsumeBool()
                       ? sendMangled(publisher, input, End{})
                       : sendMangled(publisher, input,
                                     Notice{input.PickValueInArray({Kind::Deny, Kind::Evict})});
        case 10: {
            const std::vector<uint8_t> bytes = input.ConsumeBytes<uint8_t>(number(700));
            publisher.socket.send(std::span(bytes));
            break;
        }
        default: {
            std::vector<uint8_t> message =
                encodeStatus({.format = VideoFormat{PixelFormat::Nv12, 2, 2}, .subscribers = {{}}});
            input.ConsumeData(message.data() + number(message.size() - 8), number(8));
            message.resize(message.size() + 50 - number(100));
            try {
                StreamStatus status;
                decodeStatus(message, status);
            } catch (const Error&) {  // NOLINT(bugprone-empty-catch): refusing it is right.
            }
        }
    }
}

void fuzzSubscriber(std::string_view input) {
    FuzzedDataProvider choices = choicesFrom(input);
    FakePublisher publisher(choices.ConsumeBool());
    std::array<Frame, 4> held;
    while (choices.remaining_bytes() > 0)
        misbehave(publisher, choices, held);
}

const bool kSubscriberTarget = add({.name = "subscriber", .run = fuzzSubscriber, .briefRuns = 1500});

}  // namespace
}  // namespace framelane::fuzz
