// SPDX-License-Identifier: MIT
// The model's process. It has one thread, so each register access and each command is atomic.
#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <csignal>
#include <stdexcept>

#include "commands.h"
#include "vfio_user.h"

namespace framelane::card {
namespace {

constexpr const char* kUsage =
    R"(usage: framelane-card-model FOLDER {--card 'KIND [NAME=VALUE...]' | --do COMMAND}...

Serves card N by vfio-user at FOLDER/cardN, and takes further commands at FOLDER/control, which appears last.
It ends when QEMU does, with status 1 if a card saw a fault. scripts/card-vm runs it; see docs/card-model.md.
)";

// Ending in good order stops the decoders, which would otherwise complain of their pipes.
volatile std::sig_atomic_t stopRequested = 0;

class Model {
public:
    Model(const std::string& folder, Cards cards) : cards_(std::move(cards)) {
        for (size_t i = 0; i < cards_.size(); ++i)
            servers_.emplace_back(fmt::format("{}/card{}", folder, i), *cards_[i]);
        control_.emplace(folder + "/control");
    }

    /// Returns whether there was no fault.
    bool run() {
        while (!stopRequested &&
               !std::ranges::all_of(servers_, [](auto& server) { return server.endpoint().finished(); }))
            step();
        return std::ranges::none_of(cards_, [](auto& card) { return card->bus.faults() > 0; });
    }

private:
    void step() {
        std::vector<pollfd> fds;
        std::vector<std::function<void()>> handlers;
        const auto watch = [&](int fd, std::function<void()> handler) {
            fds.push_back({.fd = fd, .events = POLLIN});
            handlers.push_back(std::move(handler));
        };

        // Decoders come first, as the others may end them. Commands come last, after the register writes
        // that the guest made before them.
        auto wakeAt = Clock::now() + std::chrono::seconds(1);
        for (auto& card : cards_) {
            wakeAt = std::min(wakeAt, card->nextTick().value_or(wakeAt));
            for (Input& input : card->inputs) {
                if (Clip* clip = input.clip())
                    watch(clip->fd(), [clip] { clip->decode(); });
            }
        }
        for (VfioUserServer& server : servers_)
            watch(server.endpoint().fd(), [&server] { server.serve(); });
        watch(control_->fd(), [this] { serveControl(); });

        const int64_t wait = std::max<int64_t>(std::chrono::nanoseconds(wakeAt - Clock::now()).count(), 0);
        const timespec timeout{wait / 1'000'000'000, wait % 1'000'000'000};
        if (ppoll(fds.data(), fds.size(), &timeout, nullptr) < 0 && errno != EINTR)
            throwErrno("poll");
        for (size_t i = 0; i < fds.size(); ++i)
            if (fds[i].revents)
                handlers[i]();
        for (auto& card : cards_)
            card->advance();
    }

    void serveControl() {
        if (!control_->connected())
            return control_->accept();

        char bytes[4096];
        const ssize_t count = read(control_->fd(), bytes, sizeof bytes);
        if (count <= 0)
            return control_->hangUp();
        unread_.append(bytes, count);

        for (size_t end = unread_.find('\n'); end != std::string::npos; end = unread_.find('\n')) {
            std::string reply;
            try {
                reply = "ok" + runCommand(cards_, unread_.substr(0, end)) + "\n";
            } catch (const std::invalid_argument& error) {
                reply = fmt::format("error: {}\n", error.what());
            }
            unread_.erase(0, end + 1);
            control_->send(reply.data(), reply.size());
        }
    }

    Cards cards_;
    std::deque<VfioUserServer> servers_;
    std::optional<Endpoint> control_;
    std::string unread_;
};

int runModel(const std::vector<std::string>& arguments) {
    Cards cards;
    for (size_t i = 1; i + 1 < arguments.size(); i += 2) {
        if (arguments[i] == "--card")
            cards.push_back(makeCard(fmt::format("card {}", cards.size()), arguments[i + 1]));
        else if (arguments[i] == "--do" && !cards.empty())
            runCommand(cards, arguments[i + 1]);
        else
            throw std::invalid_argument("unexpected " + arguments[i]);
    }
    if (cards.empty() || arguments.size() % 2 == 0) {
        fmt::print(stderr, "{}", kUsage);
        return 2;
    }
    std::signal(SIGTERM, [](int) { stopRequested = 1; });
    return Model(arguments[0], std::move(cards)).run() ? 0 : 1;
}

}  // namespace
}  // namespace framelane::card

int main(int argc, char** argv) {
    try {
        return framelane::card::runModel({argv + 1, argv + argc});
    } catch (const std::exception& error) {
        std::fprintf(stderr, "card model: %s\n", error.what());
        return 2;
    }
}
