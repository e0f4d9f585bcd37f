// SPDX-License-Identifier: MIT
// What operators see: `framelane streams`, the metrics, and systemd's view.
#include <framelane/share.h>
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>

#include "framelaned/metrics.h"
#include "tests/daemon/daemon.h"

namespace framelane::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// A stream whose figures stand still: a reader holds two of its frames, and has no room for more.
struct HeldStream {
    explicit HeldStream(const std::string& name) {
        daemon.startReady("timeout = 120\n" +
                          std::string(apps::Metrics::available() ? "metrics = 'localhost:0'\n" : "") +
                          patternTable("cam", "name='say \"hi\\'"));
        reader.emplace("cam", SubscriberOptions{.hold = 2, .policy = Policy::Queue, .name = name},
                       RunOptions{.share = daemon.share()});
        frames = {reader->next(), reader->next()};
        EXPECT_TRUE(eventually([&] { return daemon.status("cam").subscribers.at(0).dropped > 0; }));
    }

    Daemon daemon;
    std::optional<Subscriber> reader;
    std::vector<Frame> frames;
};

/// Asks again if a loaded machine made the publisher late.
std::string streams(const Daemon& daemon, const std::string& rest) {
    std::string out;
    EXPECT_TRUE(eventually([&] {
        out = shell(daemon.beside("framelane streams " + rest)).out;
        return occurrences(out, "gray8") > 0;
    }));
    return out;
}

TEST(Streams, ShowsWhoHoldsWhatAndWhoCanWrite) {
    const HeldStream held("hoarder");
    const Child editor(held.daemon.beside("exec framelane run subscribe stream=cam edit=7 ! discard"));
    ASSERT_TRUE(eventually([&] { return held.daemon.status("cam").subscribers.size() == 2; }));

    const std::string worker = std::to_string(held.daemon.worker("cam"));
    const std::string text = streams(held.daemon, "");
    EXPECT_THAT(text, ContainsRegex("cam +" + worker + " +gray8 64x16 .* 0 B +[0-9.]+/[0-9.]+ ms\n"));
    EXPECT_THAT(text, ContainsRegex("cam +hoarder +" + std::to_string(getpid()) +
                                    " [^\n]* reader, queue +2 of 2 [^\n]* no\n"));
    EXPECT_THAT(text, ContainsRegex(" " + std::to_string(editor.pid()) + " [^\n]* editor 7 [^\n]* yes\n"));

    EXPECT_EQ(streams(held.daemon, R"(--json | jq -c '.[] | select(.name == "cam") |
        [.format, .pid, .copied_bytes, .latency.p99_us > 0,
         (.subscribers | sort_by(.id) | map([.edit, .can_write]), (.[0] | .held, .dropped > 0))]')"),
              R"(["gray8",)" + worker + ",0,true,[[null,false],[7,true]],2,true]\n");
}

TEST(Streams, AStoppedPublisherIsNamedAndHidesNoOther) {
    Daemon daemon;
    daemon.startReady("timeout = 600\n" + patternTable("a") + patternTable("b"));
    kill(daemon.worker("a"), SIGSTOP);
    ASSERT_TRUE(eventually([&] { return processState(daemon.worker("a")) == 'T'; }));
    EXPECT_THAT(streams(daemon, ""), ContainsRegex("\n  b .*\nNotes\n  a +[a-z]"));
}

TEST(Streams, WatchGivesALineOfJsonEachTimeUntilItIsInterruptedOrUnread) {
    Daemon daemon;
    daemon.startReady("timeout = 120\n" + patternTable("cam"));
    Child watch(daemon.beside("exec framelane streams --watch --json"));
    ASSERT_TRUE(eventually([&] { return occurrences(watch.out(), "}]\n") >= 2; }));
    watch.signal(SIGINT);
    EXPECT_EQ(watch.wait().status, 0);
    EXPECT_THAT(shell(daemon.beside("framelane streams --watch --json | head -n 1")).out,
                HasSubstr(R"("name":"cam")"));
}

#ifdef FRAMELANE_TEST_METRICS
TEST(Metrics, CountFramesHoldsAndRestartsAndKeepNamesAsText) {
    const HeldStream held(R"(a"} 1\)");
    std::string text;
    ASSERT_TRUE(eventually([&] {
        text = held.daemon.scrape();
        return occurrences(text, "framelane_stream_up{stream=\"cam\"} 1\n") > 0 &&
               occurrences(text, "stage=\"publish\"} 0\nframelane_stage_frames") == 0;
    })) << text;
    EXPECT_THAT(text, HasSubstr("# TYPE framelane_stream_frames_total counter\n"));
    EXPECT_THAT(text, ContainsRegex("framelane_stream_frames_total.stream=\"cam\". [1-9]"));
    EXPECT_THAT(text, HasSubstr("framelane_pipeline_state{pipeline=\"cam\",state=\"running\"} 1\n"));
    EXPECT_THAT(text, HasSubstr(R"(framelane_stage_frames_total{pipeline="cam",stage="say \"hi\\"} )"));
    const std::string id = std::to_string(held.daemon.status("cam").subscribers.at(0).id);
    EXPECT_THAT(text,
                HasSubstr(R"(framelane_subscriber_held_frames{stream="cam",subscriber="a\"} 1\\",id=")" + id +
                          "\"} 2\n"));

    kill(held.daemon.worker("cam"), SIGKILL);
    EXPECT_TRUE(eventually([&] {
        return occurrences(held.daemon.scrape(), "framelane_pipeline_restarts_total{pipeline=\"cam\"} 1\n") >
               0;
    }));
}

TEST(Metrics, IdleAndHalfSentRequestsHoldUpNoScrape) {
    Daemon daemon;
    daemon.startReady("metrics = '127.0.0.1:0'");
    const std::string log = daemon.log();
    const sockaddr_in address{.sin_family = AF_INET,
                              .sin_port = htons(std::stoi(log.substr(log.find("127.0.0.1:") + 10))),
                              .sin_addr = {htonl(INADDR_LOOPBACK)}};
    std::vector<Fd> idle;
    for (int count = 0; count < 16; ++count) {
        const int fd = idle.emplace_back(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)).get();
        ASSERT_EQ(connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
        ASSERT_EQ(send(fd, "GET /", count % 2 * 5, 0), count % 2 * 5);
    }
    EXPECT_THAT(daemon.scrape(), HasSubstr("framelane_config_last_reload_successful 1\n"));
    pollfd first{.fd = idle.front().get(), .events = POLLIN};
    EXPECT_EQ(poll(&first, 1, 0), 0) << "the scrape waited for an idle connection to time out";
}

TEST(Metrics, AreOffUnlessGivenAndFollowReloads) {
    const std::string rest = "timeout = 120\n" + patternTable("cam");
    Daemon daemon;
    daemon.startReady(rest);
    EXPECT_THAT(daemon.log(), Not(HasSubstr("metrics")));
    ASSERT_TRUE(daemon.reload("metrics = '127.0.0.1:0'\n" + rest));
    EXPECT_THAT(daemon.scrape(), HasSubstr("framelane_config_last_reload_successful 1\n"));

    Daemon other;
    other.startReady("metrics = '127.0.0.1:0'");
    const std::string log = other.log();
    const size_t at = log.find("127.0.0.1:");
    EXPECT_FALSE(daemon.reload("metrics = '" + log.substr(at, log.find('/', at) - at) + "'\n"));
    EXPECT_THAT(daemon.log(), HasSubstr("config.toml:1: cannot serve metrics"));
    EXPECT_THAT(daemon.scrape(), HasSubstr("framelane_config_last_reload_successful 0\n"));

    ASSERT_TRUE(daemon.reload(rest));
    EXPECT_EQ(daemon.scrape(), "");
    EXPECT_EQ(occurrences(daemon.log(), "cam: started"), 1);
}
#endif

#ifdef FRAMELANE_TEST_UNIT
/// Stands where systemd would.
class NotifySocket {
public:
    NotifySocket() {
        sockaddr_un address{.sun_family = AF_UNIX};
        path().copy(address.sun_path, sizeof address.sun_path - 1);
        EXPECT_EQ(bind(socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
    }

    std::string path() const { return folder_ / "notify"; }

    /// Skips the messages before one that starts so.
    [[nodiscard]] bool hears(std::string_view start) {
        return eventually([&] {
            std::array<char, 4096> bytes{};
            while (recv(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT) > 0) {
                if (std::string_view(bytes.data(), bytes.size()).starts_with(start))
                    return true;
                bytes = {};
            }
            return false;
        });
    }

private:
    TempDir folder_;
    Fd socket_{socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
};

TEST(Systemd, HearsOfReadinessReloadsLifeAndStopping) {
    NotifySocket systemd;
    Daemon daemon;
    daemon.start("timeout = 120\n" + patternTable("cam"),
                 "NOTIFY_SOCKET='" + systemd.path() + "' WATCHDOG_USEC=100000 WATCHDOG_PID=$$");
    ASSERT_TRUE(systemd.hears("READY=1"));
    EXPECT_EQ(daemon.status("cam").pid, daemon.worker("cam")) << "it was ready before its stream";
    EXPECT_THAT(readFile("/proc/" + std::to_string(daemon.worker("cam")) + "/environ"),
                Not(HasSubstr("NOTIFY_SOCKET")));

    writeFile(daemon.folder() / "config.toml", "\noops");
    daemon.process().signal(SIGHUP);
    ASSERT_TRUE(systemd.hears("RELOADING=1\nMONOTONIC_USEC="));
    ASSERT_TRUE(systemd.hears("STATUS=1 running; not reloaded: config.toml:2: "));
    ASSERT_TRUE(systemd.hears("READY=1"));

    // With no stream, no heartbeat wakes the supervisor.
    writeFile(daemon.folder() / "config.toml", "[streams]");
    daemon.process().signal(SIGHUP);
    ASSERT_TRUE(systemd.hears("STATUS=no streams"));
    for (int count = 0; count < 3; ++count)
        ASSERT_TRUE(systemd.hears("WATCHDOG=1"));
    daemon.process().signal(SIGTERM);
    EXPECT_TRUE(systemd.hears("STOPPING=1"));
    EXPECT_EQ(daemon.process().wait().status, 0);
}

TEST(Systemd, TheUnitIsValidAndHardened) {
    const TempDir folder;
    const Outcome verified =
        shell("sed \"s|=/.*/framelaned --|=$(command -v framelaned) --|\" '" FRAMELANE_TEST_UNIT
              "' >framelaned.service &&"
              "systemd-analyze verify --man=no ./framelaned.service",
              folder.path());
    EXPECT_EQ(verified.status, 0) << verified.err;
    EXPECT_THAT(verified.err, Not(HasSubstr("framelaned")));
    // In tenths: an exposure of 2.0 out of 10.
    const Outcome rated =
        shell("systemd-analyze security --offline=true --threshold=20 ./framelaned.service", folder.path());
    EXPECT_EQ(rated.status, 0) << rated.out << rated.err;
}

TEST(Systemd, TheUserIsInTheGroupsOfCaptureNodesSoundGpusAndUdmabuf) {
    const TempDir folder;
    const Outcome made = shell("mkdir etc && systemd-sysusers --dry-run --root=\"$PWD\" - <'" +
                                   sourcePath("data/framelane.sysusers") + "'",
                               folder.path());
    EXPECT_EQ(made.status, 0) << made.err;
    for (const char* line :
         {"user 'framelane'", "group 'video'", "group 'audio'", "group 'render'", "group 'kvm'"})
        EXPECT_THAT(made.err, HasSubstr(line));
}
#endif

}  // namespace
}  // namespace framelane::test
