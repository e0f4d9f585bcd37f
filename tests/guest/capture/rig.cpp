// SPDX-License-Identifier: MIT
// The devices are made anew by binding vivid again, which is far quicker than reloading it.
#include "rig.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace framelane::test {
namespace {

constexpr std::chrono::minutes kPatience(2);

void tellVividDriver(const std::string& file) {
    std::ofstream stream("/sys/bus/platform/drivers/vivid/" + file);
    ASSERT_TRUE(stream << "vivid.0" << std::flush) << "cannot " << file << " vivid";
}

}  // namespace

void Vivid::SetUp() {
    ASSERT_NE(getenv("FRAMELANE_GUEST"), nullptr) << "these tests unplug devices: run them by scripts/guest";
    if (std::filesystem::exists(kSinglePlanar))
        unplug();
    plugIn();
    ASSERT_TRUE(std::filesystem::exists(kSinglePlanar)) << "an earlier test left its device open";
}

void Vivid::unplug() {
    tellVividDriver("unbind");
}

void Vivid::plugIn() {
    tellVividDriver("bind");
}

std::string Vivid::v4l2Ctl(const std::string& arguments, const std::string& device) {
    const Outcome outcome = shell("v4l2-ctl -d " + device + " " + arguments);
    EXPECT_EQ(outcome.status, 0) << arguments << "\n" << outcome.err;
    return outcome.out;
}

Bytes Vivid::witness(const std::string& fourcc, const std::string& device) {
    // v4l2-ctl can set a rate only on a single-planar device.
    const std::string rate = device == kMultiPlanar ? "" : " -p 60";
    v4l2Ctl(
        "-c osd_text_mode=2,test_pattern=4,show_border=1,alpha_component=200 "
        "-v width=320,height=180,pixelformat=" +
            fourcc + rate + " --stream-mmap --stream-count=1 --stream-to=/tmp/witness",
        device);
    return readFile("/tmp/witness");
}

Watched::Watched(Pipeline pipeline, Copies copies) : pipeline_(std::move(pipeline)) {
    watchdog_ = std::jthread([this](const std::stop_token& done) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any().wait_for(lock, done, kPatience, [] { return false; });
        overdue_.request_stop();
    });
    pipeline_.then(output_.stage());
    pipeline_.start({.copies = copies, .onEvent = [this](const Event& event) {
                         // A busy host makes any pause long enough for this warning.
                         if (event.message.starts_with("no frames for"))
                             return;
                         const std::lock_guard lock(mutex_);
                         events_.push_back(event);
                         changed_.notify_all();
                     }});
}

Watched::~Watched() {
    if (!testing::Test::HasFailure())
        return;
    const std::lock_guard lock(mutex_);
    for (const Event& event : events_)
        fmt::print("An event of {}: {}\n", event.stage, event.message);
}

Frame Watched::pull() {
    Frame frame = output_.pull(overdue_.get_token());
    if (overdue_.stop_requested())
        throw std::runtime_error("the frame never came");
    if (frame)
        return frame;
    pipeline_.wait();
    throw std::runtime_error("the stream ended");
}

Frame Watched::pullWidth(int width) {
    for (;;)
        if (Frame frame = pull(); frame.format().width == width)
            return frame;
}

std::string Watched::await(EventKind kind) {
    std::unique_lock lock(mutex_);
    const auto find = [&] { return std::ranges::find(events_, kind, &Event::kind); };
    if (!changed_.wait_for(lock, kPatience, [&] { return find() != events_.end(); }))
        throw std::runtime_error("the event never came");
    return find()->message;
}

int Watched::count(EventKind kind) {
    const std::lock_guard lock(mutex_);
    return int(std::ranges::count(events_, kind, &Event::kind));
}

Report Watched::finish() {
    pipeline_.stop();
    while (output_.pull()) {
    }
    return pipeline_.wait();
}

Bytes packedPixels(const Frame& frame) {
    Bytes bytes;
    const ReadView view = frame.read();
    for (int i = 0; i < view.planeCount(); ++i) {
        for (int y = 0; y < view.plane(i).rows; ++y) {
            const std::span<const uint8_t> row = view.plane(i).row(y);
            bytes.append(reinterpret_cast<const char*>(row.data()), row.size());
        }
    }
    return bytes;
}

Error errorOf(const std::function<void()>& action) {
    try {
        action();
    } catch (const Error& error) {
        return error;
    }
    throw std::runtime_error("no error was thrown");
}

Error errorOfRun(const std::string& description, Copies copies) {
    return errorOf(
        [&] { Pipeline::parse(description).run({.copies = copies, .onEvent = [](const Event&) {}}); });
}

AsNobody::AsNobody() {
    EXPECT_EQ(seteuid(65534), 0);
}

AsNobody::~AsNobody() {
    EXPECT_EQ(seteuid(0), 0);
}

}  // namespace framelane::test
