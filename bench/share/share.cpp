// SPDX-License-Identifier: MIT
// How long a frame takes to reach a process that is waiting for it, and what that costs both in CPU time.
#include <dlfcn.h>
#include <fmt/core.h>
#include <framelane/share.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdarg>
#include <cstring>
#include <deque>
#include <filesystem>

#include "harness.h"
#include "transport.h"

namespace framelane::bench {
namespace {

constexpr int kRounds = 40;
constexpr int64_t kLongestNs = 25'000'000'000;
constexpr int kUntimed = 2;
constexpr int kTimed = 8;
/// Between frames, so that both processes have gone to sleep and a release has been dealt with.
constexpr useconds_t kPauseUs = 3000;

int64_t nanoseconds(clockid_t clock = CLOCK_MONOTONIC) {
    timespec time{};
    clock_gettime(clock, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

/// It survives a fork.
template <class T>
T& makeShared() {
    return *new (mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) T{};
}

/// The moments at which a hand-off enters the kernel and leaves it.
struct Crossing {
    std::atomic<int64_t> wakingNs;
    std::atomic<int64_t> wokenNs;
};
Crossing& crossing = makeShared<Crossing>();

/// The floor: no frame, only the wake-up.
class Futex : public Transport {
public:
    void read(const Arrival& arrive) override {
        for (uint32_t seen = 0;; seen = word_) {
            while (word_ == seen)
                syscall(SYS_futex, &word_, FUTEX_WAIT, seen, nullptr);
            arrive({});
        }
    }
    void send() override {
        ++word_;
        syscall(SYS_futex, &word_, FUTEX_WAKE, 1);
    }

private:
    std::atomic<uint32_t>& word_ = makeShared<std::atomic<uint32_t>>();
};

class Stream : public Transport {
public:
    Stream(const std::string& directory, std::string name, int width, int height)
        : name_(std::move(name)), format_{.pixels = PixelFormat::Uyvy, .width = width, .height = height} {
        run_.share.directory = directory;
        run_.onEvent = [](const Event&) {};
        run_.copies = Copies::Forbid;
    }

    void read(const Arrival& arrive) override {
        Subscriber subscriber(name_, {}, run_);
        for (;;) {
            const Frame frame = subscriber.next();
            arrive([&] {
                // A memfd needs no cache maintenance, so the pointer may outlive the view.
                const ReadView view = frame.read();
                return std::span(view.plane(0).data, frame.layout().planes[0].length);
            });
        }
    }

    void open() override {
        constexpr size_t kMostFrames = 12;
        const size_t frames = std::min(kRingBytes / Layout::packed(format_).extent() + 1, kMostFrames);
        pool_ = publisher_.emplace(name_, PublisherOptions{}, run_)
                    .makePool(format_, int(frames), Allocator::Memfd);
        for (const std::shared_ptr<Buffer>& buffer : pool_->buffers())
            std::memset(buffer->mapping(), 1, buffer->size());
        // A pool hands out the frame that came back last. Queued as in a capture device, they take turns.
        while (queued_.size() + 1 < frames)
            queued_.push_back(pool_->acquire());
    }

    void prepare(size_t /*frame*/) override {
        queued_.push_back(pool_->acquire());
        next_ = std::move(queued_.front());
        queued_.pop_front();
    }

    void send() override { publisher_->publish(std::move(next_)); }

private:
    std::string name_;
    VideoFormat format_;
    RunOptions run_;
    std::optional<Publisher> publisher_;
    std::optional<Pool> pool_;
    std::deque<Frame> queued_;
    Frame next_;
};

double medianUs(std::vector<int64_t> values) {
    std::ranges::sort(values);
    return double(values[values.size() / 2]) / 1000;
}

constexpr size_t kCacheLine = 64;
constexpr size_t kPage = 4096;

/// A transport, and the processes that read from it.
class Entrant {
public:
    /// Each reader reads one byte in every `touchStep`, or none if that is 0.
    Entrant(std::string title, std::unique_ptr<Transport> transport, size_t touchStep = 0, int readers = 1)
        : name(std::move(title)), transport_(std::move(transport)) {
        while (std::ssize(readers_) < readers) {
            Reader& reader = readers_.emplace_back();
            reader.process = fork();
            if (reader.process == 0)
                readForEver(reader, touchStep);
            clock_getcpuclockid(reader.process, &reader.clock);
        }
    }
    Entrant(const Entrant&) = delete;
    Entrant& operator=(const Entrant&) = delete;
    ~Entrant() {
        for (const Reader& reader : readers_) {
            kill(reader.process, SIGKILL);
            waitpid(reader.process, nullptr, 0);
        }
    }

    /// Until the readers are there, and have met every buffer.
    void warmUp() {
        transport_->open();
        for (int arrivals = 0, tries = 0; arrivals < 30; arrivals += handOver(100'000).has_value())
            if (++tries > 500)
                throw std::runtime_error(name + ": no frame arrives");
    }

    void takeTurn() {
        for (int count = 0; count < kUntimed + kTimed; ++count) {
            if (const auto sample = handOver(1'000'000); sample && count >= kUntimed) {
                handOffsNs_.push_back(sample->arrivedNs - sample->sentNs);
                cpuNs_.push_back(sample->cpuNs);
                partsNs_[0].push_back(sample->wakingNs - sample->sentNs);
                partsNs_[1].push_back(sample->wokenNs - sample->wakingNs);
                partsNs_[2].push_back(sample->arrivedNs - sample->wokenNs);
            }
        }
    }

    double handOffUs() const { return medianUs(handOffsNs_); }
    double cpuUs() const { return medianUs(cpuNs_); }

    /// For one that wakes its reader by a futex.
    void printParts() const {
        fmt::print("{:<32} {:>12.1f} {:>10.1f} {:>10.1f}\n", name, medianUs(partsNs_[0]),
                   medianUs(partsNs_[1]), medianUs(partsNs_[2]));
    }

    const std::string name;

private:
    struct Reader {
        std::atomic<int64_t>* arrivedNs = &makeShared<std::atomic<int64_t>>();
        pid_t process = 0;
        clockid_t clock{};
    };

    struct Sample {
        int64_t sentNs;
        int64_t wakingNs;
        int64_t wokenNs;
        int64_t arrivedNs;
        int64_t cpuNs;  ///< Of all the processes, until all was quiet again.
    };

    [[noreturn]] void readForEver(const Reader& reader, size_t touchStep) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        transport_->read([&](const auto& pixels) {
            const std::span<const uint8_t> bytes = touchStep > 0 ? pixels() : std::span<const uint8_t>();
            for (size_t at = 0; at < bytes.size(); at += touchStep)
                std::ignore = uint8_t(*static_cast<const volatile uint8_t*>(&bytes[at]));
            *reader.arrivedNs = nanoseconds();
        });
        _exit(1);
    }

    int64_t cpuNs() const {
        int64_t sum = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
        for (const Reader& reader : readers_)
            sum += nanoseconds(reader.clock);
        return sum;
    }

    std::optional<Sample> handOver(useconds_t patienceUs) {
        transport_->prepare(frames_++);
        const int64_t cpuBeforeNs = cpuNs();
        const int64_t sentNs = nanoseconds();
        transport_->send();
        for (useconds_t waitedUs = 0; waitedUs < patienceUs; waitedUs += kPauseUs) {
            usleep(kPauseUs);
            int64_t firstNs = INT64_MAX;
            int64_t arrivedNs = 0;
            for (const Reader& reader : readers_) {
                firstNs = std::min<int64_t>(firstNs, *reader.arrivedNs);
                arrivedNs = std::max<int64_t>(arrivedNs, *reader.arrivedNs);
            }
            if (firstNs > sentNs && nanoseconds() - arrivedNs > kPauseUs * 500)
                return Sample{sentNs, crossing.wakingNs, crossing.wokenNs, arrivedNs, cpuNs() - cpuBeforeNs};
        }
        return std::nullopt;
    }

    std::unique_ptr<Transport> transport_;
    std::vector<Reader> readers_;
    size_t frames_ = 0;
    std::vector<int64_t> handOffsNs_;
    std::vector<int64_t> cpuNs_;
    std::array<std::vector<int64_t>, 3> partsNs_;
};

bool verdict(std::string_view what, double ratio, std::string_view target, bool met) {
    fmt::print("{:<52} {:>7.2f}x   {:<12} {}\n", what, ratio, target, met ? "met" : "MISSED");
    return met;
}

bool compete(const std::string& directory) {
    constexpr size_t k4kBytes = size_t{3840} * 2160 * 2;
    const auto stream = [&](const char* name, int width, int height) {
        return std::make_unique<Stream>(directory, name, width, height);
    };
    // Every reader is forked before any thread exists.
    Entrant futex("bare futex wake", std::make_unique<Futex>());
    Entrant vga("Framelane, VGA", stream("vga", 640, 480));
    Entrant ours("Framelane, 4K", stream("4k", 3840, 2160));
    Entrant huge("Framelane, 8K", stream("8k", 7680, 4320));
    Entrant shm("shmsink, 4K, foreign buffer", makeShm(directory + "/shm", k4kBytes));
    Entrant oursTouched("Framelane, 4K, pixels read", stream("touched", 3840, 2160), kCacheLine);
    Entrant unixFd("unixfdsink, 4K, pixels read", makeUnixFd(directory + "/unixfd", k4kBytes), kCacheLine);
    // These have every page mapped, but spend no time on the pixels.
    Entrant oursToMany("Framelane, 4K, 16 readers", stream("many", 3840, 2160), kPage, 16);
    Entrant unixFdToMany("unixfdsink, 4K, 16 readers", makeUnixFd(directory + "/fds", k4kBytes), kPage, 16);
    const std::array entrants{&futex,       &vga,    &ours,       &huge,        &shm,
                              &oursTouched, &unixFd, &oursToMany, &unixFdToMany};

    for (Entrant* entrant : entrants)
        entrant->warmUp();
    int rounds = 0;
    for (const int64_t startNs = nanoseconds(); rounds < kRounds && nanoseconds() - startNs < kLongestNs;
         ++rounds)
        for (Entrant* entrant : entrants)
            entrant->takeTurn();

    fmt::print("{}; {}; UYVY; medians of {} frames\n\n{:<32} {:>12} {:>10}\n", processorName(),
               gstreamerVersion(), rounds * kTimed, "", "hand-off us", "CPU us");
    for (const Entrant* entrant : entrants)
        fmt::print("{:<32} {:>12.1f} {:>10.1f}\n", entrant->name, entrant->handOffUs(), entrant->cpuUs());
    fmt::print("\n{:<32} {:>12} {:>10} {:>10}\n", "of the hand-off, us", "sender", "kernel", "reader");
    futex.printParts();
    ours.printParts();
    fmt::print("\n");

    const double quicker = shm.handOffUs() / ours.handOffUs();
    const double cheaper = shm.cpuUs() / ours.cpuUs();
    const double overFloor = ours.handOffUs() / futex.handOffUs();
    const double bySize = huge.handOffUs() / vga.handOffUs();
    const double ahead = unixFd.handOffUs() / oursTouched.handOffUs();
    const double withMany = unixFdToMany.cpuUs() / oursToMany.cpuUs();
    const std::array met{
        verdict("hand-off, quicker than shmsink", quicker, "25 or more", quicker >= 25),
        verdict("CPU time, less than shmsink", cheaper, "10 or more", cheaper >= 10),
        verdict("hand-off, against a bare futex wake", overFloor, "1.3 or less", overFloor <= 1.3),
        verdict("hand-off, 8K against VGA", bySize, "0.9 to 1.1", bySize >= 0.9 && bySize <= 1.1),
        verdict("until the pixels are read, quicker than unixfdsink", ahead, "above 1", ahead > 1),
        verdict("CPU time with 16 readers, less than unixfdsink", withMany, "2 or more", withMany >= 2),
    };
    return std::ranges::count(met, false) == 0;
}

}  // namespace
}  // namespace framelane::bench

/// In place of the C library's, to time the futex calls between processes.
extern "C" long syscall(long number, ...) noexcept {
    using namespace framelane::bench;
    static const auto real = reinterpret_cast<long (*)(long, ...)>(dlsym(RTLD_NEXT, "syscall"));
    std::array<long, 6> words{};
    va_list list;
    va_start(list, number);
    for (long& word : words)
        word = va_arg(list, long);
    va_end(list);
    const auto is = [&](int operation) { return number == SYS_futex && int(words[1]) == operation; };
    if (is(FUTEX_WAKE))
        crossing.wakingNs = nanoseconds();
    const long result = real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (is(FUTEX_WAIT) && result == 0)
        crossing.wokenNs = nanoseconds();
    return result;
}

int main() {
    std::string directory = std::filesystem::temp_directory_path() / "framelane-bench-XXXXXX";
    if (!mkdtemp(directory.data()))
        return 2;
    int status = 2;
    try {
        status = framelane::bench::compete(directory) ? 0 : 1;
    } catch (const std::exception& error) {
        fmt::print(stderr, "bench-share: {}\n", error.what());
    }
    std::filesystem::remove_all(directory);
    return status;
}
