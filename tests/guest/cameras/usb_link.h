// SPDX-License-Identifier: MIT
// Plugs a modelled USB device into the kernel, through the virtual host controller vhci-hcd.
#pragma once

#include <framelane/fd.h>
#include <linux/usb/ch9.h>

#include <chrono>
#include <deque>
#include <optional>
#include <string>
#include <thread>

namespace framelane::test {

/// A high-speed device with one bulk endpoint, which sends to the host. The link's thread makes all calls.
class UsbDevice {
public:
    using Time = std::chrono::steady_clock::time_point;

    virtual ~UsbDevice() = default;

    /// Returns the answer to a control transfer, or nothing to stall it. `data` is what the host sent.
    virtual std::optional<std::string> control(const usb_ctrlrequest& request, const std::string& data) = 0;
    /// When the bulk endpoint next has data. Unset while it is stopped.
    virtual std::optional<Time> due() const = 0;
    /// Returns at most `size` bytes for one bulk transfer, once they are due.
    virtual std::string bulk(size_t size) = 0;
};

/// The device is plugged in for as long as this lives.
class UsbLink {
public:
    explicit UsbLink(UsbDevice& device);
    ~UsbLink();

private:
    struct Header;
    struct BulkRequest {
        uint32_t number;
        size_t size;
    };

    void serve();
    /// Returns false if the link has closed.
    bool answerCommand();
    void reply(uint32_t command, uint32_t number, int status, size_t length = 0,
               const std::string& data = {});

    UsbDevice& device_;
    Fd socket_;
    std::deque<BulkRequest> pending_;
    std::jthread thread_;
};

}  // namespace framelane::test
