// SPDX-License-Identifier: MIT
// Descriptions, properties and the text that users type.
#include <framelane/description.h>

#include <random>

#include "base/text.h"
#include "graph/histogram.h"
#include "tests/unit/core/fixtures.h"

namespace framelane::test {
namespace {

/// One spelling for each meaning.
std::string meaningOf(std::string_view description) {
    std::string text;
    for (const Chain& chain : parseDescription(description)) {
        text += "<" + chain.from + ">";
        for (const StageSpec& stage : chain.stages) {
            text += stage.type();
            for (const auto& [key, value] : stage.properties())
                text.append("[").append(key).append(":").append(value).append("]");
            text += ";";
        }
    }
    return text;
}

TEST(Description, ReadsTheSameHoweverItIsTyped) {
    for (const char* text : {
             "a x=1 ! tee name=t ! b  t. ! c y=2",
             "a x=1!tee name=t!b t.!c y=2",
             "  a  x = 1\t!\ttee name='t' ! b\n  t. ! c y=\"2\"\n",
             "\xEF\xBB\xBF"
             "a x=1 ! \\\r\n tee name=t ! b\r\n t. ! \\\n c\xC2\xA0y=2\r\n",
         })
        EXPECT_EQ(meaningOf(text), "<>a[x:1];tee[name:t];b;<t>c[y:2];") << text;
}

TEST(Description, ValuesKeepTheirText) {
    EXPECT_EQ(meaningOf(R"(a p="my clip!.y4m" q='c:\d"' r=bob's s=a\ b t="\"\\" u= v=x=y w=é)"),
              R"(<>a[p:my clip!.y4m][q:c:\d"][r:bob's][s:a b][t:"\][u:][v:x=y][w:é];)");
}

TEST(Description, EachMistakeIsNamedWithItsRemedy) {
    const std::tuple<std::string, const char*, const char*> mistakes[] = {
        {" \n", "is empty", "try: pattern"},
        {"pattern !", "the end of the description", "each side"},
        {"pattern ! ! discard", "name is missing", "each side"},
        {"pattern discard", "'discard' is neither", "join stages with '!'"},
        {"pattern ! width=3", "before any stage", "behind its stage"},
        {"pattern ! video/x-raw,format=NV12 ! discard", "no caps", "convert format="},
        {"pattern name='x ! discard", "does not end", "close it"},
        {"pattern name='x'y ! discard", "closing quote", "whole value"},
        {"pattern frames=1 frames=2 ! discard", "'frames' is given twice", "keep one"},
        {"patern ! discard", "no stage 'patern'", "did you mean 'pattern'"},
        {"videotestsrc ! discard", "no stage 'videotestsrc'", "did you mean 'pattern'"},
        {"pattern ! queue hlod=2 ! discard", "queue: there is no property 'hlod'", "did you mean 'hold'"},
        {"pattern ! queue hold=0 ! discard", "queue: hold='0' is not", "from 1 to 1024"},
        {"pattern ! queue policy=new ! discard", "policy='new'", "latest, queue"},
        {"pattern frames=-1 ! discard", "frames='-1'", "0 or more"},
        {"pattern frames=99999999999999999999 ! discard", "frames=", "whole number"},
        {"queue ! discard", "queue: it has no input", "start with a source"},
        {"pattern ! pattern", "pattern-2: a source cannot follow", "one source"},
        {"pattern ! discard ! discard", "discard-2: it cannot follow discard", "tee name=t"},
        {"pattern ! queue", "queue: nothing takes its frames", "! discard"},
        {"pattern ! tee name=t ! discard u. ! discard", "no tee named 'u'", "tee name=t"},
        {"pattern ! queue name=q ! discard q. ! discard", "no tee named 'q'", "tee name=t"},
        {"pattern ! tee name=t ! discard t. discard", "needs '!'", "t. ! discard"},
        {"pattern ! compose name=c ! discard  pattern ! d.", "pattern-2: there is no stage named 'd'",
         "compose name=c"},
        {"pattern ! compose name=c ! tee name=t ! discard  t. ! c.", "c: its frames come back to it",
         "c ! t ! c"},
        {"compose name=c ! discard", "c: it has no input", "'! c.'"},
        {"pattern ! convert name=c ! discard  pattern ! c.", "c: it takes one input, and has 2", "compose"},
        {"pattern name=p ! discard  pattern ! p.", "p: it is a source", "compose"},
        {"pattern ! compose name=c  pattern ! c. ! discard", "a chain ends where it joins", "c. ! ..."},
        {"pattern ! discard ! c.", "c: it cannot follow discard", "tee name=t"},
        {"pattern ! rate ! discard", "rate: it needs a value for fps", "fps=30"},
        {"pattern name=a ! discard name=a", "two stages are named 'a'", "rename"},
        {"pattern name='a\nb' ! discard", "a\\x0ab", "control characters"},
        {std::string("pattern\0", 8), "NUL", "UTF-8"},
        {std::string(70000, ' '), "70000 bytes", "65536"},
    };
    for (const auto& mistake : mistakes) {
        const auto& text = std::get<0>(mistake);
        EXPECT_TRUE(fails([&] { Pipeline::parse(text).run(); }, ErrorCode::BadInput,
                          {std::get<1>(mistake), std::get<2>(mistake)}))
            << text.substr(0, 80);
    }
}

TEST(Description, IsPrintedSoThatItReadsTheSame) {
    const std::string text = R"(a p="my \"clip\"!" q="" ! tee name=t ! c.  t. ! b ! c.  d name=c  c. ! e)";
    EXPECT_EQ(toString(parseDescription(text)), text);
}

TEST(Description, TheNumberOfStagesIsLimited) {
    std::string text = "pattern";
    for (int index = 0; index < 256; ++index)
        text += " ! queue";
    EXPECT_TRUE(fails([&] { Pipeline::parse(text); }, ErrorCode::BadInput, {"256 stages"}));
}

TEST(Description, RandomTextIsReadOrRefusedAsBadInput) {
    const char* const pieces[] = {"pattern", "tee", "queue", "discard", "name", "hold", "t",
                                  "t.",      "=",   "!",     " ! ",     " ",    "'",    "\"",
                                  "\\",      "\n",  "1",     ",",       "/",    "\xC2", "\xEF\xBB"};
    std::mt19937 random(1);
    int accepted = 0;
    for (int round = 0; round < 5000; ++round) {
        std::string text = round % 2 ? "pattern ! " : "";
        for (unsigned count = random() % 8; count > 0; --count)
            text += pieces[random() % std::size(pieces)];
        try {
            Pipeline::parse(text);
            ++accepted;
        } catch (const Error& error) {
            ASSERT_EQ(error.code(), ErrorCode::BadInput) << text;
        }
    }
    EXPECT_GT(accepted, 20);
}

TEST(Description, TimesTakeEveryUnit) {
    const std::vector<PropertySpec> specs = {{"wait", value::duration(), "", ""}};
    for (const auto& [text, milliseconds] :
         {std::pair("250", 250), {"1ms", 1}, {"0.5 S", 500}, {"2min", 120'000}, {"24h", 86'400'000}})
        EXPECT_EQ(Properties("x", specs, {{"wait", text}}).get<std::chrono::milliseconds>("wait").count(),
                  milliseconds);
    for (const char* text : {"25h", "0ms", "1m", "min"})
        EXPECT_THROW(Properties("x", specs, {{"wait", text}}), Error) << text;
}

TEST(Text, RatesAreExact) {
    EXPECT_EQ(parseFraction("60"), (Fraction{60, 1}));
    EXPECT_EQ(parseFraction("60000/1001"), (Fraction{60000, 1001}));
    EXPECT_EQ(parseFraction("50:2"), (Fraction{25, 1}));
    EXPECT_EQ(parseFraction("29.97"), (Fraction{30000, 1001}));
    EXPECT_EQ(parseFraction("23.976"), (Fraction{24000, 1001}));
    EXPECT_EQ(parseFraction("12.5"), (Fraction{25, 2}));
    for (const char* wrong : {"", "1/0", "-30", "30fps", "nan", "1e99", "29,97", "1/2/3", "4294967297/2"})
        EXPECT_FALSE(parseFraction(wrong)) << wrong;
}

TEST(Text, QuotedTextStaysOneShortValidLine) {
    EXPECT_EQ(quote("a\nb\x1b"), "'a\\x0ab\\x1b'");
    EXPECT_EQ(quote("aéb", 2), "'a...'");
}

TEST(Text, FormatsGoByEveryonesNames) {
    for (const char* name : {"i420", "I420", "yuv420p", "YUV420P", "fourcc:YU12"})
        EXPECT_EQ(parsePixelFormat(name), PixelFormat::I420) << name;
    for (const uint32_t code : {fourcc('B', 'G', '1', '0'), fourcc('Y', '1', '0', ' '), 0x80FF0122U})
        EXPECT_EQ(parsePixelFormat(toString(PixelFormat{code})), PixelFormat{code});
    EXPECT_TRUE(fails([] { parsePixelFormat("nv13"); }, ErrorCode::BadInput, {"'nv13'", "nv12"}));
}

TEST(Histogram, PercentilesAreWithinTwoPercent) {
    graph::Histogram histogram;
    EXPECT_EQ(histogram.percentile(0.5), 0U);
    for (uint64_t value = 1; value <= 10000; ++value)
        histogram.add(value);
    EXPECT_EQ(histogram.percentile(0.005), 50U);
    EXPECT_NEAR(histogram.percentile(0.50), 5000, 100);
    EXPECT_NEAR(histogram.percentile(0.99), 9900, 198);
    histogram.add(UINT64_MAX);
    EXPECT_NEAR(histogram.percentile(1), UINT32_MAX, 0.02 * UINT32_MAX);
}

TEST(TypedStages, SpellWhatADescriptionWould) {
    const auto same = [](const StageSpec& typed, std::string_view text) {
        const StageSpec parsed = parseDescription(text).front().stages.front();
        EXPECT_EQ(typed.type(), parsed.type());
        EXPECT_EQ(typed.properties(), parsed.properties());
    };
    same(stage::Convert{.format = PixelFormat::RgbpF32,
                        .width = 640,
                        .crop = Rect{2, 4, 6, 8},
                        .fit = stage::Fit::Letterbox,
                        .matrix = Matrix::Bt709,
                        .mean = {0.485, 0.5, 1},
                        .on = stage::On::Vulkan},
         "convert format=rgbp-f32 width=640 crop=2,4,6,8 fit=letterbox matrix=bt709 mean=0.485,0.5,1 "
         "on=vulkan");
    same(stage::V4l2{.fps = Fraction{30000, 1001},
                     .memory = stage::Memory::Import,
                     .allocator = Allocator::Heap,
                     .reconnect = false,
                     .controls = {{"hue", -3}}},
         "v4l2 fps=30000/1001 memory=import allocator=heap reconnect=false control.hue=-3");
    same(stage::V4l2{.allocator = Allocator::PreferDmaBuf}, "v4l2");
    same(stage::OpenCl{.file = "a b.cl", .inPlace = true, .params = {{"gain", 1.5}}},
         "opencl file='a b.cl' in-place=true param.gain=1.5");
    same(stage::Publish{.stream = "cam", .editors = {1, 2}, .deadline = std::chrono::seconds(2)},
         "publish stream=cam editors=1,2 deadline=2000ms");
    same(stage::Queue{.policy = Policy::Latest}, "queue policy=latest");
}

}  // namespace
}  // namespace framelane::test
