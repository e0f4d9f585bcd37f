// SPDX-License-Identifier: MIT
// Nothing is left behind. GLib's criticals fail any of these tests.
#include "launch.h"

namespace framelane::test {
namespace {

class Leaks : public GstTest {
protected:
    struct Counts {
        guint objects = 0;
        int fds = countFds();
        int mappings = countMappings("memfd:framelane");

        bool operator==(const Counts&) const = default;
        friend std::ostream& operator<<(std::ostream& out, const Counts& counts) {
            return out << counts.objects << " objects, " << counts.fds << " fds, " << counts.mappings
                       << " mappings";
        }
    };

    /// The objects are those that the `leaks` tracer knows to be alive.
    static Counts count() {
        // A task's thread lets go of it a moment after the state change.
        gst_task_cleanup_all();
        GList* tracers = gst_tracing_get_active_tracers();
        if (!tracers)
            throw std::runtime_error("the leaks tracer is not running");
        GstStructure* alive = nullptr;
        g_signal_emit_by_name(tracers->data, "get-live-objects", &alive);
        const guint objects = gst_value_list_get_size(gst_structure_get_value(alive, "live-objects-list"));
        gst_structure_free(alive);
        g_list_free_full(tracers, gst_object_unref);
        return {objects};
    }

    /// The first round loads plugins and drivers, which stay.
    static void expectNoLeak(const std::function<void(int)>& run, int rounds) {
        run(2);
        const Counts before = count();
        run(rounds);
        EXPECT_EQ(count(), before);
    }
};

TEST_F(Leaks, NoneIn500CyclesFromNullToPlaying) {
    const std::string kernels = " in-place=true file=" + sourcePath("samples/kernels/invert.");
    expectNoLeak(
        [&](int cycles) {
            const std::string source =
                "videotestsrc num-buffers=2 ! video/x-raw,format=UYVY,width=16,height=8 ! "
                "framelaneconvert ! video/x-raw,format=RGBA ! ";
            Launch publisher(source + "framelanecl" + kernels + "cl ! framelanevk" + kernels +
                             "comp ! "
                             "framelanesink stream=out sync=false");
            Launch subscriber("framelanesrc stream=in ! appsink name=out");
            Publisher stream("in");
            Pool pool = stream.makePool({.pixels = PixelFormat::Nv12, .width = 16, .height = 8});
            for (int cycle = 0; cycle < cycles && !HasFailure(); ++cycle) {
                publisher.reach(GST_STATE_PLAYING);
                subscriber.reach(GST_STATE_PLAYING);
                Sample sample;
                while (!sample) {
                    stream.publish(pool.acquire());
                    sample = counted(
                        gst_app_sink_try_pull_sample(GST_APP_SINK(subscriber.element("out")), GST_MSECOND));
                }
                publisher.reach(GST_STATE_NULL);
                subscriber.reach(GST_STATE_NULL);
            }
            EXPECT_THAT(publisher.texts(GST_MESSAGE_ERROR), testing::IsEmpty());
        },
        500);
}

TEST_F(Leaks, NoneIn100CapsChanges) {
    expectNoLeak(
        [&](int changes) {
            Launch publisher(
                "videotestsrc ! video/x-raw,format=UYVY,width=64,height=48 ! framelaneconvert ! "
                "capsfilter name=caps ! framelanesink stream=cam wait=1 sync=false copies=forbid");
            Launch subscriber(
                "framelanesrc stream=cam policy=queue hold=3 copies=forbid ! framelaneconvert ! "
                "video/x-raw,format=BGRA ! appsink name=out max-buffers=1");
            publisher.play();
            subscriber.play();
            // A capsfilter refuses caps that were agreed on just before it was changed.
            subscriber.pull();
            int fds = 0;
            for (int change = 0; change < changes; ++change) {
                const std::string width = std::to_string(16 + 2 * change);
                publisher.set(
                    "caps", "caps",
                    "video/x-raw,height=48,width=" + width + (change % 2 ? ",format=I420" : ",format=UYVY"));
                while (fieldOf(subscriber.pull(), "width") != width)
                    ASSERT_THAT(publisher.texts(GST_MESSAGE_ERROR), testing::IsEmpty());
                // Old generations go as it runs, not only at the end.
                fds = change == 1 ? countFds() : fds;
                ASSERT_TRUE(change < 2 || eventually([&] { return countFds() < fds + 40; }));
            }
        },
        100);
}

}  // namespace
}  // namespace framelane::test
