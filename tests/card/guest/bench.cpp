// SPDX-License-Identifier: MIT
#include "bench.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/pci_regs.h>
#include <poll.h>
#include <sys/klog.h>
#include <sys/uio.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <sstream>
#include <thread>

#include "../pattern.h"

namespace framelane::card {
namespace {

constexpr Channel kChannels[] = {
    {Board::Reference, 0},  {Board::Reference, 1},  {Board::Plain, 0},      {Board::Plain, 1},
    {Board::Contiguous, 0}, {Board::FrameStore, 0}, {Board::FrameStore, 1},
};

Fd openControlPort() {
    for (const auto& port : std::filesystem::directory_iterator("/sys/class/virtio-ports"))
        if (exists(port.path() / "name") && readFile(port.path() / "name") == "card-control\n")
            return openFile("/dev" / port.path().filename(), O_RDWR);
    throw std::runtime_error("these tests run only in the guest of tests/card/run-guest");
}

Numbers parseNumbers(std::string text) {
    std::ranges::replace(text, '=', ' ');
    std::istringstream words(text);
    Numbers numbers;
    for (std::string name; words >> name;)
        words >> numbers[name];
    return numbers;
}

std::string debugfs(const Channel& channel) {
    return "/sys/kernel/debug/framelane/" + channel.address();
}

std::string findNode(const Channel& channel, const std::string& ending) {
    for (const auto& entry : std::filesystem::directory_iterator(channel.sysfs() + "/video4linux"))
        if (readFile(entry.path() / "name").ends_with(fmt::format(" {}{}\n", channel.index, ending)))
            return "/dev" / entry.path().filename();
    throw std::runtime_error(channel.address() + " lacks a node");
}

// A plain card's stream outlives each test, and the last may have left it in mid-packet.
void flushPlainInput(const Channel& channel) {
    Video video = channel.open();
    video.allocate(4);
    video.start();
    channel.send();
    channel.send();
    while (video.dequeue().flags & V4L2_BUF_FLAG_ERROR)
        channel.send();
    await("the input to empty", [&] { return channel.model()["unsent"] == 0; });
}

std::string boardName(const testing::TestParamInfo<Board>& info) {
    constexpr const char* kNames[] = {"Reference", "Plain", "Contiguous", "FrameStore"};
    return kNames[int(info.param)];
}

}  // namespace

std::string readFile(const std::string& path) {
    const Fd file = openFile(path, O_RDONLY);
    std::string text;
    char bytes[4096];
    for (ssize_t count = 0; (count = read(file.get(), bytes, sizeof bytes)) > 0;)
        text.append(bytes, count);
    return text;
}

int tryWriteFile(const std::string& path, const std::string& text) {
    return write(openFile(path, O_WRONLY).get(), text.data(), text.size()) < 0 ? errno : 0;
}

void writeFile(const std::string& path, const std::string& text) {
    errno = tryWriteFile(path, text);
    if (errno)
        throwErrno("cannot write " + text + " to " + path);
}

void await(const std::string& what, const std::function<bool()>& condition) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    while (!condition()) {
        if (std::chrono::steady_clock::now() > deadline)
            throw std::runtime_error("gave up waiting for " + what);
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}

bool canPin(std::span<uint8_t> bytes) {
    std::vector<uint8_t> copy(bytes.size());
    const iovec local{copy.data(), copy.size()};
    const iovec pinned{bytes.data(), bytes.size()};
    const ssize_t count = process_vm_readv(getpid(), &local, 1, &pinned, 1, 0);
    if (count < 0 && errno != EFAULT)
        throwErrno("process_vm_readv");
    return count == ssize_t(bytes.size()) && std::ranges::equal(copy, bytes);
}

std::string Channel::address() const {
    return fmt::format("0000:{:02}:00.0", int(board) + 1);
}

std::string Channel::node() const {
    return findNode(*this, kind == Kind::Playout ? " out" : "");
}

std::string Channel::ancillaryNode() const {
    return findNode(*this, " ANC");
}

std::string Channel::tell(const std::string& command) const {
    static const Fd port = openControlPort();
    const std::string names[] = {std::to_string(index), "audio", "out"};
    const std::string line = fmt::format("{}.{} {}\n", int(board), names[int(kind)], command);
    if (write(port.get(), line.data(), line.size()) != ssize_t(line.size()))
        throwErrno("writing to the model");

    std::string reply;
    while (!reply.ends_with('\n')) {
        char bytes[512];
        const ssize_t count = read(port.get(), bytes, sizeof bytes);
        if (count <= 0)
            throwErrno("reading from the model");
        reply.append(bytes, count);
    }
    if (!reply.starts_with("ok"))
        throw std::runtime_error(command + ": " + reply);
    return reply.substr(2);
}

Numbers Channel::model() const {
    return parseNumbers(tell("stats"));
}

Numbers Channel::counters() const {
    constexpr const char* kFiles[] = {"channel", "audio", "playout"};
    return parseNumbers(readFile(fmt::format("{}/{}{}", debugfs(*this), kFiles[int(kind)], index)));
}

std::string Channel::state() const {
    std::istringstream words(readFile(debugfs(*this) + "/card"));
    std::string word;
    while (words >> word && word != "state") {
    }
    words >> word;
    return word;
}

void Channel::send(const std::string& options) const {
    await("the last frame to be taken", [&] { return model()["unsent"] == 0; });
    counters();  // It takes the handler's lock.
    tell("send " + options);
}

Video Channel::open(uint32_t fourcc, uint32_t width, uint32_t height, uint32_t stride) const {
    tell(fmt::format("signal width={} height={} format={}", width, height,
                     std::string(reinterpret_cast<const char*>(&fourcc), 4)));
    Video video(node());
    video.setFormat(fourcc, width, height, stride);
    return video;
}

void Channel::bind() const {
    if (board == Board::Plain)
        writeFile(sysfs() + "/driver_override", "framelane");
    writeFile("/sys/bus/pci/drivers_probe", address());
}

void Channel::unbind() const {
    writeFile("/sys/bus/pci/drivers/framelane/unbind", address());
}

void Channel::injectError(bool fatal) const {
    // The layout is that of struct aer_error_inj, in Linux's aer_inject.c.
    const struct {
        uint8_t bus, device, function;
        uint32_t uncorrectable, correctable, headerLog[4], domain;
    } error{.bus = uint8_t(int(board) + 1),
            .uncorrectable = uint32_t(fatal ? PCI_ERR_UNC_MALF_TLP : PCI_ERR_UNC_COMP_ABORT)};
    writeFile("/dev/aer_inject", std::string(reinterpret_cast<const char*>(&error), sizeof error));
}

testing::AssertionResult holdsFrame(std::span<const uint8_t> bytes, uint32_t number, size_t rowBytes,
                                    size_t rows, size_t stride) {
    const std::vector<uint8_t> expected = patternFrame(number, rowBytes * rows);
    for (size_t row = 0; row < rows; ++row)
        if (std::memcmp(&bytes[row * stride], &expected[row * rowBytes], rowBytes) != 0)
            return testing::AssertionFailure() << "row " << row << " is not that of frame " << number;
    return testing::AssertionSuccess();
}

testing::AssertionResult isFrame(const Video& video, const v4l2_buffer& buffer, uint32_t number) {
    const v4l2_pix_format& format = video.format();
    const size_t rows = format.pixelformat == V4L2_PIX_FMT_NV12 ? format.height * 3 / 2 : format.height;
    if (buffer.flags & V4L2_BUF_FLAG_ERROR)
        return testing::AssertionFailure() << "frame " << buffer.sequence << " is flagged";
    if (buffer.sequence != number)
        return testing::AssertionFailure() << "got frame " << buffer.sequence << ", not " << number;
    if (buffer.bytesused != format.bytesperline * rows)
        return testing::AssertionFailure() << "bytesused is " << buffer.bytesused;
    return holdsFrame(video.bytes(buffer.index), number, format.bytesperline, rows, format.bytesperline);
}

testing::AssertionResult captures(const Channel& channel, const Video& video, uint32_t first,
                                  uint32_t count) {
    for (uint32_t number = first; number < first + count; ++number) {
        channel.send();
        const v4l2_buffer buffer = video.dequeue();
        if (auto result = isFrame(video, buffer, number); !result)
            return result;
        video.queue(buffer.index);
    }
    return testing::AssertionSuccess();
}

void expectRecovery(const Channel& channel, const Video& video) {
    const uint64_t first = channel.model()["frames"];
    v4l2_buffer buffer{};
    await("a good frame", [&] {
        channel.send();
        if (!(video.wait(POLLIN, 100) & POLLIN))
            return false;
        buffer = video.dequeue();
        if (isFlagged(buffer))
            video.queue(buffer.index);
        return !isFlagged(buffer);
    });

    uint32_t number = 0;
    memcpy(&number, video.bytes(buffer.index).data(), sizeof number);
    EXPECT_GE(number, first);
    EXPECT_TRUE(holdsFrame(video.bytes(buffer.index), number, 256, 96, 256));
}

std::chrono::microseconds timestampOf(const v4l2_buffer& buffer) {
    return std::chrono::seconds(buffer.timestamp.tv_sec) +
           std::chrono::microseconds(buffer.timestamp.tv_usec);
}

std::chrono::microseconds monotonicNow() {
    return floor<std::chrono::microseconds>(std::chrono::steady_clock::now().time_since_epoch());
}

std::string kernelLog() {
    constexpr int kReadAll = 3;
    std::string log(1 << 18, '\0');
    log.resize(std::max(klogctl(kReadAll, log.data(), int(log.size())), 0));
    return log;
}

void CardTest::setTimeoutMs(unsigned value) {
    writeFile("/sys/module/framelane/parameters/timeout_ms", std::to_string(value));
}

void CardTest::SetUp() {
    setTimeoutMs(0);
    taints_ = readFile("/proc/sys/kernel/tainted");
    for (const Channel& channel : kChannels) {
        channel.tell(
            "signal present=1 connector=sdi interlaced=0 live=0 fps=30 fifo-lines=0 transfer=sdr bt2020=0 "
            "full-range=0 timecode= ancillary=0 file=");
        faults_[channel.board] = channel.model()["faults"];
    }
    flushPlainInput({Board::Plain});
}

void CardTest::TearDown() {
    setTimeoutMs(0);
    for (const Channel& channel : kChannels) {
        channel.tell("fault stall=0 no-idle-interrupt=0 late-interrupts=0");
        Numbers model = channel.model();
        EXPECT_EQ(model["faults"], faults_[channel.board]) << channel.address();
        EXPECT_EQ(channel.counters()["buffers"], 0) << channel.address();
    }
    EXPECT_NE(readFile("/sys/kernel/debug/dma_buf/bufinfo").find("Total 0 objects"), std::string::npos);
    EXPECT_EQ(readFile("/proc/sys/kernel/tainted"), taints_) << "the kernel has warned";
}

INSTANTIATE_TEST_SUITE_P(, EveryBoard,
                         testing::Values(Board::Reference, Board::Plain, Board::Contiguous,
                                         Board::FrameStore),
                         boardName);
INSTANTIATE_TEST_SUITE_P(, XdmaBoard, testing::Values(Board::Reference, Board::Plain, Board::FrameStore),
                         boardName);
INSTANTIATE_TEST_SUITE_P(, StreamBoard, testing::Values(Board::Reference, Board::Plain), boardName);
INSTANTIATE_TEST_SUITE_P(, DirectBoard, testing::Values(Board::Reference, Board::Plain, Board::Contiguous),
                         boardName);
INSTANTIATE_TEST_SUITE_P(, VideoBlock, testing::Values(Board::Reference, Board::FrameStore), boardName);

}  // namespace framelane::card
