// SPDX-License-Identifier: MIT
#include "compute/convert/device_plan.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "compute/convert/blocks.h"
#include "compute/convert/source.h"
#include "kernels/sensor_levels.h"

namespace framelane::compute::convert {
namespace {

/// A block with more reads than this keeps its loops, which bounds the time to compile.
constexpr int kMostUnrolledReads = 168;
constexpr int kLines = 2 * kGrids * kGrids;

constexpr std::string_view kLanguageDefines = R"(#ifdef __OPENCL_VERSION__
#define FL_ALWAYS_UNROLL _Pragma("unroll")
#define FL_NEVER_UNROLL _Pragma("unroll 1")
#pragma clang diagnostic ignored "-Wconstant-logical-operand"
#else
#extension GL_EXT_control_flow_attributes : require
#define FL_ALWAYS_UNROLL [[unroll]]
#define FL_NEVER_UNROLL [[dont_unroll]]
#endif
#define FL_TABLE(i) fl_int(fl_read32(job, FL_TABLE_SLOT, i, 0))
)";

/// Where the device code finds a setting.
enum class Home : uint8_t { Constant, Table, Values };

/// Defines each setting as a macro, so that the device code reads the same wherever the setting lives.
class DevicePlanWriter {
public:
    DevicePlanWriter(const kernels::Conversion& conversion, Build build)
        : conversion_(conversion),
          blocks_(conversion),
          specialised_(build == Build::Specialised),
          shape_(specialised_ ? Home::Constant : Home::Table) {}

    DevicePlan write(Alignment alignment) && {
        plan_.source = {.text = std::string(kSource),
                        .buffers = kTableSlot + 1,
                        .written = ((1U << kernels::kMaxFormatPlanes) - 1) << kOutputSlot,
                        .defines = std::string(kLanguageDefines)};
        plan_.grid = {blocks_.across, blocks_.down};
        number(Home::Constant, "OUT_SLOT", kOutputSlot);
        number(Home::Constant, "TABLE_SLOT", kTableSlot);
        define("SPECIALISED", specialised_ ? "1" : "0");
        define("UNROLL", specialised_ ? "FL_ALWAYS_UNROLL" : "FL_NEVER_UNROLL");
        list(specialised_ ? Home::Constant : Home::Values, "ALIGNED", 2,
             [&](int side) { return side == 0 ? alignment.input : alignment.output; });
        describeFormats();
        describeMosaic();
        describeColour();
        describeBlocks();
        describeSizes();
        describeTurn();
        describeTransform();
        describeTaps();
        describeColourTable();
        describeSlices();
        return std::move(plan_);
    }

private:
    void define(std::string_view name, std::string_view text) {
        plan_.source.defines += fmt::format("#define FL_{} {}\n", name, text);
    }

    // An expression for `numbers[n]`.
    std::string place(Home home, const std::vector<int>& numbers) {
        if (home == Home::Constant) {
            std::string text = "(";
            for (size_t n = 0; n + 1 < numbers.size(); ++n)
                text += fmt::format("(n) == {} ? {} : ", n, numbers[n]);
            return text + fmt::format("{})", numbers.back());
        }
        std::vector<uint32_t>& words = home == Home::Table ? plan_.table : plan_.values;
        const std::string index = fmt::format("{}{}", words.size(), numbers.size() > 1 ? " + (n)" : "");
        words.insert(words.end(), numbers.begin(), numbers.end());
        return home == Home::Table ? fmt::format("FL_TABLE({})", index)
                                   : fmt::format("fl_int(fl_value(job, {}))", index);
    }

    void number(Home home, std::string_view name, int value) { define(name, place(home, {value})); }

    void list(Home home, const std::string& name, int count, const std::function<int(int)>& at) {
        std::vector<int> numbers(count);
        for (int n = 0; n < count; ++n)
            numbers[n] = at(n);
        define(name + "(n)", place(home, numbers));
    }

    // Floats are passed as their bits, so that no compiler rounds them differently.
    void floats(const std::string& name, int count, const std::function<double(int)>& at) {
        floats(shape_, name, count, at);
    }

    void floats(Home home, const std::string& name, int count, const std::function<double(int)>& at) {
        list(home, name + "_BITS", count, [&](int n) { return std::bit_cast<int>(float(at(n)) + 0.0F); });
        define(name + "(n)", fmt::format("fl_as_float(fl_uint(FL_{}_BITS(n)))", name));
    }

    void describeFormats() {
        const auto format = [&](int side) { return side == 0 ? blocks_.from : blocks_.to; };
        const auto component = [&](int n) { return format(n / 4).components[n % 4]; };
        list(shape_, "V210", 2, [&](int side) { return format(side).format == PixelFormat::V210; });
        list(shape_, "DEPTH", 2, [&](int side) { return format(side).depth; });
        list(shape_, "PLANE", 8, [&](int n) { return component(n).plane; });
        list(shape_, "FIRST_BIT", 8,
             [&](int n) { return 8 * component(n).offset + component(n).firstBit + format(n / 4).padBits; });
        list(shape_, "STEP_BITS", 8, [&](int n) { return 8 * component(n).step; });
        const auto bits = [&](int n) {
            return component(n).bits != 0 ? component(n).bits : format(n / 4).depth;
        };
        list(shape_, "BITS", 8, bits);
        // From a field to a code value in the input, and back in the output.
        floats("FIELD_SCALE", 8, [&](int n) {
            const double scale = (std::ldexp(1, format(n / 4).depth) - 1) / (std::ldexp(1, bits(n)) - 1);
            return n < 4 ? scale : 1 / scale;
        });
        const kernels::FormatInfo& from = blocks_.from;
        number(shape_, "READS_WHOLE_WORDS",
               from.depth > 8 && from.components[0].step != 0 && from.padBits == 0 && !from.hasBitFields());
        number(shape_, "WRITES_FLOATS", blocks_.to.isFloat);
    }

    // The levels are data, so that a new white balance needs no new program.
    void describeMosaic() {
        const kernels::FormatInfo& from = blocks_.from;
        define("MOSAIC", from.isMosaic() ? "1" : "0");
        if (!from.isMosaic())
            return;
        const auto red = int(from.mosaic.find('r'));
        const kernels::SensorLevels levels(conversion_);
        list(shape_, "RED_AT", 2, [&](int axis) { return axis == 0 ? red % 2 : red / 2; });
        number(shape_, "MIPI_LOW_BITS", from.components[0].step == 0 ? from.depth - 8 : 0);
        list(Home::Table, "MOSAIC_SIZE", 2,
             [&](int axis) { return axis == 0 ? conversion_.input.width : conversion_.input.height; });
        number(Home::Table, "BLACK", levels.black);
        floats(Home::Table, "SENSOR_GAIN", 3, [&](int c) { return levels.gain[c]; });
    }

    void describeColour() {
        const kernels::ColourMap& map = blocks_.colour;
        // A mean of codes is in range. Rounding errors could take it out only in 16 bits.
        bool keepsCodes = blocks_.from.depth == blocks_.to.depth && blocks_.to.depth < 16 && !map.mixes();
        for (int k = 0; k < blocks_.to.componentCount; ++k)
            keepsCodes = keepsCodes && map.gain[k][k] == 1 && map.offset[k] == 0;
        number(shape_, "CLAMPS", !keepsCodes || conversion_.transform);
        floats("GAIN", 16, [&](int n) { return map.gain[n / 4][n % 4]; });
        floats("OFFSET", 4, [&](int k) { return map.offset[k]; });
        floats("LOW", 4, [&](int k) { return map.low[k]; });
        floats("HIGH", 4, [&](int k) { return map.high[k]; });
        floats("BARS", 4, [&](int k) { return conversion_.hasBars() ? map.bars[k] : 0; });
    }

    void describeBlocks() {
        const auto wordsBefore = [&](int plane) {
            int words = 0;
            for (int earlier = 0; earlier < plane; ++earlier)
                words += blocks_.wordsAcross(earlier) * blocks_.wordsDown(earlier);
            return words;
        };
        // No format has more than three words for each pixel.
        number(
            Home::Constant, "MOST_WORDS",
            specialised_ ? wordsBefore(kernels::kMaxFormatPlanes) : kWidestBlock * kernels::kMaxFormatPlanes);
        number(shape_, "RAGGED", blocks_.ragged);
        list(shape_, "WRITES", kGrids, [&](int grid) { return blocks_.writes[grid]; });
        list(shape_, "SAMPLES_ACROSS", kGrids, [&](int grid) { return blocks_.samplesAcross(grid); });
        list(shape_, "SAMPLES_DOWN", kGrids, [&](int grid) { return blocks_.samplesDown(grid); });
        list(shape_, "WORDS_ACROSS", kernels::kMaxFormatPlanes,
             [&](int plane) { return blocks_.wordsAcross(plane); });
        list(shape_, "WORDS_DOWN", kernels::kMaxFormatPlanes,
             [&](int plane) { return blocks_.wordsDown(plane); });
        list(shape_, "FIRST_WORD", kernels::kMaxFormatPlanes, wordsBefore);
    }

    void describeSizes() {
        const kernels::FormatInfo& to = blocks_.to;
        const VideoFormat& output = conversion_.output;
        const auto onGrids = [&](const std::string& name, int pixels, int shift) {
            list(Home::Values, name, kGrids,
                 [&](int grid) { return grid == 0 ? pixels : (pixels + (1 << shift) - 1) >> shift; });
        };
        number(Home::Values, "BLOCKS", blocks_.across);
        list(Home::Values, "ROW_BYTES", kernels::kMaxFormatPlanes,
             [&](int plane) { return int(to.rowBytes(plane, output.width)); });
        list(Home::Values, "ROWS", kernels::kMaxFormatPlanes,
             [&](int plane) { return to.rows(plane, output.height); });
        onGrids("GRID_SPAN", output.width, to.chromaShiftX);
        onGrids("PICTURE_X", conversion_.picture.x, to.chromaShiftX);
        onGrids("PICTURE_Y", conversion_.picture.y, to.chromaShiftY);
        onGrids("PICTURE_WIDTH", conversion_.picture.width, to.chromaShiftX);
        onGrids("PICTURE_HEIGHT", conversion_.picture.height, to.chromaShiftY);
    }

    void describeTurn() {
        const kernels::Turn turn = conversion_.turn;
        number(shape_, "TRANSPOSES", turn.transposes);
        list(shape_, "REVERSES", 2, [&](int axis) { return axis == 0 ? turn.reversesX : turn.reversesY; });
    }

    void describeTransform() {
        const kernels::ColourTransform* transform = conversion_.transform.get();
        define("TRANSFORMS", transform ? "1" : "0");
        if (!transform)
            return;
        const kernels::ColourMap map = kernels::afterTransforming(conversion_);
        floats("OUT_GAIN", 9, [&](int n) { return map.gain[n / 3][n % 3]; });
        floats("OUT_OFFSET", 3, [&](int k) { return map.offset[k]; });
        floats("OUT_LOW", 3, [&](int k) { return map.low[k]; });
        floats("OUT_HIGH", 3, [&](int k) { return map.high[k]; });
        define("HAS_TABLE", transform->table ? "1" : "0");
        if (const kernels::ColourTable* table = transform->table.get())
            return list(shape_, "HAS_LOOKUP", 2,
                        [&](int n) { return (n == 0 ? table->curves : table->cube).size != 0; });
        using namespace kernels;
        const std::pair<const char*, float> constants[] = {
            {"HDR_PEAK", kHdrPeak}, {"PQ_PEAK", kPqPeak},     {"PQ_M1", kPqM1},
            {"PQ_M2", kPqM2},       {"PQ_C1", kPqC1},         {"PQ_C2", kPqC2},
            {"PQ_C3", kPqC3},       {"HLG_A", kHlgA},         {"HLG_B", kHlgB},
            {"HLG_C", kHlgC},       {"HLG_GAMMA", kHlgGamma}, {"HLG_SCENE_GAIN", kHlgSceneGain},
            {"KNEE", kToneKnee}};
        for (const auto& [name, value] : constants)
            define(name, fmt::format("{:.9e}f", value));
        const std::pair<const char*, Transfer> transfers[] = {{"BT709", Transfer::Bt709},
                                                              {"SRGB", Transfer::Srgb},
                                                              {"PQ", Transfer::Pq},
                                                              {"HLG", Transfer::Hlg}};
        for (const auto& [name, value] : transfers)
            number(Home::Constant, name, int(value));
        list(shape_, "TRANSFER", 2,
             [&](int side) { return int(side == 0 ? transform->from : transform->to); });
        floats("LUMINANCE", 6, [&](int n) {
            return (n < 3 ? transform->inputLuminance : transform->outputLuminance)[n % 3];
        });
        number(shape_, "CHANGES_PRIMARIES", transform->changesPrimaries);
        floats("PRIMARIES", 9, [&](int n) { return transform->primariesMatrix[n / 3][n % 3]; });
        number(shape_, "TONE_MAPS", transform->toneMaps);
        number(Home::Constant, "TONE_TERMS", int(kToneCurve.size()));
        floats(Home::Constant, "TONE_CURVE", int(kToneCurve.size()), [&](int n) { return kToneCurve[n]; });
    }

    // After the taps. Each of the two lookups is its size, scales and offsets, and then its entries.
    void describeColourTable() {
        if (!conversion_.transform || !conversion_.transform->table)
            return;
        const kernels::ColourTable& table = *conversion_.transform->table;
        const std::array lookups{&table.curves, &table.cube};
        list(Home::Values, "LOOKUP", 2, [&](int n) {
            const auto begin = int(plan_.table.size());
            const kernels::Lookup& lookup = *lookups[n];
            plan_.table.push_back(lookup.size);
            for (const std::span<const float> part :
                 {std::span<const float>(lookup.scale), {lookup.offset}, {lookup.entries}})
                for (const float value : part)
                    plan_.table.push_back(std::bit_cast<uint32_t>(value));
            return begin;
        });
    }

    // Last in the table, because the entries vary in length, and the general program's settings must not
    // move.
    void describeTaps() {
        const auto& paths = blocks_.paths;
        // A tap of a mosaic is nine reads. Mesa 22's lavapipe takes minutes to compile a few of those in a
        // row.
        const bool unrolled = specialised_ && !blocks_.from.isMosaic() && blocks_.slices == 0 &&
                              blocks_.reads() <= kMostUnrolledReads;
        define("UNROLL_TAPS", unrolled ? "FL_ALWAYS_UNROLL" : "FL_NEVER_UNROLL");
        number(Home::Values, "FIELDS", conversion_.input.field == Field::Progressive ? 1 : 2);
        list(shape_, "READS", int(paths.size()), [&](int path) { return paths[path].reads; });
        list(unrolled ? Home::Constant : Home::Values, "OWN_SAMPLES", int(paths.size()),
             [&](int path) { return paths[path].ownSamples; });
        list(unrolled ? Home::Constant : Home::Values, "TAPS", kLines,
             [&](int line) { return paths[line / 2].taps[line % 2].maxCount; });
        list(shape_, "BOXES", kLines, [&](int line) { return paths[line / 2].boxes[line % 2]; });
        list(Home::Values, "ENTRIES", kLines,
             [&](int line) { return appendEntries(paths[line / 2].taps[line % 2]); });
    }

    void describeSlices() {
        define("SLICED", blocks_.slices == 0 ? "0" : "1");
        if (blocks_.slices == 0)
            return;
        plan_.source.buffers = kSumsSlot + 1;
        plan_.source.written |= 1U << kSumsSlot;
        number(Home::Constant, "SUMS_SLOT", kSumsSlot);
        number(Home::Values, "SLICES", blocks_.slices);
        number(Home::Values, "SUMMING", 0);
        const Rect& picture = conversion_.picture;
        Summing summing{plan_.values,
                        {picture.width, picture.height * blocks_.slices},
                        picture.width * blocks_.paths.size() * 4 * sizeof(float)};
        summing.values.back() = 1;
        plan_.summing = std::move(summing);
    }

    // Returns where in the table the new entries begin.
    int appendEntries(const kernels::Taps& taps) {
        std::vector<uint32_t>& table = plan_.table;
        const auto begin = int(table.size());
        for (int i = 0; i < taps.size(); ++i) {
            table.push_back(taps.first[i] | taps.last(i) << 16);
            for (int k = 0; k < taps.maxCount; ++k)
                table.push_back(std::bit_cast<uint32_t>(taps.weight(i, k)));
        }
        return begin;
    }

    const kernels::Conversion& conversion_;
    Blocks blocks_;
    bool specialised_;
    Home shape_;  ///< Of the settings that a specialised program is compiled for.
    DevicePlan plan_;
};

}  // namespace

DevicePlan makeDevicePlan(const kernels::Conversion& conversion, Build build, Alignment alignment) {
    return DevicePlanWriter(conversion, build).write(alignment);
}

}  // namespace framelane::compute::convert
