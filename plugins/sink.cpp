// SPDX-License-Identifier: MIT
// framelanesink: publishes a stream.
#include <fmt/core.h>
#include <framelane/codecs.h>
#include <framelane/share.h>
#include <gst/base/gstbasesink.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "buffers.h"
#include "frame_meta.h"
#include "outlet.h"
#include "timer.h"
#include "timing.h"

namespace framelane::gst {
namespace {

/// A stride alignment that every importer accepts.
constexpr size_t kPublishedPitch = 256;
/// How many frames subscribers may hold if they come from upstream's own pool and `hold` is unset.
constexpr int kForeignHold = 16;
/// The one that is being published, and one that is being released.
constexpr guint kSinkFrames = 2;
/// How long a state change waits for readers to finish with upstream's buffers.
constexpr std::chrono::seconds kClosingTime{1};

std::vector<int> positionsOf(const std::string& list) {
    std::vector<int> positions;
    for (const auto part : std::views::split(list, ',')) {
        std::string digits(part.begin(), part.end());
        std::erase(digits, ' ');
        const char* end = digits.data() + digits.size();
        if (const auto read = std::from_chars(digits.data(), end, positions.emplace_back());
            read.ec != std::errc() || read.ptr != end)
            throw Error(ErrorCode::BadInput, fmt::format("editors=\"{}\" is not a list of positions", list),
                        "give integers with commas between them, as in editors=\"1,2\"");
    }
    return positions;
}

bool isOnlySink(GstElement* element) {
    const Owned<GstElement> pipeline = outermost(element);
    if (!GST_IS_BIN(pipeline.get()))
        return true;
    GstIterator* elements = gst_bin_iterate_recurse(GST_BIN_CAST(pipeline.get()));
    GValue item = G_VALUE_INIT;
    bool alone = true;
    for (GstIteratorResult result = GST_ITERATOR_OK;
         result == GST_ITERATOR_OK || result == GST_ITERATOR_RESYNC;) {
        result = gst_iterator_next(elements, &item);
        if (result == GST_ITERATOR_RESYNC)
            gst_iterator_resync(elements);
        if (void* other = result == GST_ITERATOR_OK ? g_value_get_object(&item) : nullptr)
            alone &= other == element || GST_IS_BIN(other) ||
                     !GST_OBJECT_FLAG_IS_SET(other, GST_ELEMENT_FLAG_SINK);
    }
    g_value_unset(&item);
    gst_iterator_free(elements);
    return alone;
}

class Sink : public Element {
public:
    using Class = GstBaseSinkClass;

    explicit Sink(GstBaseSink* self) : Element(GST_ELEMENT_CAST(self)), self_(self) {
        // The last sample would pin a frame, and editors need frames that nothing else holds.
        gst_base_sink_set_last_sample_enabled(self, FALSE);
    }

    static void initClass(Class* klass) {
        Element::initClass(GST_ELEMENT_CLASS(klass), "Framelane sink", "Sink/Video",
                           "Shares frames with other processes, without a copy");
        addPad(GST_ELEMENT_CLASS(klass), GST_PAD_SINK, Formats::All);
        installStageProperties(G_OBJECT_CLASS(klass), "publish", {},
                               {{"dma-buf", "false",
                                 "Whether readers may have dma-buf fds, through which they could write. "
                                 "Until it is set, only those who may edit get them"}});

        GST_ELEMENT_CLASS(klass)->change_state = Method<&Sink::changeState>::call;
        klass->event = Method<&Sink::event>::call;
        klass->start = Method<&Sink::start>::call;
        klass->stop = Method<&Sink::stop>::call;
        klass->set_caps = Method<&Sink::setCaps>::call;
        klass->propose_allocation = Method<&Sink::proposeAllocation>::call;
        klass->get_times = Method<&Sink::getTimes>::call;
        klass->prepare = Method<&Sink::prepare>::call;
        klass->render = Method<&Sink::render>::call;
        klass->wait_event = Method<&Sink::waitEvent>::call;
        klass->unlock = Method<&Sink::unlock>::call;
        klass->unlock_stop = Method<&Sink::unlockStop>::call;
    }

private:
    gboolean start() {
        stream_ = settings.text("stream").value_or("");
        if (stream_.empty())
            throw Error(ErrorCode::BadInput, "no stream is named", "set one, as in stream=cam");
        options_ = {.editors = positionsOf(settings.text("editors").value_or("")),
                    .dmaBuf = settings.isSet("dma-buf") ? settings.flag("dma-buf") : std::nullopt,
                    .wait = settings.integer("wait").value_or(0),
                    .hold = settings.integer("hold")};
        if (const std::optional<int> deadline = settings.integer("deadline"))
            options_.deadline = std::chrono::milliseconds(*deadline);
        if (const std::optional<int> timeout = settings.integer("timeout"))
            options_.timeout = std::chrono::milliseconds(*timeout);
        resetStats();
        ended_ = paused_ = false;
        last_.reset();
        orientation_.clear();
        return TRUE;
    }

    gboolean stop() {
        gst_base_sink_set_ts_offset(self_, gst_base_sink_get_ts_offset(self_) - std::exchange(waited_, 0));
        std::stop_source late;
        const std::jthread timer = startTimer(kClosingTime, [&] { late.request_stop(); });
        close(late.get_token());
        return TRUE;
    }

    gboolean setCaps(GstCaps* caps) {
        video_ = Video::of(caps);
        return TRUE;
    }

    gboolean proposeAllocation(GstQuery* query) {
        const int hold = std::min(settings.integer("hold").value_or(kForeignHold), 1024);
        proposePool(GST_ELEMENT_CAST(self_), query, kPublishedPitch, guint(hold) + kSinkFrames, guint(hold));
        return TRUE;
    }

    /// Only a stream that is not live goes at the clock's pace. A live frame carries its capture time, and a
    /// relayed stream goes at its readers' pace.
    void getTimes(GstBuffer* buffer, GstClockTime* start, GstClockTime* end) {
        if (publisher_ ? !options_.live && !relays_ : !upstreamIsLive())
            parentClass<Sink>->get_times(self_, buffer, start, end);
    }

    GstFlowReturn prepare(GstBuffer* /*buffer*/) {
        open();
        return GST_FLOW_OK;
    }

    GstFlowReturn render(GstBuffer* buffer) {
        Frame frame = frameOf(buffer);
        frame.metadata() = metadataOf(buffer, frame.metadata());
        if (video_.compressed() && GST_BUFFER_PTS_IS_VALID(buffer) &&
            GST_BUFFER_DTS(buffer) < GST_BUFFER_PTS(buffer))
            codecs::setDecodeDelayNs(frame, int64_t(GST_BUFFER_PTS(buffer) - GST_BUFFER_DTS(buffer)));
        restoreAttachments(buffer, frame);
        if (!orientation_.empty())
            frame.attach(kOrientationKey, orientation_);
        const GstClockTime before = gst_util_get_timestamp();
        const GstFlowReturn result = retryAcrossPauses([&](const std::stop_token& stop) {
            if (frame)
                publisher_->offer(frame, stop);
        });
        if (result != GST_FLOW_OK)
            return result;
        // The clock ran while we waited for subscribers. Shift the schedule, or the first frames would be
        // late.
        if (frames_++ == 0 && !options_.live) {
            waited_ = GstClockTimeDiff(gst_util_get_timestamp() - before);
            gst_base_sink_set_ts_offset(self_, gst_base_sink_get_ts_offset(self_) + waited_);
        }
        return GST_FLOW_OK;
    }

    GstFlowReturn waitEvent(GstEvent* event) {
        GstFlowReturn result = parentClass<Sink>->wait_event(self_, event);
        if (result == GST_FLOW_OK && GST_EVENT_TYPE(event) == GST_EVENT_EOS && (publisher_ || !ended_)) {
            // Subscribers wait for an empty stream too.
            open();
            result = retryAcrossPauses([&](const std::stop_token& stop) { publisher_->flush(stop); });
            if (result == GST_FLOW_OK)
                close(interrupter_.token());
        }
        return result;
    }

    /// Runs `wait` again after each pause that interrupts it. A flush ends it.
    template <class Wait>
    GstFlowReturn retryAcrossPauses(Wait wait) {
        for (;;) {
            if (!paused_) {
                const std::stop_token stop = interrupter_.token();
                wait(stop);
                if (!stop.stop_requested())
                    return GST_FLOW_OK;
            }
            if (const GstFlowReturn result = gst_base_sink_wait_preroll(self_); result != GST_FLOW_OK)
                return result;
        }
    }

    /// The base class lets a buffer through if a pause comes before its thread has woken from the last one. A
    /// wait then would hold the lock that resuming needs, and nothing would interrupt it.
    GstStateChangeReturn changeState(GstStateChange change) {
        if (change == GST_STATE_CHANGE_PLAYING_TO_PAUSED)
            paused_ = true;
        const GstStateChangeReturn result =
            GST_ELEMENT_CLASS(parentClass<Sink>)->change_state(GST_ELEMENT_CAST(self_), change);
        if (change == GST_STATE_CHANGE_PAUSED_TO_PLAYING && paused_) {
            GST_BASE_SINK_PREROLL_LOCK(self_);
            paused_ = false;
            GST_BASE_SINK_PREROLL_SIGNAL(self_);
            GST_BASE_SINK_PREROLL_UNLOCK(self_);
        }
        return result;
    }

    gboolean event(GstEvent* event) {
        // After a flush the base class prerolls anew.
        if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP) {
            paused_ = false;
            flushed_ = true;
        } else if (GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START) {
            orientation_.clear();
        } else if (GST_EVENT_TYPE(event) == GST_EVENT_TAG) {
            GstTagList* tags = nullptr;
            gst_event_parse_tag(event, &tags);
            if (const char* text = nullptr;
                gst_tag_list_peek_string_index(tags, GST_TAG_IMAGE_ORIENTATION, 0, &text))
                orientation_.assign(text, text + std::string_view(text).size());
        }
        return parentClass<Sink>->event(self_, event);
    }

    gboolean unlock() {
        interrupter_.raise();
        return TRUE;
    }

    gboolean unlockStop() {
        interrupter_.lower();
        return TRUE;
    }

    /// An upstream that does not answer the latency query counts as live, so that it never waits.
    bool upstreamIsLive() {
        const Owned<GstQuery> query = own(gst_query_new_latency());
        gboolean live = TRUE;
        if (gst_pad_peer_query(GST_BASE_SINK_PAD(self_), query.get()))
            gst_query_parse_latency(query.get(), &live, nullptr, nullptr);
        return live;
    }

    /// Not before the first buffer, as only then can upstream say whether it is live.
    void open() {
        if (publisher_)
            return;
        const Owned<GstQuery> notLive =
            own(gst_query_new_custom(GST_QUERY_CUSTOM, gst_structure_new_empty(kNotLiveQuery)));
        relays_ = gst_pad_peer_query(GST_BASE_SINK_PAD(self_), notLive.get());
        options_.live = !relays_ && upstreamIsLive();
        // A stream that is paced by the clock runs even if it has no subscriber.
        const bool paced = gst_base_sink_get_sync(self_) && !relays_;
        options_.waitForReader = !settings.integer("wait") && !paced && isOnlySink(GST_ELEMENT_CAST(self_));
        RunOptions run = runOptions();
        run.share.group = settings.text("group").value_or("");
        run.share.editGroup = settings.text("edit-group").value_or("");
        publisher_ = std::make_unique<Publisher>(stream_, options_, run);
        copyExplained_ = false;
        watch([publisher = publisher_.get()] { return publisher->report(); });
    }

    void close(const std::stop_token& stop) {
        watch();
        ended_ = true;
        if (const std::unique_ptr<Publisher> publisher = std::move(publisher_))
            publisher->close(stop);
    }

    Frame frameOf(GstBuffer* buffer) {
        Frame frame = hasWholePlanes(buffer, video_)
                          ? unwrapFrame(buffer, video_, Access::ReadWrite)
                          : unwrapFrame(withWholePlanes(own(gst_buffer_ref(buffer)), video_, *this).get(),
                                        video_, Access::Read);
        const auto hasFd = [](const std::shared_ptr<Buffer>& part) {
            return part->dmaBuf() >= 0 || part->file() >= 0;
        };
        // The publisher makes the copy and counts it, but does not know GStreamer's remedies.
        if (!copyExplained_ && !std::ranges::all_of(frame.buffers(), hasFd)) {
            declareCopy(
                "upstream made them in memory that has no fd, and not in the pool that it was offered; use "
                "io-mode=dmabuf on v4l2src, or let an element that writes new frames come last");
            copyExplained_ = true;
        }
        return frame;
    }

    void onEvent(const Event& event) override {
        if (event.kind != EventKind::Copy || !copyExplained_)
            Element::onEvent(event);
    }

    Metadata metadataOf(GstBuffer* buffer, Metadata metadata) {
        // Video sources number their buffers by frames, with a gap for each drop. Others count bytes.
        guint64 offset = GST_BUFFER_OFFSET(buffer);
        bool numbered = GST_BUFFER_OFFSET_IS_VALID(buffer) && GST_BUFFER_OFFSET_END(buffer) == offset + 1;
        // Decoders and encoders drop the offset, but keep the meta.
        const Frame* original = findFrameMeta(buffer);
        if (!numbered && original) {
            offset = original->metadata().sequence;
            numbered = true;
        }
        const bool follows = numbered && last_ && last_->offset < offset;
        const uint64_t step = follows && (options_.live || relays_) ? offset - last_->offset : 1;
        metadata.sequence = last_ ? last_->sequence + step : numbered ? offset : 0;
        // GStreamer also sets DISCONT on the first buffer and after a drop, which the sequence number tells.
        const bool jumps = flushed_.exchange(false) || (GST_BUFFER_IS_DISCONT(buffer) && step == 1);
        metadata.discontinuity = (last_ && jumps) || (original && original->metadata().discontinuity);
        last_ = {metadata.sequence, numbered ? offset : GST_BUFFER_OFFSET_NONE};

        const GstClockTime running =
            GST_BUFFER_PTS_IS_VALID(buffer) && self_->segment.format == GST_FORMAT_TIME
                ? gst_segment_to_running_time(&self_->segment, GST_FORMAT_TIME, GST_BUFFER_PTS(buffer))
                : GST_CLOCK_TIME_NONE;
        const Fraction rate = video_.format.rate;
        if (GST_BUFFER_DURATION_IS_VALID(buffer))
            metadata.durationNs = int64_t(std::min<GstClockTime>(GST_BUFFER_DURATION(buffer), INT64_MAX));
        if (video_.compressed() && GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_DELTA_UNIT))
            metadata.keyFrame = false;
        // The timestamp is by this host's clock, wherever the frame came from.
        metadata.clockId = 0;
        metadata.wallClockOffsetNs = 0;
        metadata.clock = options_.live ? Clock::Monotonic : Clock::Stream;
        if (!GST_CLOCK_TIME_IS_VALID(running))
            metadata.timestampNs =
                options_.live ? nowNs(Clock::Monotonic)
                : rate.num == 0
                    ? 0
                    : int64_t(gst_util_uint64_scale(metadata.sequence, GST_SECOND * rate.den, rate.num));
        else
            metadata.timestampNs =
                int64_t(running) +
                (options_.live ? runningTimeZero(GST_ELEMENT_CAST(self_), Clock::Monotonic) : 0);
        return metadata;
    }

    struct Numbers {
        uint64_t sequence;
        guint64 offset;
    };

    GstBaseSink* self_;
    Interrupter interrupter_;
    std::string stream_;
    PublisherOptions options_;
    Video video_;
    std::unique_ptr<Publisher> publisher_;
    bool relays_ = false;  ///< Upstream subscribes to a stream that is not live.
    bool ended_ = false;
    std::atomic<bool> paused_ = false;
    std::atomic<bool> copyExplained_ = false;
    std::atomic<bool> flushed_ = false;  ///< Since the last buffer.
    std::vector<uint8_t> orientation_;   ///< The text of the stream's `image-orientation` tag.
    std::optional<Numbers> last_;
    GstClockTimeDiff waited_ = 0;  ///< What we have added to `ts-offset`.
};

}  // namespace

GType sinkType() {
    static const GType type = registerType<Sink>(GST_TYPE_BASE_SINK, "GstFramelaneSink");
    return type;
}

}  // namespace framelane::gst
