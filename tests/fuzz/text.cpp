// SPDX-License-Identifier: MIT
// Fuzzes what users type: descriptions with every stage's properties, the daemon's config, and kernel files.
// Stages are made and never opened, so no input reaches a device, a socket or another host.
#include <algorithm>
#include <cmath>

#include "api/modules.h"
#include "base/text.h"
#include "compute/kernel_file.h"
#include "framelane/arguments.h"
#include "framelaned/completed_pipeline.h"
#include "framelaned/config.h"
#include "graph/queue_rules.h"
#include "stages/cube_file.h"
#include "stages/table.h"
#include "tests/fuzz/target.h"

namespace framelane::fuzz {
namespace {

void fuzzDescription(std::string_view input) {
    // As one argument; or, at its tabs, as the shell's words.
    Texts words;
    for (const std::string_view word : split(input, '\t'))
        words.emplace_back(word);
    graph::Graph graph(stageRegistry());
    if (!accepts([&] {
            graph.append(words.size() == 1 ? std::string(input) : apps::joinDescription(words));
            graph.complete();
            graph.checkEnds();
        }))
        return;
    require(graph.sorted().size() == graph.nodes().size(), "every stage has its place in the order");
    for (auto node = graph.sorted().begin(); node != graph.sorted().end(); ++node)
        for (const graph::Link* input : (*node)->inputs)
            require(std::find(graph.sorted().begin(), node, input->from) != node, "frames flow one way");
    graph.context().configure({.threads = 1});
    graph::planQueues(graph);
    if (words.size() > 1)
        return;
    const std::string spelt = toString(parseDescription(input));
    if (spelt.size() <= kMaxDescriptionBytes)
        require(toString(parseDescription(spelt)) == spelt, "a description survives being printed");
}

Texts descriptionSeeds() {
    Texts seeds{"pattern ! tee name=t ! queue hold=2 ! discard  t. ! write path='a b.y4m'",
                "pattern\tfps=30000/1001\t!\tconvert\tcrop=0,0,8,8\tmean=0.5,0.5,0.5\t!\twrite\tpath=a b",
                R"(pattern ! opencl file="a\"b" param.gain=1.5 data.lut=f ! publish stream=a deadline=2s)"};
    seeds.emplace_back(
        "pattern ! tee name=t ! c.  t. ! rate fps=5 ! c.  compose name=c tile.0=0,0,8,8 ! discard");
    for (const graph::StageType& type : stages::table())
        seeds.emplace_back(type.example);
    return seeds;
}

Texts descriptionWords() {
    Texts words{" ! ",  " t. ! ", " ! c.", " c. ! ",     " name=",  "fourcc:",
                "nv12", "0x",     "1e308", "2147483648", "\xC2\xA0"};
    for (const graph::StageType& type : stages::table()) {
        words.push_back(" ! " + std::string(type.name));
        for (const PropertySpec& property : type.properties)
            for (const std::string_view value : split(property.type.syntax, '|'))
                words.push_back(" " + std::string(property.name) + "=" +
                                std::string(value.starts_with('N') ? "1" : value.substr(0, 16)));
    }
    return words;
}

void fuzzConfig(std::string_view input) {
    apps::Config config;
    if (!accepts([&] { config = apps::loadConfig(fileWith("config", input)); }))
        return;
    for (const auto& [name, stream] : config.streams) {
        const apps::CompletedPipeline again =
            apps::completePipeline(stream.launch.description, {.stream = name});
        require(again.description == stream.launch.description && again.published == stream.published,
                "a pipeline's process reads the description as the supervisor did");
    }
}

Texts configSeeds() {
    const std::string whole = R"(directory = "streams"
metrics = "localhost:0" # Comment.
timeout = 2.5
[streams.cam]
pipeline = "v4l2 format=nv12 width=64 height=64 ! write path=a.y4m"
group = "0"
restart = "always"
[streams."small"]
pipeline = '''subscribe stream=cam ! tee name=t ! convert width=8
    t. ! publish stream=b'''
copies = "forbid"
threads = 2
)";
    return {whole, "\xEF\xBB\xBFtimeout = '2min'\r\n[streams.a]\r\npipeline = 'pattern'\r\n",
            "streams.a.pipeline = 'read path=\"a b\" ! checksum'",
            "streams = {a = {pipeline = 'subscribe stream=b edit=1', edit-group = '0'}}"};
}

void fuzzKernelFile(std::string_view input) {
    std::string source;
    if (!accepts([&] { source = compute::readKernelFile(fileWith("kernel", input)); }))
        return;
    require(source.find('\0') == std::string::npos, "the compiler sees the whole source");
    require(std::ranges::count(source, '\n') == std::ranges::count(input, '\n'),
            "a compiler's line numbers are the file's");
}

Texts kernelFileSeeds() {
    return {"\xEF\xBB\xBF#version 450\r\n/* a */ // b\nvoid process(fl_job job, int x, int y) {}\n"};
}

void fuzzCubeFile(std::string_view input) {
    std::shared_ptr<const kernels::ColourTable> table;
    if (!accepts([&] { table = stages::readCubeFile(fileWith("table.cube", input)); }))
        return;
    const size_t side = table->cube.size;
    require(table->cube.entries.size() == side * side * side * kernels::Lookup::kEntryFloats &&
                table->curves.entries.size() == size_t(table->curves.size) * kernels::Lookup::kEntryFloats,
            "every point of a table has an entry");
    const auto finite = [](const auto& numbers) {
        return std::ranges::all_of(numbers, [](float n) { return std::isfinite(n); });
    };
    for (const kernels::Lookup* lookup : {&table->curves, &table->cube})
        require(
            lookup->size != 1 && finite(lookup->scale) && finite(lookup->offset) && finite(lookup->entries),
            "a lookup stays inside its table");
}

Texts cubeFileSeeds() {
    const std::string corners = "0 0 0\n1 0 0\n0 1 0\n1 1 0\n0 0 1\n1 0 1\n0 1 1\n1 1 1";
    return {
        "\xEF\xBB\xBFTITLE \"a\"\r\n# b\nLUT_3D_SIZE 2\nDOMAIN_MIN 0 0 0\nDOMAIN_MAX 1 2 3\n" + corners,
        "LUT_1D_SIZE 2\nLUT_1D_INPUT_RANGE -1 1\nLUT_3D_SIZE 2\nLUT_3D_INPUT_RANGE 0 1e2\n0 0 0\n1\t1\t1\n" +
            corners};
}

const bool kCubeFileTarget =
    add({.name = "cube-file", .run = fuzzCubeFile, .briefRuns = 4000, .seeds = cubeFileSeeds});
const bool kDescriptionTarget = add({.name = "description",
                                     .run = fuzzDescription,
                                     .briefRuns = 4000,
                                     .seeds = descriptionSeeds,
                                     .words = descriptionWords});
const bool kConfigTarget = add({.name = "config",
                                .run = fuzzConfig,
                                .briefRuns = 1500,
                                .seeds = configSeeds,
                                .words = descriptionWords});
const bool kKernelFileTarget =
    add({.name = "kernel-file", .run = fuzzKernelFile, .briefRuns = 2000, .seeds = kernelFileSeeds});

}  // namespace
}  // namespace framelane::fuzz
