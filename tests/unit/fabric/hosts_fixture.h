// SPDX-License-Identifier: MIT
// A server and its pullers on loopback, with a stream directory of their own.
#pragma once

#include <fmt/core.h>
#include <framelane/endpoints.h>
#include <framelane/pipeline.h>

#include "tests/support/support.h"
#include "tests/unit/fabric/peers.h"

namespace framelane::fabric {

using test::eventually;
using test::fails;

inline constexpr VideoFormat kGrey{.pixels = PixelFormat::Gray8, .width = 64, .height = 48};

inline void paint(Frame& frame, uint8_t value) {
    std::memset(frame.buffers()[0]->mapping(), value, frame.buffers()[0]->size());
}

inline std::string rowsOf(const Frame& frame) {
    std::string bytes;
    const ReadView view = frame.read();
    for (int index = 0; index < view.planeCount(); ++index)
        for (int y = 0; y < view.plane(index).rows; ++y)
            bytes.append(reinterpret_cast<const char*>(view.plane(index).row(y).data()),
                         view.plane(index).rowBytes);
    return bytes;
}

/// The value of every byte; -1 if they differ, or there is no frame.
inline int shadeOf(const Frame& frame) {
    const std::string bytes = frame ? rowsOf(frame) : "";
    return bytes.empty() || bytes.find_first_not_of(bytes[0]) != std::string::npos ? -1 : uint8_t(bytes[0]);
}

class Hosts : public testing::Test {
protected:
    /// `pull`, with its frames in the test's hands.
    struct Reader {
        Reader(Hosts& test, const std::string& properties)
            : pipeline(Pipeline::parse(fmt::format("pull from={} {}", test.address.str(), properties))) {
            pipeline.then(output.stage()).start(test.run);
        }

        Output output;
        Pipeline pipeline;
    };

    Hosts() {
        setenv("FRAMELANE_DIR", streams.c_str(), 1);
        run.copies = Copies::Forbid;
        run.onEvent = [this](const Event& event) {
            const std::lock_guard lock(mutex_);
            events_ += event.message + "\n";
        };
    }

    ~Hosts() override { unsetenv("FRAMELANE_DIR"); }

    /// What every server of the test gets besides its own properties.
    virtual std::string transport() const { return ""; }

    std::string events() {
        const std::lock_guard lock(mutex_);
        return events_;
    }
    bool hears(const std::string& text) {
        return eventually([&] { return events().find(text) != std::string::npos; });
    }
    void learnAddress(const std::function<std::string()>& log) {
        const std::string lead = "listening on 127.0.0.1:";
        ASSERT_TRUE(eventually([&] { return log().find(lead) != std::string::npos; })) << log();
        address = loopbackAt(uint16_t(std::stoi(log().substr(log().rfind(lead) + lead.size()))));
    }
    void start(Pipeline pipeline) {
        server.emplace(std::move(pipeline)).start(run);
        learnAddress([&] { return events(); });
    }
    /// Serves what is pushed.
    void serve(const std::string& properties, bool live = false) {
        start(std::move(Pipeline(input.emplace(live).stage())
                            .then("serve listen=127.0.0.1:0 " + properties + transport())));
    }
    /// Every byte is the sequence number. It fails if pullers have starved the pool.
    void push(uint64_t sequence) {
        Frame frame;
        ASSERT_TRUE(eventually([&] { return bool(frame = pool.tryAcquire()); }));
        paint(frame, uint8_t(sequence));
        frame.metadata().sequence = sequence;
        input->push(std::move(frame));
    }
    void awaitServed(uint64_t frames) {
        ASSERT_TRUE(eventually([&] { return server->report().stages.back().frames == frames; }));
    }
    /// Steps a puller until it is connected, and no further.
    static void join(SteppedPuller& puller) {
        ASSERT_TRUE(eventually([&] { return !puller.session.step() && puller.session.status().admitted; }));
    }
    std::string record(int frames, const std::string& kind = "counter") {
        const std::string path = folder / "take.raw";
        Pipeline::parse(
            fmt::format("pattern kind={} format=nv12 width=66 height=34 frames={} ! write path={}", kind,
                        frames, path))
            .run();
        return path;
    }
    /// Returns the property that names it.
    std::string keyFile(const std::string& name, const std::string& contents) {
        test::writeFile(folder / name, contents);
        std::filesystem::permissions(folder / name, std::filesystem::perms::owner_read);
        return "key-file=" + folder / name;
    }
    void expectPullFails(const std::string& properties, ErrorCode code, std::string_view text) {
        const std::string description = fmt::format("pull from={} {} ! discard", address.str(), properties);
        EXPECT_TRUE(fails([&] { Pipeline::parse(description).run(run); }, code, {text}));
    }

private:
    std::mutex mutex_;
    std::string events_;

protected:
    test::TempDir folder;
    const std::string streams = folder / "streams";
    RunOptions run;
    SocketAddress address;
    Pool pool{kGrey, PoolOptions{.frames = 3}};
    std::optional<Input> input;
    std::optional<Pipeline> server;
};

/// Each test runs with one-sided reads, and with encryption.
class BothTransports : public Hosts, public testing::WithParamInterface<bool> {
protected:
    static bool encrypted() { return GetParam(); }
    std::string transport() const override { return encrypted() ? " encrypt=true" : ""; }
};

}  // namespace framelane::fabric
