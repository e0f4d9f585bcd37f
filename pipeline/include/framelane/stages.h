// SPDX-License-Identifier: MIT
// The built-in stages as types: `pipeline.then(stage::Convert{.format = PixelFormat::Nv12})`. Each is a plain
// value whose members are the stage's properties; one that is left out keeps its default. For a property
// that has no member, such as `name`, use `StageSpec(stage).set(key, value)`.
#pragma once

#include <framelane/interop.h>
#include <framelane/options.h>
#include <framelane/stage.h>

#include <charconv>
#include <map>

namespace framelane::stage {

enum class PatternKind : uint8_t { Bars, Moving, Noise, Counter };
enum class Memory : uint8_t { Export, Import };
enum class Fit : uint8_t { Stretch, Letterbox, Fill };
enum class Filter : uint8_t { Area, Bilinear, Nearest };
enum class Flip : uint8_t { None, Horizontal, Vertical };
enum class Align : uint8_t { Centre, TopLeft };
enum class DeinterlaceMode : uint8_t { Adaptive, Bob };
enum class DeinterlaceOutput : uint8_t { Field, Frame };
enum class Gap : uint8_t { Repeat, Skip };
enum class Match : uint8_t { Timestamp, Latest };
enum class On : uint8_t { Cpu, OpenCl, Vulkan };
enum class Provider : uint8_t { Auto, Verbs, Tcp };

namespace detail {

/// Builds a StageSpec from typed values. All of this is inline, so that the types below can gain members.
class SpecBuilder {
public:
    explicit SpecBuilder(const char* type) : spec_(type) {}
    operator StageSpec() const { return spec_; }

    template <class T>
    SpecBuilder& operator()(const std::string& key, const std::optional<T>& value) {
        return value ? (*this)(key, *value) : *this;
    }
    template <class T>
    SpecBuilder& operator()(const std::string& prefix, const std::map<std::string, T>& values) {
        for (const auto& [name, value] : values)
            (*this)(prefix + name, value);
        return *this;
    }
    template <class T>
    SpecBuilder& operator()(const std::string& key, const T& value) {
        if (std::string written = text(value); !written.empty())
            spec_.set(key, std::move(written));
        return *this;
    }

private:
    template <class Enum>
    static std::string word(Enum value, const std::vector<const char*>& words) {
        return words.at(size_t(value));
    }
    static std::string text(PatternKind value) { return word(value, {"bars", "moving", "noise", "counter"}); }
    static std::string text(Memory value) { return word(value, {"export", "import"}); }
    static std::string text(Fit value) { return word(value, {"stretch", "letterbox", "fill"}); }
    static std::string text(Filter value) { return word(value, {"area", "bilinear", "nearest"}); }
    static std::string text(Flip value) { return word(value, {"none", "horizontal", "vertical"}); }
    static std::string text(Align value) { return word(value, {"centre", "top-left"}); }
    static std::string text(DeinterlaceMode value) { return word(value, {"adaptive", "bob"}); }
    static std::string text(DeinterlaceOutput value) { return word(value, {"field", "frame"}); }
    static std::string text(Gap value) { return word(value, {"repeat", "skip"}); }
    static std::string text(Match value) { return word(value, {"timestamp", "latest"}); }
    static std::string text(On value) { return word(value, {"cpu", "opencl", "vulkan"}); }
    static std::string text(DeviceAccess value) { return word(value, {"auto", "alias", "dma"}); }
    static std::string text(Provider value) { return word(value, {"auto", "verbs", "tcp"}); }
    static std::string text(Policy value) { return word(value, {"queue", "latest"}); }
    static std::string text(Matrix value) { return word(value, {"", "bt601", "bt709", "bt2020"}); }
    static std::string text(Range value) { return word(value, {"", "limited", "full"}); }
    static std::string text(Transfer value) {
        return word(value, {"", "bt709", "srgb", "linear", "pq", "hlg"});
    }
    static std::string text(Primaries value) {
        return word(value, {"", "bt709", "bt601-ntsc", "bt601-pal", "bt2020", "dci-p3"});
    }
    static std::string text(Field value) { return word(value, {"progressive", "top-first", "bottom-first"}); }
    static std::string text(Allocator value) {
        return word(value, {"", "udmabuf", "memfd", "heap", "cma", "hugepages", ""});
    }
    static std::string text(PixelFormat value) { return toString(value); }
    static std::string text(Fraction value) { return text(value.num) + "/" + text(value.den); }
    static std::string text(const Rect& value) {
        return text(std::vector{value.x, value.y, value.width, value.height});
    }
    static std::string text(const std::string& value) { return value; }
    static std::string text(std::chrono::milliseconds value) { return text(value.count()) + "ms"; }
    static std::string text(bool value) { return value ? "true" : "false"; }

    template <class Number>
    static std::enable_if_t<std::is_arithmetic_v<Number>, std::string> text(Number value) {
        std::array<char, 32> digits{};
        return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
    }
    template <class T>
    static std::string text(const std::vector<T>& values) {
        std::string list;
        for (const T& value : values)
            list += (list.empty() ? "" : ",") + text(value);
        return list;
    }

    StageSpec spec_;
};

}  // namespace detail

// clang-format off
struct Pattern {
    std::optional<PixelFormat> format{};
    std::optional<int> width{}, height{};
    std::optional<Fraction> fps{};
    std::optional<PatternKind> kind{};
    std::optional<bool> live{};
    std::optional<uint64_t> frames{};
    Matrix matrix{};
    Range range{};
    Transfer transfer{};
    Primaries primaries{};
    std::optional<Field> field{};

    operator StageSpec() const {
        return detail::SpecBuilder("pattern")("format", format)("width", width)("height", height)("fps", fps)
            ("kind", kind)("live", live)("frames", frames)("matrix", matrix)("range", range)
            ("transfer", transfer)("primaries", primaries)("field", field);
    }
};

struct Read {
    std::string path{};
    std::optional<PixelFormat> format{};
    std::optional<int> width{}, height{};
    std::optional<Fraction> fps{};
    std::optional<size_t> stride{};
    std::vector<size_t> offsets{};
    std::optional<size_t> frameSize{};
    Matrix matrix{};
    Range range{};
    Transfer transfer{};
    Primaries primaries{};
    std::optional<Field> field{};
    std::optional<bool> loop{}, live{}, map{};
    std::optional<uint64_t> frames{};
    std::optional<bool> decode{};

    operator StageSpec() const {
        return detail::SpecBuilder("read")("path", path)("format", format)("width", width)("height", height)
            ("fps", fps)("stride", stride)("offsets", offsets)("frame-size", frameSize)("matrix", matrix)
            ("range", range)("transfer", transfer)("primaries", primaries)("field", field)
            ("loop", loop)("live", live)("map", map)("frames", frames)
            ("decode", decode);
    }
};

struct V4l2 {
    std::string device{};
    std::optional<PixelFormat> format{};
    std::optional<int> width{}, height{};
    std::optional<Fraction> fps{};
    std::optional<int> buffers{};
    std::optional<Memory> memory{};
    Allocator allocator{};
    std::optional<bool> reconnect{};
    Matrix matrix{};
    Range range{};
    Transfer transfer{};
    Primaries primaries{};
    std::optional<Field> field{};
    std::map<std::string, int64_t> controls{};
    std::optional<uint64_t> frames{};

    operator StageSpec() const {
        return detail::SpecBuilder("v4l2")("device", device)("format", format)("width", width)
            ("height", height)
            ("fps", fps)("buffers", buffers)("memory", memory)("allocator", allocator)("reconnect", reconnect)
            ("matrix", matrix)("range", range)("transfer", transfer)("primaries", primaries)("field", field)
            ("control.", controls)("frames", frames);
    }
};

struct Convert {
    std::optional<PixelFormat> format{};
    std::optional<int> width{}, height{};
    std::optional<Rect> crop{};
    std::optional<int> rotate{};  ///< Degrees clockwise: 0, 90, 180 or 270.
    std::optional<Flip> flip{};   ///< After rotating.
    std::optional<Fit> fit{};
    std::optional<Align> align{};
    std::optional<int> pad{};
    std::optional<Filter> filter{};
    Matrix matrix{};
    Range range{};
    Transfer transfer{};
    Primaries primaries{};
    std::string lut{};           ///< The path of a .cube file.
    std::optional<int> black{};  ///< The black level of Bayer input.
    std::vector<double> gains{};  ///< Red, green and blue, for Bayer input.
    std::vector<double> mean{}, stdDev{};
    std::optional<On> on{};
    std::string device{};
    std::optional<DeviceAccess> access{};

    operator StageSpec() const {
        return detail::SpecBuilder("convert")("format", format)("width", width)("height", height)
            ("crop", crop)("rotate", rotate)("flip", flip)("fit", fit)("align", align)("pad", pad)
            ("filter", filter)("matrix", matrix)("range", range)("transfer", transfer)("primaries", primaries)
            ("lut", lut)("black", black)("gains", gains)("mean", mean)("std", stdDev)("on", on)
            ("device", device)("access", access);
    }
};

struct Deinterlace {
    std::optional<DeinterlaceMode> mode{};
    std::optional<DeinterlaceOutput> output{};
    std::optional<On> on{};
    std::string device{};
    std::optional<DeviceAccess> access{};

    operator StageSpec() const {
        return detail::SpecBuilder("deinterlace")("mode", mode)("output", output)("on", on)("device", device)
            ("access", access);
    }
};

struct Rate {
    std::optional<Fraction> fps{};
    std::optional<Gap> gap{};

    operator StageSpec() const { return detail::SpecBuilder("rate")("fps", fps)("gap", gap); }
};

struct Overlay {
    std::string name{};
    std::string image{}, text{};
    std::string position{};  ///< A corner such as "top-left", "centre", or "X,Y".
    std::optional<Match> match{};
    std::optional<std::chrono::milliseconds> tolerance{};

    operator StageSpec() const {
        return detail::SpecBuilder("overlay")("name", name)("image", image)("text", text)("position", position)("match", match)("tolerance", tolerance);
    }
};

struct Compose {
    std::string name{};
    std::optional<int> columns{};
    std::vector<Rect> tiles{};  ///< One for each input.
    std::optional<PixelFormat> format{};
    std::optional<int> width{}, height{};
    std::optional<Fraction> fps{};
    std::optional<Fit> fit{};
    std::optional<On> on{};
    std::optional<Match> match{};
    std::optional<std::chrono::milliseconds> tolerance{};

    operator StageSpec() const {
        detail::SpecBuilder builder("compose");
        for (size_t input = 0; input < tiles.size(); ++input)
            builder("tile." + std::to_string(input), tiles[input]);
        return builder("name", name)("columns", columns)("format", format)("width", width)("height", height)
            ("fps", fps)("fit", fit)("on", on)("match", match)("tolerance", tolerance);
    }
};

template <On Api>
struct Kernel {
    std::string file{}, entry{}, device{};
    std::optional<bool> inPlace{};
    std::optional<PixelFormat> format{};
    std::optional<int> width{}, height{}, history{};
    std::map<std::string, double> params{};
    std::map<std::string, std::string> data{};
    std::optional<DeviceAccess> access{};
    Matrix matrix{};
    Range range{};
    Transfer transfer{};
    Primaries primaries{};
    std::optional<Field> field{};
    std::optional<Match> match{};
    std::optional<std::chrono::milliseconds> tolerance{};

    operator StageSpec() const {
        return detail::SpecBuilder(Api == On::OpenCl ? "opencl" : "vulkan")("file", file)("entry", entry)
            ("device", device)("in-place", inPlace)("format", format)("width", width)("height", height)
            ("history", history)("param.", params)("data.", data)("access", access)("matrix", matrix)
            ("range", range)("transfer", transfer)("primaries", primaries)("field", field)("match", match)
            ("tolerance", tolerance);
    }
};

struct Publish {
    std::string stream{};
    std::optional<int> wait{};
    std::vector<int> editors{};
    std::optional<std::chrono::milliseconds> deadline{}, timeout{};
    std::optional<bool> dmaBuf{};

    operator StageSpec() const {
        return detail::SpecBuilder("publish")("stream", stream)("wait", wait)("editors", editors)
            ("deadline", deadline)("timeout", timeout)("dma-buf", dmaBuf);
    }
};

struct Subscribe {
    std::string stream{};
    std::optional<int> hold{};
    std::optional<Policy> policy{};
    std::optional<int> edit{};
    std::optional<bool> reconnect{};
    std::optional<uint64_t> frames{};
    std::optional<bool> optional{};

    operator StageSpec() const {
        return detail::SpecBuilder("subscribe")("stream", stream)("hold", hold)("policy", policy)
            ("edit", edit)("reconnect", reconnect)("frames", frames)("optional", optional);
    }
};

struct Serve {
    std::string listen{}, keyFile{};
    std::optional<Provider> provider{};
    std::optional<int> wait{}, hold{};
    std::optional<std::chrono::milliseconds> timeout{};
    std::string path{};  ///< A recording to serve. The stage then stands alone.
    std::optional<bool> encrypt{};
    std::string group{};

    operator StageSpec() const {
        return detail::SpecBuilder("serve")("listen", listen)("key-file", keyFile)("provider", provider)
            ("wait", wait)("hold", hold)("timeout", timeout)("path", path)("encrypt", encrypt)("group", group);
    }
};

struct Pull {
    std::string from{}, keyFile{};
    std::optional<Provider> provider{};
    std::optional<int> hold{};
    std::optional<Policy> policy{};
    std::optional<bool> reconnect{};
    std::optional<std::chrono::milliseconds> timeout{};
    std::optional<uint64_t> start{}, frames{};
    std::optional<bool> encrypt{};

    operator StageSpec() const {
        return detail::SpecBuilder("pull")("from", from)("key-file", keyFile)("provider", provider)
            ("hold", hold)
            ("policy", policy)("reconnect", reconnect)("timeout", timeout)("start", start)("frames", frames)
            ("encrypt", encrypt);
    }
};
// clang-format on

using OpenCl = Kernel<On::OpenCl>;
using Vulkan = Kernel<On::Vulkan>;

struct Cuda {
    std::optional<int> device{};

    operator StageSpec() const { return detail::SpecBuilder("cuda")("device", device); }
};

struct Tee {
    std::string name{};

    operator StageSpec() const { return detail::SpecBuilder("tee")("name", name); }
};

struct Queue {
    std::optional<int> hold{};
    std::optional<Policy> policy{};

    operator StageSpec() const { return detail::SpecBuilder("queue")("hold", hold)("policy", policy); }
};

/// `codec` is one of the coded formats: H264, Hevc, Mjpeg, Ffv1 or ProRes.
struct Encode {
    std::optional<PixelFormat> codec{};
    std::string encoder{};
    std::optional<int64_t> bitrate{};
    std::optional<PixelFormat> format{};
    std::map<std::string, std::string> options{};

    operator StageSpec() const {
        return detail::SpecBuilder("encode")("codec", codec)("encoder", encoder)("bitrate", bitrate)(
            "format", format)("option.", options);
    }
};

struct Decode {
    operator StageSpec() const { return StageSpec("decode"); }
};

struct Write {
    std::string path{}, container{}, gap{};
    std::optional<int> start{};
    std::optional<std::chrono::milliseconds> segment{};
    std::string keep{};  ///< A count, a time or a size: "24", "48h" or "500G".
    std::optional<std::chrono::milliseconds> pre{}, trigger{};
    /// The rest are as in Encode, for a file that needs raw frames to be encoded.
    std::optional<PixelFormat> codec{};
    std::string encoder{};
    std::optional<int64_t> bitrate{};
    std::optional<PixelFormat> format{};
    std::map<std::string, std::string> options{};

    operator StageSpec() const {
        return detail::SpecBuilder("write")("path", path)("container", container)("gap", gap)("start", start)(
            "segment", segment)("keep", keep)("pre", pre)("trigger", trigger)("codec", codec)(
            "encoder", encoder)("bitrate", bitrate)("format", format)("option.", options);
    }
};

struct Checksum {
    std::string path{};

    operator StageSpec() const { return detail::SpecBuilder("checksum")("path", path); }
};

struct Display {
    std::string device{}, connector{};

    operator StageSpec() const {
        return detail::SpecBuilder("display")("device", device)("connector", connector);
    }
};

struct View {
    std::string listen{}, tokenFile{}, certificate{}, privateKey{};
    std::optional<int> width{}, quality{};
    std::string streams{};  ///< A comma list of published streams, or "*". The stage then stands alone.

    operator StageSpec() const {
        return detail::SpecBuilder("view")("listen", listen)("token-file", tokenFile)(
            "certificate", certificate)("private-key", privateKey)("width", width)("quality", quality)(
            "streams", streams);
    }
};

struct Discard {
    operator StageSpec() const { return StageSpec("discard"); }
};

}  // namespace framelane::stage
