// SPDX-License-Identifier: MIT
// Properties that change while a pipeline runs.
#include "tests/unit/core/fixtures.h"

namespace framelane::test {
namespace {

/// Each pixel of a row is its own column's number.
Frame columnNumbers() {
    Frame frame = filledFrame(0);
    const WriteView view = frame.write();
    for (int y = 0; y < kSmall.height; ++y)
        for (int x = 0; x < kSmall.width; ++x)
            view.plane(0).row(y)[size_t(x)] = uint8_t(x);
    return frame;
}

class LiveChange : public testing::Test {
protected:
    void start(const std::string& stages) { pipeline_.then(stages).then(output_.stage()).start(); }

    /// The first column that the next frame shows, and its width.
    std::pair<int, int> nextView() {
        input_.push(columnNumbers());
        const Frame frame = output_.pull();
        return {frame.read().plane(0).data[0], frame.format().width};
    }

    Input input_;
    Output output_;
    Pipeline pipeline_{input_.stage()};
};

TEST_F(LiveChange, CropMovesResizesAndReturnsToItsDefault) {
    start("convert crop=4,0,8,6");
    EXPECT_EQ(nextView(), std::pair(4, 8));
    pipeline_.set("convert", "crop", "20,0,16,6");
    EXPECT_EQ(nextView(), std::pair(20, 16));
    pipeline_.set({"convert.crop="});
    EXPECT_EQ(nextView(), std::pair(0, 48));
}

TEST_F(LiveChange, ABadValueIsRefusedAndChangesNothing) {
    start("convert name=a.b crop=4,0,16,6 ! convert name=second crop=0,0,12,6");
    EXPECT_EQ(nextView(), std::pair(4, 12));
    const std::pair<std::vector<std::string>, const char*> mistakes[] = {
        {{"a.b.crop=40,0,16,6"}, "a.b: crop=40,0,16,6 does not lie inside"},
        {{"a.b.crop=0,0,8,6"}, "second: crop=0,0,12,6 does not lie inside"},
        {{"a.b.crop=left"}, "crop='left' is not"},
        {{"a.b.crop=8,0,16,6", "second.crop=99,0,1,1"}, "second: crop=99"},
        {{"a.b.width=8"}, "only crop, black, gains can change"},
        {{"a.b.corp=0,0,8,6"}, "did you mean 'crop'"},
        {{"secnd.crop=0,0,8,6"}, "did you mean 'second'"},
        {{"crop"}, "not STAGE.PROPERTY=VALUE"},
    };
    for (const auto& mistake : mistakes) {
        EXPECT_TRUE(fails([&] { pipeline_.set(mistake.first); }, ErrorCode::BadInput, {mistake.second}));
        EXPECT_EQ(nextView(), std::pair(4, 12)) << mistake.second;
    }
    pipeline_.checkSet({"a.b.crop=8,0,16,6"});
    EXPECT_EQ(nextView(), std::pair(4, 12));
    pipeline_.set({"a.b.crop=8,0,8,6", "second.crop=2,0,4,6"});
    EXPECT_EQ(nextView(), std::pair(10, 4));
}

TEST_F(LiveChange, OneThatWouldEndARecordingIsRefused) {
    const TempDir folder;
    start("convert crop=0,0,8,6 ! tee name=t ! write path=" + folder / "a.y4m" + "  t. ! queue");
    nextView();
    EXPECT_TRUE(fails([&] { pipeline_.set({"convert.crop=0,0,16,6"}); }, ErrorCode::BadInput,
                      {"write: ", "Y4M holds only one"}));
    pipeline_.set({"convert.crop=8,0,8,6"});
    EXPECT_EQ(nextView(), std::pair(8, 8));
}

TEST_F(LiveChange, ARecordingIsGuardedWhileItsFirstFrameIsStillOnItsWay) {
    const TempDir folder;
    const auto gate = std::make_shared<Counter>();
    pipeline_.then("convert crop=0,0,8,6 ! tee name=t").then([gate](const Frame&) { gate->reaches(1); });
    start("write path=" + folder / "a.y4m" + "  t. ! queue");
    nextView();
    EXPECT_TRUE(fails([&] { pipeline_.set({"convert.crop=0,0,16,6"}); }, ErrorCode::BadInput, {"write: "}));
    gate->add();
    input_.close();
    pipeline_.wait();
}

TEST(LiveRate, ChangesWithNoJumpInTimeWhileTheStageIsHeldUp) {
    Output output(1);
    Pipeline pipeline = Pipeline::parse("pattern format=gray8 width=8 height=2 fps=100 ! rate fps=50");
    pipeline.then(output.stage()).start();
    Metadata last = output.pull().metadata();
    pipeline.set("rate", "fps", "10");
    for (int slow = 0; slow < 3;) {
        const Frame frame = output.pull();
        EXPECT_EQ(frame.metadata().timestampNs, last.timestampNs + last.durationNs);
        last = frame.metadata();
        EXPECT_EQ(last.durationNs, 1000 * kMillisecond / frame.format().rate.num);
        slow += frame.format().rate.num == 10;
    }
    EXPECT_TRUE(fails([&] { pipeline.set("rate", "fps", "0"); }, ErrorCode::BadInput, {"rate above zero"}));
}

TEST(LiveRate, NothingChangesBeforeOrAfterTheRun) {
    Pipeline pipeline = Pipeline::parse("pattern frames=1 width=8 height=8 ! rate fps=50 ! discard");
    EXPECT_TRUE(fails([&] { pipeline.set("rate", "fps", "10"); }, ErrorCode::BadInput, {"not running"}));
    pipeline.run();
    EXPECT_TRUE(fails([&] { pipeline.set("rate", "fps", "10"); }, ErrorCode::BadInput, {"not running"}));
}

}  // namespace
}  // namespace framelane::test
