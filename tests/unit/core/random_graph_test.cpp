// SPDX-License-Identifier: MIT
// Random graphs with random stalls, failures and cancellation: each ends, and every frame is delivered or
// counted.
#include <cstdlib>
#include <future>
#include <map>
#include <random>
#include <set>
#include <thread>

#include "tests/unit/core/fixtures.h"

namespace framelane::test {
namespace {

/// What the test's own stages saw.
struct Observations {
    std::mutex mutex;
    std::map<std::string, uint64_t> calls;
    std::map<std::string, std::set<std::pair<size_t, uint64_t>>>
        framesUsed;  ///< By input and sequence number.
    int wrongFrames = 0;
};

class RandomGraph {
public:
    explicit RandomGraph(unsigned seed)
        : random_(seed), live_(chance(2)), faulty_(chance(3)), pipeline_(source()) {
        fork();
        for (unsigned count = random_() % 3; count > 0; --count) {
            pipeline_.add(source());
            fork();
        }
        for (unsigned count = 1 + random_() % 8; count > 0; --count) {
            pipeline_.branch(anyTee());
            if (chance(3))
                pipeline_.then(chance(2)   ? "queue hold=1"
                               : chance(2) ? "queue policy=latest"
                                           : "queue policy=queue");
            addStage();
            fork();
        }
        for (const std::string& tee : tees_)
            if (!branched_.contains(tee) || chance(3))
                pipeline_.branch(tee).then(chance(2) ? StageSpec("discard") : filter(false));
    }

    void runAndCheck() {
        pipeline_.start({.threads = 1, .onEvent = [](const Event&) {}});
        const unsigned ending = random_() % 4;
        if (ending < 2) {
            std::this_thread::sleep_for(std::chrono::microseconds(random_() % 4000));
            ending == 0 ? pipeline_.cancel() : pipeline_.stop();
        }
        auto ended = std::async(std::launch::async, [&] {
            try {
                pipeline_.wait();
            } catch (const Error& error) {
                EXPECT_THAT(error.what(), testing::HasSubstr("on purpose"));
            }
        });
        if (ended.wait_for(std::chrono::minutes(1)) != std::future_status::ready) {
            ADD_FAILURE() << "deadlock: " << toJson(pipeline_.report());
            pipeline_.cancel();
        }
        ended.get();
        checkAccounts(pipeline_.report());
    }

private:
    bool chance(unsigned oneIn) { return random_() % oneIn == 0; }
    std::string newName(const char* kind) { return kind + std::to_string(++named_); }

    std::string anyTee() { return *branched_.insert(tees_[random_() % tees_.size()]).first; }
    void fork() { pipeline_.then("tee name=" + tees_.emplace_back(newName("tee"))); }

    /// Stalls now and then, and may fail.
    std::function<void(uint64_t)> mischief() {
        return [stallEvery = 2 + random_() % 12, stall = std::chrono::microseconds(random_() % 800),
                failAt = faulty_ && chance(4) ? random_() % 20 : UINT64_MAX](uint64_t call) {
            if (call == failAt)
                throw Error(ErrorCode::Failed, "on purpose");
            if (call % stallEvery == 1)
                std::this_thread::sleep_for(stall);
        };
    }

    StageSpec source() {
        const int64_t periodNs = int64_t(1 + random_() % 3) * kMillisecond / 4;
        return scripted({live_,
                         [act = mischief()](uint64_t sequence) {
                             act(sequence);
                             return kSmall;
                         },
                         [periodNs](Metadata& metadata) {
                             metadata.timestampNs = int64_t(metadata.sequence) * periodNs;
                             metadata.durationNs = periodNs;
                         }})
            .set("frames", std::to_string(random_() % 40))
            .set("name", newName("source"));
    }

    /// Notes a call. Each frame's pixels are its sequence number, unless its buffer was reused too early.
    std::function<void(std::span<const Frame>)> observer(const std::string& name) {
        return [this, name, act = mischief()](std::span<const Frame> inputs) {
            std::unique_lock lock(seen_.mutex);
            const uint64_t call = seen_.calls[name]++;
            for (size_t input = 0; input < inputs.size(); ++input)
                seen_.framesUsed[name].emplace(input, inputs[input].metadata().sequence);
            lock.unlock();
            act(call);
            lock.lock();
            for (const Frame& frame : inputs)
                seen_.wrongFrames += uint64_t(valueOf(frame)) != frame.metadata().sequence;
        };
    }

    StageSpec filter(bool produces) {
        const std::string name = newName("filter");
        const auto observe = observer(name);
        StageSpec stage = produces ? transform([observe](const Frame& input, Frame& output) {
            observe({&input, 1});
            fill(output, uint8_t(valueOf(input)));
        })
                                   : inspect([observe](const Frame& input) {
                                         observe({&input, 1});
                                     });
        return stage.set("name", name);
    }

    void addStage() {
        const unsigned kind = random_() % 5;
        if (kind < 2) {
            pipeline_.then(filter(kind == 0));
        } else if (kind == 2) {
            pipeline_.then("convert crop=0,0,8,2");
        } else {
            const std::string name = newName("join");
            pipeline_.then(inspectInputs(observer(name))
                               .set("name", name)
                               .set("match", chance(2) ? "latest" : "timestamp"));
            for (unsigned count = 1 + random_() % 2; count > 0; --count)
                pipeline_.branch(anyTee()).join(name);
            pipeline_.branch(name);
        }
    }

    void checkAccounts(const Report& report) {
        EXPECT_EQ(seen_.wrongFrames, 0);
        std::map<std::string, size_t> inputsSeen;
        for (const LinkReport& link : report.links) {
            const size_t input = inputsSeen[link.to]++;
            const auto& used = seen_.framesUsed[link.to];
            const uint64_t taken =
                seen_.calls.contains(link.to)
                    ? uint64_t(std::ranges::count(used, input, &std::pair<size_t, uint64_t>::first))
                    : stageOf(report, link.to).frames;
            EXPECT_EQ(stageOf(report, link.from).frames, taken + link.dropped)
                << link.from << " to " << link.to << " input " << input;
        }
    }

    std::mt19937 random_;
    int named_ = 0;
    bool live_;
    bool faulty_;
    Observations seen_;
    std::vector<std::string> tees_;
    std::set<std::string> branched_;
    Pipeline pipeline_;
};

TEST(RandomGraphs, NeverDeadlockAndDeliverOrCountEveryFrame) {
    const unsigned graphs = std::getenv("FRAMELANE_TEST_ALL") ? 1000 : 150;
    for (unsigned seed = 0; seed < graphs && !HasFailure(); ++seed) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        RandomGraph(seed).runAndCheck();
    }
}

}  // namespace
}  // namespace framelane::test
