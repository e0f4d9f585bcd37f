// SPDX-License-Identifier: MIT
// The test bench: the model's controls, the driver's files in sysfs and debugfs, and the fixture.
#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <map>

#include "video.h"

namespace framelane::card {

/// The order in which run-guest plugs the cards in. The contiguous card has one input, the quad card is a
/// reference card with four, and the rest have two.
enum class Board { Reference, Plain, Contiguous, FrameStore, Quad };
enum class Kind { Capture, Audio, Playout };

using Numbers = std::map<std::string, uint64_t>;

/// How long a test holds back an interrupt, and how well a timestamp must agree with the card even so. The
/// second is half of the longest that a busy host may take over a register read.
constexpr std::chrono::milliseconds kLateness{300};
constexpr std::chrono::milliseconds kClockError{100};

std::string readFile(const std::string& path);
/// Returns 0 or errno.
int tryWriteFile(const std::string& path, const std::string& text);
void writeFile(const std::string& path, const std::string& text);
/// Throws if it has not come true after a minute.
void await(const std::string& what, const std::function<bool()>& condition);
/// Whether the kernel can pin the memory, as host-pointer imports, O_DIRECT and RDMA need.
bool canPin(std::span<uint8_t> bytes);

/// One channel of one card.
struct Channel {
    Board board;
    unsigned index = 0;
    Kind kind = Kind::Capture;

    std::string address() const;
    std::string sysfs() const { return "/sys/bus/pci/devices/" + address(); }
    std::string node() const;
    std::string ancillaryNode() const;

    /// Gives the model a command, and returns its answer.
    std::string tell(const std::string& command) const;
    Numbers model() const;
    Numbers counters() const;
    std::string state() const;

    /// Sends a frame once the model has sent the last, and the driver is out of its interrupt handler.
    void send(const std::string& options = "") const;
    /// Sets the signal, and opens the node in the same format.
    Video open(uint32_t fourcc = V4L2_PIX_FMT_UYVY, uint32_t width = 128, uint32_t height = 96,
               uint32_t stride = 0) const;
    void bind() const;
    void unbind() const;
    /// Has the card's root port report an uncorrectable PCIe error of the card.
    void injectError(bool fatal) const;
};

/// Whether `bytes` holds the pattern's frame `number`, with `rows` rows of `rowBytes` that lie `stride`
/// apart.
testing::AssertionResult holdsFrame(std::span<const uint8_t> bytes, uint32_t number, size_t rowBytes,
                                    size_t rows, size_t stride);
/// Whether the buffer is not flagged, and holds the unpadded frame `number`.
testing::AssertionResult isFrame(const Video& video, const v4l2_buffer& buffer, uint32_t number);
/// Sends that many frames one at a time, and checks and requeues each. The first must be `first`.
testing::AssertionResult captures(const Channel& channel, const Video& video, uint32_t first, uint32_t count);

/// Sends frames until a good one comes, and checks that it is new and whole.
void expectRecovery(const Channel& channel, const Video& video);
inline bool isFlagged(const v4l2_buffer& buffer) {
    return buffer.flags & V4L2_BUF_FLAG_ERROR;
}
std::chrono::microseconds timestampOf(const v4l2_buffer& buffer);
std::chrono::microseconds monotonicNow();
std::string kernelLog();

/// Starts each test with still inputs and no timeout, and ends it by looking for faults and leaks.
class CardTest : public testing::Test {
protected:
    void SetUp() override;
    void TearDown() override;
    static void setTimeoutMs(unsigned value);

private:
    std::map<Board, uint64_t> faults_;
    std::string taints_;
};

class BoardTest : public CardTest, public testing::WithParamInterface<Board> {
protected:
    const Channel channel_{GetParam()};
};

class EveryBoard : public BoardTest {};
class XdmaBoard : public BoardTest {};
/// XDMA in stream mode.
class StreamBoard : public BoardTest {};
/// Those that write a frame to memory as it arrives.
class DirectBoard : public BoardTest {};
/// Those with the reference video block.
class VideoBlock : public BoardTest {};

}  // namespace framelane::card
