// SPDX-License-Identifier: MIT
// Fuzzes a publisher with hostile clients. A healthy reader must lose nothing, and the pool must end whole.
#include <filesystem>

#include "share/server.h"
#include "share/subscription.h"
#include "tests/fuzz/target.h"

namespace framelane::fuzz {
namespace {

using namespace share;

struct HostileClient {
    /// Reads all that has come, and keeps the mailbox.
    void listen() {
        std::array<uint8_t, 65536> space;
        for (auto got = socket.receive(space, true); got.what == Socket::Received::What::Message;
             got = socket.receive(space, true))
            if (got.fds[0] && decodeFront<Kind>(got.bytes) == Kind::Grant)
                mailbox.emplace(got.fds[0].get());
    }

    Socket socket;
    std::optional<Mailbox> mailbox{};
};

class Arena {
public:
    explicit Arena(const std::string& directory)
        : directory_(directory), server_(kStream, {.hold = 24}, {.directory = directory}, host_, run_) {
        run_.live = true;
        connections_ = std::jthread([this] { server_.serveConnections(end_); });
        admissions_ = std::jthread([this] { server_.serveAdmissions(end_); });
        server_.expect(StreamConfig::of(pool_));
        require(healthy_.join({}), "a reader is admitted");
        // Or the first frame would wait for clients that never finish joining.
        server_.awaitAudience({});
    }

    ~Arena() {
        for (HostileClient& client : clients_)
            client = {};
        // The hang-ups are seen on other threads. libFuzzer's timeout is the verdict if they never are.
        while (healthy_.tryNext() || server_.status().subscribers.size() != 1 ||
               pool_.available() != pool_.size())
            std::this_thread::yield();
        end_.request();
    }

    void act(FuzzedDataProvider& input) {
        const auto number = [&](int most) { return input.ConsumeIntegralInRange(0, most); };
        HostileClient& client = clients_[number(int(clients_.size()) - 1)];
        const int action = number(10);
        if (action == 0)
            return publish();
        if (action == 1 || !client.socket)
            return connect(client, Role(number(4)), number(3), number(1) == 0, number(6));

        if (action == 2) {
            const std::vector<uint8_t> bytes = input.ConsumeBytes<uint8_t>(size_t(number(300)));
            const std::array fds{client.socket.fd(), STDERR_FILENO};
            client.socket.send(std::span(bytes), std::span(fds).last(size_t(number(1))));
        } else if (action == 3) {
            client.socket.send(Claim{.hold = uint32_t(number(130)), .dmaBuf = uint32_t(number(2))});
        } else if (action == 4) {
            client.socket.send(Release{.cell = uint16_t(number(130)),
                                       .passed = uint16_t(number(1)),
                                       .ticket = uint64_t(number(8)),
                                       .takenNs = input.ConsumeIntegral<int64_t>()});
        } else if (action == 5) {
            client.socket.send(Signal{Kind(number(7))});
        } else if (action == 6) {
            client = {};
        } else if (action == 7 || !client.mailbox) {
            client.listen();
        } else if (action == 8) {
            // Takes a frame, and perhaps gives it back, as an honest one would.
            const auto cell = uint16_t(number(3));
            if (const uint64_t ticket = client.mailbox->shared().tickets[cell].exchange(0);
                ticket && number(2) > 0)
                client.socket.send(Release{.cell = cell, .passed = 1, .ticket = ticket});
        } else {
            Mailbox::Shared& shared = client.mailbox->shared();
            auto* start = action == 9 ? reinterpret_cast<uint8_t*>(&shared)
                                      : reinterpret_cast<uint8_t*>(&shared.cells[number(2)].notes);
            input.ConsumeData(start + number(80), size_t(number(16)));
        }
    }

private:
    static constexpr const char* kStream = "fuzzed";

    void connect(HostileClient& client, Role role, int position, bool polite, int hold) {
        const bool editing = role == Role::Editor;
        client = {connectTo(directory_, kStream, editing).socket};
        edited_ |= editing;
        if (!polite)
            return;
        client.socket.send(Hello{.role = role, .position = position, .optional = uint32_t(hold % 2)});
        client.socket.send(Claim{.hold = uint32_t(hold)});
        // Until it is admitted or turned away, so that an input means the same each time.
        for (pollfd news{.fd = client.socket.fd(), .events = POLLIN | POLLRDHUP};
             !client.mailbox && !(news.revents & POLLRDHUP); client.listen())
            poll(&news, 1, -1);
    }

    void publish() {
        Frame frame = pool_.tryAcquire();
        require(bool(frame), "clients cannot starve the pool");
        frame.write().plane(0).data[0] = ++sequence_;
        server_.publish(std::move(frame), {});
        if (!edited_) {
            const Frame got = healthy_.tryNext();
            require(got && got.read().plane(0).data[0] == sequence_, "a healthy reader gets every frame");
        }
        // An editor may drop frames, but what it says about them must be fit to read.
        while (const Frame got = healthy_.tryNext())
            got.attachment("any");
    }

    std::string directory_;
    QuietContext host_;
    RunState run_;
    Pool pool_{{.pixels = PixelFormat::Gray8, .width = 16, .height = 16},
               {.frames = 8, .allocator = Allocator::Memfd}};
    Server server_;
    Subscription healthy_{
        kStream, {.hold = 2, .policy = Policy::Queue, .reconnect = false}, directory_, host_};
    std::array<HostileClient, 4> clients_;
    uint8_t sequence_ = 0;
    bool edited_ = false;
    Cancel end_;
    std::jthread connections_;
    std::jthread admissions_;
};

void fuzzPublisher(std::string_view input) {
    FuzzedDataProvider choices = choicesFrom(input);
    // An editor of the last input may have left its position required.
    std::filesystem::remove_all("streams");
    Arena arena("streams");
    while (choices.remaining_bytes() > 0)
        arena.act(choices);
}

const bool kPublisherTarget = add({.name = "publisher", .run = fuzzPublisher, .briefRuns = 300});

}  // namespace
}  // namespace framelane::fuzz
