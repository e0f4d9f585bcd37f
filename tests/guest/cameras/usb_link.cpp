// SPDX-License-Identifier: MIT
// The device's end of USB/IP, as Linux's Documentation/usb/usbip_protocol.rst defines it, over a socket pair.
#include "usb_link.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace framelane::test {
namespace {

constexpr uint32_t kUnlinkCommand = 2;
constexpr uint32_t kSubmitReply = 3;
constexpr uint32_t kUnlinkReply = 4;
const std::string kHostController = "/sys/devices/platform/vhci_hcd.0/";

int freeHighSpeedPort() {
    constexpr std::string_view kUnused = "004";
    std::ifstream table(kHostController + "status");
    for (std::string line; std::getline(table, line);) {
        std::string hub;
        std::string port;
        std::string state;
        std::istringstream(line) >> hub >> port >> state;
        if (hub == "hs" && state == kUnused)
            return std::stoi(port);
    }
    throw std::runtime_error("vhci-hcd is not loaded, or has no free port");
}

}  // namespace

/// The numbers are big-endian.
struct UsbLink::Header {
    uint32_t command;
    uint32_t number;
    uint32_t device;
    uint32_t toHost;
    uint32_t endpoint;
    /// A submission's flags, the number of the request to unlink, or a reply's status.
    uint32_t argument;
    uint32_t length;
    uint32_t isochronous[3];
    usb_ctrlrequest setup;
};

UsbLink::UsbLink(UsbDevice& device) : device_(device) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        throw std::runtime_error("cannot make a socket pair");
    socket_.reset(ends[0]);
    const Fd kernelsEnd(ends[1]);
    std::ofstream attach(kHostController + "attach");
    if (!(attach << freeHighSpeedPort() << ' ' << kernelsEnd.get() << " 1 " << USB_SPEED_HIGH << std::flush))
        throw std::runtime_error("cannot attach a device to vhci-hcd");
    thread_ = std::jthread([this] { serve(); });
}

UsbLink::~UsbLink() {
    shutdown(socket_.get(), SHUT_RDWR);
}

void UsbLink::serve() {
    for (;;) {
        const std::optional<UsbDevice::Time> due = pending_.empty() ? std::nullopt : device_.due();
        int64_t waitMs = -1;
        if (due)
            waitMs = std::max<int64_t>(
                0, std::chrono::ceil<std::chrono::milliseconds>(*due - std::chrono::steady_clock::now())
                       .count());
        pollfd commands{socket_.get(), POLLIN, 0};
        const int ready = poll(&commands, 1, int(waitMs));
        if (ready > 0 && !answerCommand())
            return;
        if (ready == 0) {
            const std::string data = device_.bulk(pending_.front().size);
            reply(kSubmitReply, pending_.front().number, 0, data.size(), data);
            pending_.pop_front();
        }
    }
}

bool UsbLink::answerCommand() {
    const auto receive = [&](void* bytes, size_t size) {
        return size == 0 || recv(socket_.get(), bytes, size, MSG_WAITALL) == ssize_t(size);
    };
    Header header{};
    if (!receive(&header, sizeof header))
        return false;
    const size_t length = ntohl(header.length);
    if (ntohl(header.command) == kUnlinkCommand) {
        const size_t erased = std::erase_if(
            pending_, [&](const BulkRequest& request) { return request.number == header.argument; });
        reply(kUnlinkReply, header.number, erased > 0 ? -ECONNRESET : 0);
        return true;
    }
    if (header.endpoint != 0) {
        pending_.push_back({header.number, length});
        return true;
    }

    std::string sent(header.toHost ? 0 : length, '\0');
    if (!receive(sent.data(), sent.size()))
        return false;
    const std::optional<std::string> answer = device_.control(header.setup, sent);
    if (!answer)
        reply(kSubmitReply, header.number, -EPIPE);
    else if (header.toHost)
        reply(kSubmitReply, header.number, 0, std::min(answer->size(), length), answer->substr(0, length));
    else
        reply(kSubmitReply, header.number, 0, length);
    return true;
}

void UsbLink::reply(uint32_t command, uint32_t number, int status, size_t length, const std::string& data) {
    static_assert(sizeof(Header) == 48);
    const Header header{
        .command = htonl(command), .number = number, .argument = htonl(status), .length = htonl(length)};
    const std::string message = std::string(reinterpret_cast<const char*>(&header), sizeof header) + data;
    send(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL);
}

}  // namespace framelane::test
