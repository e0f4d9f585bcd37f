// SPDX-License-Identifier: MIT
// Times `convert` on the CPU against its peers and the memory floor, and prints Markdown tables.
//
//     bench-convert [--chart FILE.svg] [--rounds N] [FILTER]
//
// FILTER keeps the rows whose section and title contain it, as in "W3", "ratios" or "pairs nv12 to".
#include <fmt/core.h>
#include <framelane/pool.h>

#include <algorithm>
#include <barrier>
#include <cmath>
#include <cstring>
#include <fstream>
#include <thread>

#include "chart.h"
#include "floor.h"
#include "workloads.h"

namespace framelane::bench {
namespace {

Task taskOf(const VideoFormat& input, const std::string& properties) {
    const VideoFormat output = outputFormat(input, properties);
    Rect picture{0, 0, output.width, output.height};
    if (properties.find("letterbox") != std::string::npos) {
        picture.height = output.width * input.height / input.width;
        picture.y = (output.height - picture.height) / 2;
    }
    return {input, output, picture};
}

std::string against(double value, double target, bool atLeast) {
    const bool met = atLeast ? value >= target : value <= target;
    return fmt::format("{:.2f} ({} {}){}", value, atLeast ? "≥" : "≤", target, met ? "" : " **missed**");
}

// Runs one function on two threads at once.
class Duet {
public:
    Duet()
        : other_([this] {
              for (gate_.arrive_and_wait(); part_; gate_.arrive_and_wait()) {
                  (*part_)(1);
                  gate_.arrive_and_wait();
              }
          }) {}
    ~Duet() {
        part_ = nullptr;
        gate_.arrive_and_wait();
    }

    void run(const std::function<void(int half)>& part) {
        part_ = &part;
        gate_.arrive_and_wait();
        part(0);
        gate_.arrive_and_wait();
    }

private:
    std::barrier<> gate_{2};
    const std::function<void(int)>* part_ = nullptr;
    std::jthread other_;
};

class Bench {
public:
    std::string filter;
    int rounds = 8;
    std::vector<ChartRow> chart;

    void workloads() {
        begin("workloads",
              "| Work | Framelane, ms | Best peer, ms | Floor, ms | Times as fast | Over the floor |");
        for (const Workload& work : mainWorkloads()) {
            if (!wanted(work.title))
                continue;
            const ChartRow& row = chart.emplace_back(measure(work, rounds, true));
            print(fmt::format("| {} | {:.2f} | {:.2f} {} | {:.2f} | {} | {} |", row.title, row.ours, row.peer,
                              row.peerName, row.floor, against(row.peer / row.ours, work.lead, true),
                              against(row.ours / row.floor, work.overFloor, false)));
        }
    }

    void ratios() {
        begin("ratios", "| Work | Framelane, ms | Best peer, ms | Times as fast |");
        for (const Workload& work : awkwardWorkloads()) {
            if (!wanted(work.title))
                continue;
            const ChartRow row = measure(work, (rounds + 1) / 2, false);
            print(fmt::format("| {} | {:.2f} | {:.2f} {} | {} |", row.title, row.ours, row.peer, row.peerName,
                              against(row.peer / row.ours, work.lead, true)));
        }
    }

    void bayer() {
        begin("bayer", "| Work | Framelane, ms | OpenCV, ms | Floor, ms | Times as fast |");
        for (const Workload& work : bayerWorkloads()) {
            if (!wanted(work.title))
                continue;
            const ChartRow row = measure(work, rounds, true);
            print(fmt::format("| {} | {:.2f} | {:.2f} | {:.2f} | {} |", row.title, row.ours, row.peer,
                              row.floor, against(row.peer / row.ours, work.lead, true)));
        }
    }

    void againstPeers(const std::string& section, const std::vector<Workload>& all, int turns) {
        begin(section, "| Work | Framelane, ms | Best peer, ms | Floor, ms | Times as fast |");
        for (const Workload& work : all) {
            if (!wanted(work.title))
                continue;
            const ChartRow row = measure(work, turns, true);
            print(fmt::format("| {} | {:.2f} | {:.2f} {} | {:.2f} | {} |", row.title, row.ours, row.peer,
                              row.peerName, row.floor, against(row.peer / row.ours, work.lead, true)));
        }
    }

    void otherFormats() {
        begin("formats", "| Format | Framelane, ms | Times libswscale's speed | Least lead |");
        for (const std::string name : {"yvyu", "nv24", "gray12", "rgbx", "argb", "rgb565", "x2rgb10", "rgb48",
                                       "rgba64", "gbrp10", "rgbp", "rgbp-f16", "rgb-f32"}) {
            if (!wanted(name))
                continue;
            std::vector<PairResult> results;
            const auto add = [&](const std::string& from, const std::string& to) {
                Frames input(in_, video(from, 1920, 1080));
                input.paint();
                results.push_back(measurePair(input, to));
            };
            for (const char* common : {"nv12", "bgra"}) {
                add(common, name);
                if (name.find("-f") == std::string::npos)
                    add(name, common);
            }
            print(summarise(name, results));
        }
    }

    void pairs() {
        begin("pairs", "| Input | Framelane, ms | Times libswscale's speed | Least lead |");
        const std::vector<std::string> names{
            "uyvy",      "yuyv",      "nv12",      "nv21", "nv16", "i420",    "yuv422p", "yuv444p",
            "yuv420p10", "yuv422p10", "yuv444p10", "p010", "y210", "v210",    "gray8",   "gray16",
            "rgb",       "bgr",       "rgba",      "bgra", "bgrx", "rgbp-f32"};
        std::vector<PairResult> all;
        for (const std::string& from : std::span(names).first(names.size() - 1)) {
            std::optional<Frames> input;
            std::vector<PairResult> results;
            for (const std::string& to : names) {
                if (to == from || !wanted(fmt::format("{} to {}", from, to)))
                    continue;
                if (!input)
                    input.emplace(in_, video(from, 1920, 1080)).paint();
                results.push_back(measurePair(*input, to));
            }
            if (!results.empty())
                print(summarise(from, results));
            all.insert(all.end(), results.begin(), results.end());
        }
        if (!all.empty())
            print(summarise(fmt::format("**all {} pairs**", all.size()), all));
    }

    void growth() {
        begin("growth",
              "| Work | Time per pixel at twice the sides | Two threads gain | The floor gains | Share |");
        const std::vector<Workload> usual = mainWorkloads();
        const std::vector<Workload> large = mainWorkloads(2);
        for (size_t i = 0; i < usual.size(); ++i) {
            if (!wanted(usual[i].title))
                continue;
            const double perPixel = timePerPixel(usual[i], large[i]);
            const auto [ours, floor] = gainOfTwoThreads(usual[i]);
            print(fmt::format("| {} | {} | {:.2f} | {:.2f} | {} |", usual[i].title.substr(0, 2),
                              against(perPixel, 1.2, false), ours, floor, against(ours / floor, 0.85, true)));
        }
    }

private:
    struct PairResult {
        std::string name;
        double ours;
        double lead;  // 0 where libswscale lacks a format.
    };

    void begin(std::string section, std::string header) {
        section_ = std::move(section);
        header_ = std::move(header);
    }

    bool wanted(const std::string& title) const {
        return (section_ + " " + title).find(filter) != std::string::npos;
    }

    void print(const std::string& row) {
        if (!header_.empty()) {
            std::string rule;
            for (auto bars = std::ranges::count(header_, '|'); bars > 1; --bars)
                rule += "|---";
            fmt::print("\n<!-- {} -->\n{}\n{}|\n", section_, std::exchange(header_, {}), rule);
        }
        fmt::print("{}\n", row);
        std::fflush(stdout);
    }

    static Method method(const Task& task, int rounds, Clock clock = Clock::Thread) {
        return {clock, rounds, warmFrames(frameBytes(task.input) + frameBytes(task.output))};
    }

    // Each of two threads moves half.
    static void addSharedFloors(std::vector<Contender>& contenders, Frames& input, Frames& output,
                                Duet* duet) {
        const size_t inBytes = frameBytes(input.format());
        const size_t outBytes = frameBytes(output.format());
        for (const Traffic traffic : floorVariants(inBytes, outBytes)) {
            contenders.push_back({"floor", [=, &input, &output](size_t frame) {
                                      const uint8_t* from = input.image(frame).data[0];
                                      uint8_t* to = output.image(frame).data[0];
                                      duet->run([&](int half) {
                                          traffic(from + half * (inBytes / 128 * 64),
                                                  to + half * (outBytes / 128 * 64), outBytes / 2);
                                      });
                                  }});
        }
    }

    ChartRow measure(const Workload& work, int turns, bool withFloor) {
        const Task task = taskOf(work.input, work.properties);
        Frames input(in_, task.input);
        Frames output(out_, task.output);
        input.paint();
        std::vector<Contender> contenders{framelane(work.properties, input, output)};
        contenders[0].run(0);
        // A peer that made another picture would not be doing the same work.
        for (const Peer& peer : work.peers(task)) {
            std::memset(output.image(1).data[0], 0, frameBytes(task.output));
            contenders.emplace_back(contender(peer, input, output)).run(1);
            if (const double off = meanDifference(task.output, output.image(0), output.image(1));
                peer.writesOutput && !(off < 3))
                throw std::runtime_error(fmt::format("{}: {} is off by {:.1f}", work.title, peer.name, off));
        }
        const auto peers = ptrdiff_t(contenders.size());
        if (withFloor)
            std::ranges::copy(floors(input, output), std::back_inserter(contenders));

        const std::vector<double> times = race(contenders, method(task, turns));
        const auto best = std::min_element(times.begin() + 1, times.begin() + peers);
        return {work.title, contenders[best - times.begin()].name, *best, times[0],
                withFloor ? *std::min_element(times.begin() + peers, times.end()) : 0};
    }

    PairResult measurePair(Frames& input, const std::string& to) {
        const Task task = taskOf(input.format(), "format=" + to);
        Frames output(out_, task.output);
        std::vector<Contender> contenders{framelane("format=" + to, input, output)};
        if (const std::optional<Peer> peer = swscalePeer(task, Quality::Bilinear))
            contenders.push_back(contender(*peer, input, output));
        // Every pair gets the same turns: measuring again only those that came out low would flatter us.
        const std::vector<double> times =
            race(contenders, {.rounds = (rounds + 3) / 4, .warm = 2, .timed = 3});
        return {toString(task.input.pixels) + " to " + to, times[0],
                times.size() > 1 ? times[1] / times[0] : 0};
    }

    static std::string summarise(const std::string& title, std::vector<PairResult> results) {
        const auto [fastest, slowest] = std::ranges::minmax(results, {}, &PairResult::ours);
        std::erase_if(results, [](const PairResult& result) { return result.lead == 0; });
        const std::string start = fmt::format("| {} | {:.2f} to {:.2f} |", title, fastest.ours, slowest.ours);
        if (results.empty())
            return start + " | |";
        double logs = 0;
        for (const PairResult& result : results)
            logs += std::log(result.lead);
        const PairResult least = std::ranges::min(results, {}, &PairResult::lead);
        return fmt::format("{} {} over {} | {}, {} |", start,
                           against(std::exp(logs / double(results.size())), 2, true), results.size(),
                           against(least.lead, 0.9, true), least.name);
    }

    double timePerPixel(const Workload& usual, const Workload& large) {
        // The two sizes have rings of their own, so that neither finds the other's bytes in cache.
        const Ring largeIn = makeRing();
        const Ring largeOut = makeRing();
        const Task task = taskOf(usual.input, usual.properties);
        std::array frames{Frames(in_, task.input), Frames(out_, task.output), Frames(largeIn, large.input),
                          Frames(largeOut, outputFormat(large.input, large.properties))};
        const std::vector<double> times = race({framelane(usual.properties, frames[0], frames[1]),
                                                framelane(large.properties, frames[2], frames[3])},
                                               method(task, rounds));
        return times[1] / 4 / times[0];
    }

    std::pair<double, double> gainOfTwoThreads(const Workload& work) {
        const Task task = taskOf(work.input, work.properties);
        Frames input(in_, task.input);
        Frames output(out_, task.output);
        Duet duet;
        std::vector contenders{framelane(work.properties, input, output),
                               framelane(work.properties, input, output, 2)};
        std::ranges::copy(floors(input, output), std::back_inserter(contenders));
        const auto duets = ptrdiff_t(contenders.size());
        addSharedFloors(contenders, input, output, &duet);
        const std::vector<double> times = race(contenders, method(task, rounds, Clock::Wall));
        return {times[0] / times[1], *std::min_element(times.begin() + 2, times.begin() + duets) /
                                         *std::min_element(times.begin() + duets, times.end())};
    }

    Ring in_ = makeRing();
    Ring out_ = makeRing();
    std::string section_;
    std::string header_;
};

std::string simdInUse() {
    Processor processor("convert format=i420");
    Pool pool(video("nv12", 64, 64));
    processor.process(pool.tryAcquire());
    return processor.report().stages.at(0).path;
}

void runBench(std::span<char*> arguments) {
    Bench bench;
    std::string chartPath;
    for (size_t i = 1; i < arguments.size(); ++i) {
        const std::string_view word = arguments[i];
        if (word == "--chart" && i + 1 < arguments.size())
            chartPath = arguments[++i];
        else if (word == "--rounds" && i + 1 < arguments.size())
            bench.rounds = std::max(std::atoi(arguments[++i]), 1);
        else if (word.starts_with("-"))
            throw std::invalid_argument("usage: bench-convert [--chart FILE.svg] [--rounds N] [FILTER]");
        else
            bench.filter = word;
    }
    fmt::print("<!-- machine -->\n{}, {} cores, {}; {}.\n", processorName(),
               std::thread::hardware_concurrency(), simdInUse(), peerVersions());
    bench.workloads();
    bench.ratios();
    bench.pairs();
    bench.otherFormats();
    bench.bayer();
    bench.againstPeers("turns", turnWorkloads(), bench.rounds);
    bench.againstPeers("colour", colourWorkloads(), (bench.rounds + 3) / 4);
    bench.growth();
    if (!chartPath.empty() && bench.chart.size() == mainWorkloads().size() &&
        !(std::ofstream(chartPath) << drawChart(bench.chart) << std::flush))
        throw std::runtime_error("cannot write " + chartPath);
}

}  // namespace
}  // namespace framelane::bench

int main(int argc, char** argv) try {
    framelane::bench::runBench({argv, size_t(argc)});
} catch (const std::exception& error) {
    fmt::print(stderr, "bench-convert: {}\n", error.what());
    return 1;
}
