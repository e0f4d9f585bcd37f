// SPDX-License-Identifier: MIT
// In the guest: frames from the card model, through the daemon and on through GPU stages in other processes.
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>
#include <cstring>
#include <map>
#include <set>
#include <thread>

#include "tests/card/pattern.h"
#include "tests/daemon/daemon.h"

namespace framelane::test {
namespace {

constexpr size_t kFrameBytes = size_t{160} * 90 * 2;
/// More than the card has buffers, so that each is used again.
constexpr uint32_t kChainFrames = 36;
const std::string kSlowPublish = " deadline=600s timeout=600s";

// They work on the words of UYVY, and do not commute, so a wrong order shows.
constexpr const char* kTriple = R"(void process(fl_job job, int x, int y) {
    if (x % 2 == 0)
        fl_store32(job, 0, x / 2, y, fl_load32(job, 0, x / 2, y) * 3u + 1u);
})";
constexpr const char* kFlip = R"(void process(fl_job job, int x, int y) {
    if (x % 2 == 0)
        fl_store32(job, 0, x / 2, y, fl_load32(job, 0, x / 2, y) ^ 0x5a0ff0a5u);
})";
constexpr const char* kAddPast = R"(void process(fl_job job, int x, int y) {
    if (x % 2 == 0)
        fl_store32(job, 0, x / 2, y, fl_load32(job, 0, x / 2, y) + fl_past32(job, 2, 0, x / 2, y));
})";

using Words = std::vector<uint32_t>;
using Inodes = std::set<ino_t>;

Words toWords(const void* bytes) {
    Words words(kFrameBytes / 4);
    std::memcpy(words.data(), bytes, kFrameBytes);
    return words;
}

Words tripledCardFrame(uint32_t number) {
    Words words = toWords(card::patternFrame(number, kFrameBytes).data());
    for (uint32_t& word : words)
        word = word * 3 + 1;
    return words;
}

/// An emulated CPU can take minutes over a kernel, and needs its time for that and not for polling.
bool patiently(const std::function<bool()>& condition) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(10);
    while (!condition()) {
        if (std::chrono::steady_clock::now() > deadline)
            return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
    return true;
}

/// The dma-bufs that a process has open, as the kernel lists them.
Inodes dmaBufsOf(pid_t pid) {
    Inodes inodes;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/fd")) {
        std::error_code gone;
        struct stat status {};
        if (std::filesystem::read_symlink(entry, gone).string().starts_with("/dmabuf") &&
            stat(entry.path().c_str(), &status) == 0)
            inodes.insert(status.st_ino);
    }
    return inodes;
}

class Chain : public testing::Test {
protected:
    void SetUp() override {
        // The driver would take the pauses between stepped frames for a fault.
        writeFile("/sys/module/framelane/parameters/timeout_ms", "0");
        ASSERT_EQ(shell("card 0 signal width=160 height=90 live=0").status, 0);
        writeFile(daemon_.folder() / "triple.cl", kTriple);
        writeFile(daemon_.folder() / "flip.comp", kFlip);
        writeFile(daemon_.folder() / "past.comp", kAddPast);
    }

    void TearDown() override {
        if (!HasFailure())
            return;
        std::string logs = daemon_.log();
        for (const auto& [name, child] : children_)
            logs += name + ": " + child.err();
        ADD_FAILURE() << logs << shell(daemon_.beside("framelane streams")).out;
    }

    void startDaemon(const std::string& publish) {
        daemon_.startReady(
            "timeout = 300\n[streams.cam]\ncopies = 'forbid'\n"
            "pipeline = 'v4l2 device=/dev/video0 format=uyvy ! publish " +
            publish + kSlowPublish + "'");
    }

    /// Returns once the camera's stream has admitted it. A relay admits nobody before its first frame, which
    /// its `wait` holds back.
    pid_t subscribe(const std::string& name, const std::string& stream, const std::string& rest) {
        const std::string command = "exec framelane run --copies forbid --report " + name +
                                    ".json subscribe stream=" + stream + " " + rest;
        const pid_t pid = children_.try_emplace(name, daemon_.beside(command)).first->second.pid();
        EXPECT_TRUE(stream != "cam" || patiently([&] {
                        return std::ranges::count(daemon_.status(stream).subscribers, pid,
                                                  &SubscriberStatus::pid) > 0 ||
                               processState(pid) == 'Z';
                    }));
        EXPECT_NE(processState(pid), 'Z') << name;
        return pid;
    }

    /// It writes NAME.raw, and a line to its stdout for each frame.
    pid_t read(const std::string& name, const std::string& stream) {
        readers_.push_back(name);
        return subscribe(
            name, stream,
            "policy=queue hold=4 dma-buf=true ! tee name=t ! write path=" + name + ".raw t. ! checksum");
    }

    /// One at a time, so that nothing depends on how fast the guest is.
    void sendFrames() {
        ASSERT_TRUE(patiently([] { return occurrences(shell("card 0 stats").out, "running=1") > 0; }));
        for (uint32_t sent = 1; sent <= kChainFrames; ++sent) {
            ASSERT_EQ(shell("card 0 send").status, 0);
            for (const std::string& reader : readers_)
                ASSERT_TRUE(patiently([&] {
                    return occurrences(children_.at(reader).out(), "\n") == int(sent);
                })) << reader
                    << " lacks frame " << sent;
        }
    }

    void finish() {
        const StreamStatus captured = daemon_.status("cam");
        EXPECT_EQ(captured.memory, "dma-buf");
        EXPECT_EQ(captured.frames, kChainFrames);
        EXPECT_EQ(captured.copiedBytes, 0U);
        for (auto& [name, child] : children_) {
            child.signal(SIGTERM);
            EXPECT_EQ(child.wait().status, 0) << name;
            EXPECT_EQ(report(name, "[.frames, .copied_bytes, .dropped]"),
                      "[" + std::to_string(kChainFrames) + ",0,0]\n")
                << name;
        }
        EXPECT_EQ(daemon_.stop(SIGTERM).status, 0);
    }

    std::string report(const std::string& name, const std::string& filter) const {
        return shell(daemon_.beside("jq -cr '" + filter + "' " + name + ".json")).out;
    }

    void expectFrames(const std::string& reader, const std::function<Words(uint32_t)>& expected) const {
        const std::string bytes = readFile(daemon_.folder() / (reader + ".raw"));
        ASSERT_EQ(bytes.size(), kFrameBytes * kChainFrames) << reader;
        for (uint32_t number = 0; number < kChainFrames; ++number)
            ASSERT_TRUE(toWords(&bytes[number * kFrameBytes]) == expected(number))
                << reader << ", frame " << number;
    }

    /// A reader makes no buffer, so those that it has are the stream's.
    static void expectShared(pid_t reader, std::initializer_list<pid_t> others) {
        const Inodes inodes = dmaBufsOf(reader);
        EXPECT_FALSE(inodes.empty());
        for (const pid_t other : others)
            EXPECT_THAT(dmaBufsOf(other), testing::IsSupersetOf(inodes)) << "process " << other;
    }

    Daemon daemon_;
    std::map<std::string, Child> children_;
    std::vector<std::string> readers_;
};

TEST_F(Chain, TwoGpuEditorsChangeTheCardsOwnBuffersInTurnForTwoReaders) {
    startDaemon("editors=1,2");
    // Against the order of their positions.
    const pid_t vulkan = subscribe("vulkan", "cam", "edit=2 ! vulkan file=flip.comp in-place=true");
    const pid_t opencl = subscribe("opencl", "cam", "edit=1 ! opencl file=triple.cl in-place=true");
    const pid_t first = read("first", "cam");
    const pid_t second = read("second", "cam");
    ASSERT_FALSE(HasFailure());
    ASSERT_NO_FATAL_FAILURE(sendFrames());

    expectShared(first, {daemon_.worker("cam"), opencl, vulkan, second});
    EXPECT_EQ(dmaBufsOf(first), dmaBufsOf(second));
    finish();
    EXPECT_EQ(report("opencl", ".links[0].route"), "opencl-dma-buf\n");
    EXPECT_EQ(report("vulkan", ".links[0].route"), "vulkan-dma-buf\n");
    for (const std::string& reader : readers_)
        expectFrames(reader, [](uint32_t number) {
            Words words = tripledCardFrame(number);
            for (uint32_t& word : words)
                word ^= 0x5a0ff0a5;
            return words;
        });
}

TEST_F(Chain, ThreeProcessesRepublishInTurnAndOneHasHistory) {
    startDaemon("");
    const std::string queue = "policy=queue hold=6 ";
    const pid_t triple = subscribe(
        "triple", "cam", queue + "! opencl file=triple.cl ! publish stream=a wait=2" + kSlowPublish);
    const pid_t past = subscribe(
        "past", "a", queue + "! vulkan file=past.comp history=2 ! publish stream=b wait=1" + kSlowPublish);
    const pid_t relay = subscribe(
        "relay", "b", "policy=queue hold=12 dma-buf=true ! queue ! publish stream=c wait=1" + kSlowPublish);
    const pid_t ofCam = read("of-cam", "cam");
    const pid_t ofA = read("of-a", "a");
    const pid_t ofC = read("of-c", "c");
    ASSERT_FALSE(HasFailure());
    ASSERT_NO_FATAL_FAILURE(sendFrames());

    expectShared(ofCam, {daemon_.worker("cam"), triple});
    expectShared(ofA, {triple, past});
    expectShared(ofC, {past, relay});
    finish();
    EXPECT_EQ(report("triple", ".links[0].route"), "opencl-dma-buf\n");
    EXPECT_EQ(report("past", ".links[0].route"), "vulkan-dma-buf\n");
    expectFrames("of-cam",
                 [](uint32_t number) { return toWords(card::patternFrame(number, kFrameBytes).data()); });
    expectFrames("of-a", tripledCardFrame);
    expectFrames("of-c", [](uint32_t number) {
        Words words = tripledCardFrame(number);
        const Words older = tripledCardFrame(std::max(number, 2U) - 2);
        for (size_t index = 0; index < words.size(); ++index)
            words[index] += older[index];
        return words;
    });
}

}  // namespace
}  // namespace framelane::test
