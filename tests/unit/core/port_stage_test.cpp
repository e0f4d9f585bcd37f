// SPDX-License-Identifier: MIT
// Stages that drive their own ports: many frames for one, a flush at the end, timers and fds.
#include <deque>

#include "base/system.h"
#include "tests/unit/core/fixtures.h"

namespace framelane::test {
namespace {

using graph::Ports;
using graph::Wake;

StageSpec portStage(const graph::Contract& contract, const std::function<Wake(Ports&)>& activate,
                    int inputs = 1) {
    struct Custom : graph::PortStage {
        graph::Contract contract;
        std::function<Wake(Ports&)> call;

        graph::Contract negotiate(const VideoFormat&) const override { return contract; }
        Wake activate(Ports& ports) override { return call(ports); }
    };
    return graph::customStage({.name = "ports",
                               .make =
                                   [=](const Properties&) {
                                       auto stage = std::make_unique<Custom>();
                                       stage->contract = contract;
                                       stage->call = activate;
                                       return stage;
                                   },
                               .inputs = {inputs, inputs}});
}

void sendValue(Ports& ports, int value) {
    Frame frame = ports.acquire();
    fill(frame, uint8_t(value));
    ports.push(std::move(frame));
}

const graph::Contract kProducesSmall{.flow = graph::Flow::Produce, .output = kSmall};

TEST(PortStage, GivesMoreFramesAtOnceThanItsPoolHas) {
    std::vector<int> values;
    Pipeline(counting(3))
        .then(portStage(kProducesSmall,
                        [](Ports& ports) {
                            while (const Frame frame = ports.take(0))
                                for (int part = 0; part < 50; ++part)
                                    sendValue(ports, 50 * valueOf(frame) + part);
                            return ports.ended(0) ? Wake::never() : Wake::onInput();
                        }))
        .then(record(values))
        .run();
    EXPECT_EQ(values, upTo(150));
}

TEST(PortStage, AnEncoderDelaysFramesOfAnyLengthAndFlushesAtTheEnd) {
    constexpr VideoFormat kCoded{.pixels = PixelFormat::H264, .width = 48, .height = 6};
    std::deque<Frame> delayed;
    const auto encode = [&](Ports& ports) {
        Frame packet = ports.acquire();
        Layout layout = packet.layout();
        layout.planes[0].length = size_t(valueOf(delayed.front())) + 1;
        packet.reinterpret(kCoded, layout);
        delayed.pop_front();
        ports.push(std::move(packet));
    };
    std::vector<int> lengths;
    Pipeline(counting(20))
        .then(portStage({.flow = graph::Flow::Produce,
                         .output = kCoded,
                         .inputRequirements = {.frames = 8},
                         .outputBytes = 100},
                        [&](Ports& ports) {
                            while (Frame frame = ports.take(0)) {
                                delayed.push_back(std::move(frame));
                                if (delayed.size() > 8)
                                    encode(ports);
                            }
                            if (!ports.ended(0))
                                return Wake::onInput();
                            while (!delayed.empty())
                                encode(ports);
                            return Wake::never();
                        }))
        .then([&](const Frame& frame) { lengths.push_back(int(frame.read().plane(0).rowBytes)); })
        .run();
    EXPECT_EQ(lengths, upTo(20, 1));
}

TEST(PortStage, IsActivatedByItsTimerAndByItsFd) {
    const PollFlag flag;
    Input silent;
    Output output;
    std::optional<int64_t> dueNs;
    bool timerFired = false;
    Pipeline pipeline(silent.stage());
    pipeline.then(portStage(kProducesSmall, [&](Ports& ports) {
        if (!dueNs && ports.take(0))
            dueNs = monotonicNs() + 5 * kMillisecond;
        if (!dueNs)
            return Wake::onInput();
        if (monotonicNs() < *dueNs)
            return Wake::at(*dueNs);
        sendValue(ports, timerFired ? 2 : 1);
        return std::exchange(timerFired, true) ? Wake::never() : Wake::whenReadable(flag.fd());
    }));
    pipeline.then(output.stage()).start();
    silent.push(filledFrame(0));
    EXPECT_EQ(valueOf(output.pull()), 1);
    flag.raise();
    EXPECT_EQ(valueOf(output.pull()), 2);
    pipeline.wait();
}

TEST(PortStage, TakesItsInputsInAnyOrder) {
    std::vector<int> values;
    Pipeline pipeline(counting(10));
    pipeline.then(portStage(
        {.output = kSmall},
        [](Ports& ports) {
            const int input = ports.ended(1) ? 0 : 1;
            if (Frame frame = ports.take(input)) {
                ports.push(std::move(frame));
                return Wake::now();
            }
            return ports.ended(0) ? Wake::never() : ports.ended(input) ? Wake::now() : Wake::onInput();
        },
        2));
    pipeline.then(record(values)).add(counting(5)).join("ports").run();
    EXPECT_EQ(values, (std::vector{0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9}));
}

}  // namespace
}  // namespace framelane::test
