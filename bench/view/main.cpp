// SPDX-License-Identifier: MIT
// bench-view FRAMELANE: how soon `framelane view` gets a 1080p frame to MJPEG clients, and what they cost it.
//
// One process publishes the real clip as live UYVY, and another is the viewer, whose CPU time is measured.
// The clients are sockets of this process. The peers only convert and encode the same frames, with no
// network; their cost of reading the file is measured alone, and subtracted.
#include <arpa/inet.h>
#include <fmt/format.h>
#include <framelane/fd.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "harness.h"

namespace framelane::bench {
namespace {

constexpr const char* kToken = "a-token-for-the-benchmark";
constexpr int kFramesInTurn = 30;
constexpr int kTurns = 5;

void require(bool condition, const std::string& what) {
    if (!condition)
        throw std::runtime_error("this failed: " + what);
}

double median(std::vector<double> values, double share = 0.5) {
    std::ranges::sort(values);
    return values[size_t(share * double(values.size() - 1))];
}

/// A shell command that runs until this object goes.
class Process {
public:
    explicit Process(const std::string& command) : pid_(fork()) {
        if (pid_ == 0)
            _exit(execl("/bin/sh", "sh", "-c", ("exec " + command).c_str(), nullptr));
    }
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process() {
        if (pid_ > 0 && kill(pid_, SIGTERM) == 0)
            waitpid(pid_, nullptr, 0);
    }

    double cpuMs() const {
        clockid_t clock = 0;
        timespec time{};
        require(clock_getcpuclockid(pid_, &clock) == 0 && clock_gettime(clock, &time) == 0, "a CPU clock");
        return double(time.tv_sec) * 1e3 + double(time.tv_nsec) / 1e6;
    }

    /// Waits for its end, and returns its CPU time.
    double finish() {
        int status = 0;
        rusage usage{};
        require(wait4(std::exchange(pid_, -1), &status, 0, &usage) > 0 && status == 0, "a command");
        return double(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e3 +
               double(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e3;
    }

private:
    pid_t pid_;
};

class MjpegClient {
public:
    explicit MjpegClient(int port) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
        const sockaddr_in address{AF_INET, htons(uint16_t(port)), {htonl(INADDR_LOOPBACK)}};
        const std::string request = fmt::format("GET /cam.mjpg?token={} HTTP/1.0\r\n\r\n", kToken);
        require(connect(fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
                    write(fd(), request.data(), request.size()) > 0,
                "a request");
    }

    int fd() const { return socket_.get(); }

    /// Reads what has arrived, and notes the age of each picture that is now whole.
    void receive() {
        static std::array<char, 1 << 20> block;
        const ssize_t size = read(fd(), block.data(), block.size());
        require(size > 0, "reading pictures");
        for (std::string_view bytes(block.data(), size_t(size)); !bytes.empty();) {
            if (unread_ == 0) {
                readHeader(bytes.front());
                bytes.remove_prefix(1);
                continue;
            }
            const size_t taken = std::min(unread_, bytes.size());
            bytes.remove_prefix(taken);
            unread_ -= taken;
            const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
            if (unread_ == 0)
                agesMs.push_back((now.count() - captured_) * 1e3);
        }
    }

    std::vector<double> agesMs;
    size_t pictureBytes = 0;

private:
    void readHeader(char byte) {
        headers_ += byte;
        if (!headers_.ends_with("\r\n\r\n"))
            return;
        const auto number = [&](const std::string& name) {
            const size_t at = headers_.find(name);
            return at == std::string::npos ? 0 : std::stod(headers_.substr(at + name.size()));
        };
        pictureBytes = unread_ = size_t(number("Content-Length:"));
        captured_ = number("X-Timestamp:");
        headers_.clear();
    }

    Fd socket_;
    std::string headers_;
    size_t unread_ = 0;
    double captured_ = 0;
};

/// Returns when every client has had that many pictures.
void receivePictures(std::vector<MjpegClient>& clients, size_t count) {
    std::vector<pollfd> fds;
    for (MjpegClient& client : clients) {
        client.agesMs.clear();
        fds.push_back({.fd = client.fd(), .events = POLLIN});
    }
    while (std::ranges::any_of(clients,
                               [&](const MjpegClient& client) { return client.agesMs.size() < count; })) {
        require(poll(fds.data(), fds.size(), 10000) > 0, "waiting for pictures");
        for (size_t index = 0; index < fds.size(); ++index)
            if (fds[index].revents != 0)
                clients[index].receive();
    }
}

int awaitPort(const std::string& log) {
    const std::string prefix = "http://127.0.0.1:";
    for (int attempt = 0; attempt < 1000; ++attempt) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
        std::string line;
        if (std::getline(std::ifstream(log), line) && line.find(prefix) != std::string::npos)
            return std::stoi(line.substr(line.find(prefix) + prefix.size()));
    }
    throw std::runtime_error("the viewer has printed no URL");
}

/// Returns the viewer's CPU time for a frame with one client.
double measureViewer(const std::string& program) {
    std::ofstream("token") << kToken;
    const Process publisher(program +
                            " run read path=clip.raw format=uyvy width=1920 height=1080 fps=30 live=true "
                            "loop=true ! publish stream=cam 2>/dev/null");
    const Process viewer(program + " view --listen 127.0.0.1:0 --token-file token cam 2>log");
    const int port = awaitPort("log");

    struct Results {
        std::vector<double> cpuMs, agesMs;
    };
    std::map<int, Results> byClients = {{1, {}}, {20, {}}};
    size_t bytes = 0;
    for (int turn = 0; turn < kTurns; ++turn) {
        for (auto& [count, results] : byClients) {
            std::vector<MjpegClient> clients;
            while (std::ssize(clients) < count)
                clients.emplace_back(port);
            receivePictures(clients, 5);
            const double before = viewer.cpuMs();
            receivePictures(clients, kFramesInTurn);
            results.cpuMs.push_back((viewer.cpuMs() - before) / kFramesInTurn);
            for (const MjpegClient& client : clients)
                results.agesMs.insert(results.agesMs.end(), client.agesMs.begin(), client.agesMs.end());
            bytes = clients.front().pictureBytes;
        }
    }
    const double oneMs = median(byClients[1].cpuMs);
    fmt::print("1080p UYVY at 30 fps, {} kB a picture, on {}\n\n", bytes / 1000, processorName());
    fmt::print(
        "| Clients | Age, ms: median | 99th percentile | CPU, ms a frame | Against one "
        "|\n|---|---|---|---|---|\n");
    for (const auto& [count, results] : byClients)
        fmt::print("| {} | {:.1f} | {:.1f} | {:.2f} | {:.2f} |\n", count, median(results.agesMs),
                   median(results.agesMs, 0.99), median(results.cpuMs), median(results.cpuMs) / oneMs);
    return oneMs;
}

/// In `command`, {} stands for the work.
void measurePeer(const std::string& name, const std::string& command, const std::string& work,
                 const std::string& noWork, double oursMs) {
    std::vector<double> times(3);
    for (double& time : times)
        time = (Process(fmt::format(fmt::runtime(command), work)).finish() -
                Process(fmt::format(fmt::runtime(command), noWork)).finish()) /
               kFramesInTurn;
    fmt::print("| {} | {:.2f} | {:.2f} |\n", name, median(times), median(times) / oursMs);
}

void run(const std::string& program) {
    Process(fmt::format("ffmpeg -v error -nostdin -i {} -frames:v {} -fps_mode passthrough -pix_fmt uyvy422 "
                        "-f rawvideo clip.raw",
                        kClip, kFramesInTurn))
        .finish();
    const double oursMs = measureViewer(program);
    fmt::print("\n| Peer | CPU, ms a frame | Against one client |\n|---|---|---|\n");
    measurePeer("FFmpeg",
                "ffmpeg -v error -nostdin -f rawvideo -pix_fmt uyvy422 -s 1920x1080 -i clip.raw {} -f null -",
                "-filter_threads 1 -vf scale=in_color_matrix=bt709:out_color_matrix=bt601 -pix_fmt yuvj420p "
                "-c:v mjpeg -q:v 3 -huffman default -threads 1",
                "-c copy", oursMs);
    measurePeer("GStreamer",
                "gst-launch-1.0 -q filesrc location=clip.raw blocksize=4147200 ! rawvideoparse format=uyvy "
                "width=1920 height=1080 colorimetry=bt709 ! {} ! fakesink",
                "videoconvert ! video/x-raw,format=I420,colorimetry=1:4:0:0 ! jpegenc quality=80", "identity",
                oursMs);
}

}  // namespace
}  // namespace framelane::bench

int main(int argc, char** argv) {
    std::string folder = std::filesystem::temp_directory_path() / "bench-view-XXXXXX";
    if (argc != 2 || !mkdtemp(folder.data())) {
        fmt::print(stderr, "usage: bench-view FRAMELANE\n");
        return 2;
    }
    int status = 0;
    try {
        const std::string program = std::filesystem::absolute(argv[1]);
        std::filesystem::current_path(folder);
        setenv("FRAMELANE_DIR", folder.c_str(), 1);
        framelane::bench::run("'" + program + "'");
    } catch (const std::exception& error) {
        fmt::print(stderr, "bench-view: {}\n", error.what());
        status = 1;
    }
    std::filesystem::remove_all(folder);
    return status;
}
