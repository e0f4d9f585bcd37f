// SPDX-License-Identifier: MIT
// framelanesrc: a live source, from a stream or a device.
#include <fmt/core.h>
#include <framelane/capture.h>
#include <framelane/codecs.h>
#include <gst/base/gstpushsrc.h>

#include <algorithm>

#include "frame_meta.h"
#include "origin.h"
#include "outlet.h"
#include "timer.h"
#include "timing.h"

namespace framelane::gst {
namespace {

/// What a 60 fps reader needs on a busy machine, to lose nothing to scheduling alone.
constexpr int kDefaultHold = 8;
/// Beyond those that downstream says it holds: the one being pushed, and one that is being released.
constexpr int kSourceFrames = 2;
constexpr std::chrono::seconds kStarvedTime{2};
/// filesink keeps buffers until it has this many bytes, and does not say so in the allocation query.
constexpr size_t kBatchedBytes = 65536;

/// The base class asks about allocation even before there are caps, which some sinks do not survive.
GstPadProbeReturn stopEarlyAllocation(GstPad* /*pad*/, GstPadProbeInfo* info, gpointer /*data*/) {
    GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
    if (GST_QUERY_TYPE(query) != GST_QUERY_ALLOCATION)
        return GST_PAD_PROBE_OK;
    GstCaps* caps = nullptr;
    gst_query_parse_allocation(query, &caps, nullptr);
    return caps ? GST_PAD_PROBE_OK : GST_PAD_PROBE_DROP;
}

class Src : public Element {
public:
    using Class = GstPushSrcClass;

    explicit Src(GstBaseSrc* self) : Element(GST_ELEMENT_CAST(self)), self_(self) {
        gst_base_src_set_live(self, TRUE);
        gst_base_src_set_format(self, GST_FORMAT_TIME);
        gst_pad_add_probe(GST_BASE_SRC_PAD(self), GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, stopEarlyAllocation,
                          nullptr, nullptr);
    }

    static void initClass(Class* klass) {
        Element::initClass(GST_ELEMENT_CLASS(klass), "Framelane source", "Source/Video",
                           "Takes frames from another process or a V4L2 device, without a copy");
        addPad(GST_ELEMENT_CLASS(klass), GST_PAD_SRC, Formats::All);
        installStageProperties(
            G_OBJECT_CLASS(klass), "v4l2", {"format", "width", "height", "fps", "frames"},
            {{"reconnect", "",
              "Wait for a stream or device that is missing. By default a stream is awaited, "
              "and a device only if it was unplugged while running"}});
        installStageProperties(
            G_OBJECT_CLASS(klass), "subscribe", {"frames"},
            {{"hold", "", "The most frames downstream at once; by default 8, or more if downstream asks"}});

        GST_ELEMENT_CLASS(klass)->post_message = Method<&Src::postMessage>::call;
        GstBaseSrcClass* base = GST_BASE_SRC_CLASS(klass);
        base->start = Method<&Src::start>::call;
        base->stop = Method<&Src::stop>::call;
        base->negotiate = Method<&Src::negotiate>::call;
        base->decide_allocation = Method<&Src::decideAllocation>::call;
        base->query = Method<&Src::query>::call;
        base->unlock = Method<&Src::unlock>::call;
        base->unlock_stop = Method<&Src::unlockStop>::call;
        klass->create = Method<&Src::create>::call;
    }

private:
    /// It connects only when it plays, so that a paused pipeline holds up no publisher.
    gboolean start() {
        const std::optional<std::string> stream = settings.text("stream");
        subscribes_ = stream.has_value();
        edits_ = settings.integer("edit").has_value();
        if (stream && settings.text("device"))
            throw Error(ErrorCode::BadInput, "both `stream` and `device` are set", "keep one of them");
        if (!stream && edits_)
            throw Error(ErrorCode::BadInput, "`edit` applies to a stream", "name one, as in stream=cam");
        if (!stream && settings.flag("reconnect") != true)
            describeCaptureDevice(settings.text("device").value_or("/dev/video0"));
        hold_ = settings.integer("hold").value_or(kDefaultHold);
        starvationReported_ = false;
        latency_ = period_ = 0;
        resetStats();
        return TRUE;
    }

    gboolean stop() {
        origin_.reset();
        capsKey_.reset();
        orientation_.clear();
        outlet_.reset();
        return TRUE;
    }

    /// While there is an origin, only the streaming thread posts errors.
    gboolean postMessage(GstMessage* message) {
        if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR && origin_)
            origin_->fail();
        return GST_ELEMENT_CLASS(parentClass<Src>)->post_message(GST_ELEMENT_CAST(self_), message);
    }

    Owned<GstCaps> peerCaps() const {
        GstPad* pad = GST_BASE_SRC_PAD(self_);
        return own(gst_pad_peer_query_caps(pad, own(gst_pad_get_pad_template_caps(pad)).get()));
    }

    /// Caps follow the frames, so there is nothing to negotiate before the first one.
    gboolean negotiate() {
        if (!capsKey_)
            return TRUE;
        Owned<GstCaps> caps = chooseCaps();
        // The next frame will adapt the device, or be refused with the reason.
        if (!caps) {
            capsKey_.reset();
            return TRUE;
        }
        outlet_.setCaps(caps.get());
        return gst_base_src_set_caps(self_, caps.get());
    }

    /// Null if downstream does not take the frames. Plain caps come first: downstream imports dma-bufs under
    /// either kind, but under DMA_DRM it has no other way to read them if its GPU refuses.
    Owned<GstCaps> chooseCaps() const {
        const Owned<GstCaps> peer = own(gst_pad_peer_query_caps(GST_BASE_SRC_PAD(self_), nullptr));
        Owned<GstCaps> caps = capsOf(capsKey_->format);
        if (!gst_caps_can_intersect(peer.get(), caps.get()))
            caps = toDmaDrm(caps.get());
        return gst_caps_can_intersect(peer.get(), caps.get()) ? std::move(caps) : nullptr;
    }

    gboolean decideAllocation(GstQuery* query) {
        outlet_.learn(query);
        while (gst_query_get_n_allocation_pools(query) > 0)
            gst_query_remove_nth_allocation_pool(query, 0);
        return TRUE;
    }

    gboolean query(GstQuery* query) {
        if (GST_QUERY_TYPE(query) == GST_QUERY_LATENCY) {
            const GstClockTime latency = latency_;
            gst_query_set_latency(
                query, TRUE, latency,
                period_ == 0 ? GST_CLOCK_TIME_NONE : latency + period_ * GstClockTime(hold_));
            return TRUE;
        }
        return GST_BASE_SRC_CLASS(parentClass<Src>)->query(self_, query);
    }

    gboolean unlock() {
        interrupter_.raise();
        return TRUE;
    }

    gboolean unlockStop() {
        interrupter_.lower();
        return TRUE;
    }

    GstFlowReturn create(GstBuffer** result) {
        try {
            // GStreamer 1.26 also interrupts for a pause. If the pipeline is playing again by the time that
            // FLUSHING is returned, it stops the task for good. And it clears that interruption late, with
            // any from a flush that has begun since. So an interruption only prompts a look at the state.
            while (!GST_PAD_IS_FLUSHING(GST_BASE_SRC_PAD(self_))) {
                if (const GstFlowReturn state = gst_base_src_wait_playing(self_); state != GST_FLOW_OK)
                    return state;
                if (const GstFlowReturn flow = produce(result); flow != GST_FLOW_FLUSHING)
                    return flow;
                std::this_thread::yield();
            }
            return GST_FLOW_FLUSHING;
        } catch (const std::exception&) {
            // A flush may start the task again, which then connects anew.
            stop();
            throw;
        }
    }

    GstFlowReturn produce(GstBuffer** result) {
        const std::stop_token stop = interrupter_.token();
        if (!origin_)
            connect();
        if (changed_.exchange(false))
            origin_->applyChanges();
        Frame frame;
        bool fresh = false;
        do {
            frame = origin_->tryNext();
            const bool starved = inFlightToken_.use_count() > hold_;
            fresh = !frame && !starved;
            if (!frame)
                frame = await(stop, starved);
            if (!frame)
                return stop.stop_requested() ? GST_FLOW_FLUSHING : GST_FLOW_EOS;
        } while (!follow(frame));
        if (!capsKey_)
            return GST_PAD_IS_FLUSHING(GST_BASE_SRC_PAD(self_)) ? GST_FLOW_FLUSHING : GST_FLOW_NOT_NEGOTIATED;
        if (const std::string_view reason = outlet_.copyReason(frame); edits_ && !reason.empty())
            throw Error(ErrorCode::BadInput, "an editor must work in place, but its frames need a copy",
                        std::string(reason));

        Owned<GstBuffer> buffer = own(gst_buffer_new());
        stamp(buffer.get(), frame, fresh);
        addFrameMeta(buffer.get(), frame);
        sendOrientation(frame);
        *result = fill(std::move(buffer), std::move(frame)).release();
        ++frames_;
        return GST_FLOW_OK;
    }

    /// Lends the frame. It copies instead if downstream would otherwise keep the origin's last buffer while
    /// it waits for another frame, which would stall the pipeline for good.
    Owned<GstBuffer> fill(Owned<GstBuffer> buffer, Frame frame) {
        if (!capacity_)
            capacity_ = origin_->capacity();
        const bool exhausted = !edits_ && inFlightToken_.use_count() - 1 >= *capacity_;
        const Video& video = outlet_.video();
        if (exhausted && !video.compressed() && heldDownstream() > std::max(*capacity_, kSourceFrames)) {
            outlet_.fill(
                buffer.get(),
                outlet_.copy(frame, fmt::format("downstream keeps {} frames, and the source can spare "
                                                "only {}; have it keep fewer, as tune=zerolatency "
                                                "does for x264enc",
                                                heldDownstream(), *capacity_)));
            return buffer;
        }
        outlet_.fill(buffer.get(), std::move(frame), inFlightToken_);
        // Downstream may also be a queue that will soon drain, so this is no error under copies=forbid.
        const size_t size = gst_buffer_get_size(buffer.get());
        const bool batched = video.compressed() || size * size_t(*capacity_ + 1) < kBatchedBytes;
        if (!exhausted || !batched || video.dmaDrm || settings.text("copies") == "forbid")
            return buffer;
        countCopy(size,
                  "downstream keeps every frame that the source can spare; raise `hold`, or set "
                  "buffer-mode=unbuffered on filesink");
        // Into ordinary memory, since there may be thousands of these, and a pool's frames each take an fd.
        return own(gst_buffer_copy_deep(buffer.get()));
    }

    /// What downstream says that it keeps, apart from subscribers' frames, for which pools grow by
    /// themselves.
    int heldDownstream() const { return int(std::min(outlet_.held() - outlet_.relayed(), 1024U)); }

    void sendOrientation(const Frame& frame) {
        const auto value = frame.attachment(kOrientationKey);
        std::string orientation = value                  ? std::string(value->begin(), value->end())
                                  : orientation_.empty() ? ""
                                                         : "rotate-0";
        if (orientation == orientation_ || orientation.empty() ||
            !g_utf8_validate(orientation.data(), gssize(orientation.size()), nullptr))
            return;
        orientation_ = std::move(orientation);
        // The base class queues it behind the segment. gst_element_send_event() would take the state lock.
        GST_ELEMENT_CLASS(parentClass<Src>)
            ->send_event(GST_ELEMENT_CAST(self_),
                         gst_event_new_tag(
                             gst_tag_list_new(GST_TAG_IMAGE_ORIENTATION, orientation_.c_str(), nullptr)));
    }

    void connect() {
        const Owned<GstCaps> peer = peerCaps();
        if (gst_caps_is_empty(peer.get()))
            throw Error(ErrorCode::BadInput, "downstream takes none of Framelane's formats",
                        "gst-inspect-1.0 framelanesrc lists them");
        timing_.emplace(GST_ELEMENT_CAST(self_));
        if (!subscribes_) {
            origin_ = openDevice(*this, hold_, toPlain(peer.get()).get());
            return;
        }
        // A dma-buf's fd lets a reader write, so it is asked for only where it is of use.
        const Owned<GstQuery> imports =
            own(gst_query_new_custom(GST_QUERY_CUSTOM, gst_structure_new_empty(kImportsQuery)));
        const bool takesPlain = gst_caps_can_intersect(peer.get(), toPlain(peer.get()).get());
        origin_ = openStream(*this, hold_,
                             !takesPlain || gst_pad_peer_query(GST_BASE_SRC_PAD(self_), imports.get()));
    }

    /// Waits for a frame, and warns if downstream keeps them all. A device raises its own warning.
    Frame await(const std::stop_token& stop, bool starved) {
        std::jthread timer;
        if (starved && subscribes_ && !starvationReported_)
            timer = startTimer(kStarvedTime, [this] {
                if (GST_STATE(self_) == GST_STATE_PLAYING && !starvationReported_.exchange(true))
                    warn(fmt::format(
                        "downstream has kept all {} frames for {} seconds, so newer ones cannot come; "
                        "if it needs more at once, raise `hold`",
                        hold_.load(), kStarvedTime.count()));
            });
        return origin_->next(stop);
    }

    /// Negotiates for this frame. False if a device was opened anew instead, and the frame let go.
    bool follow(Frame& frame) {
        const auto isDmaBuf = [](const std::shared_ptr<Buffer>& buffer) { return buffer->dmaBuf() >= 0; };
        if (const CapsKey shape{frame.format(), std::ranges::all_of(frame.buffers(), isDmaBuf)};
            shape != capsKey_) {
            capsKey_ = shape;
            capacity_.reset();
            if (!chooseCaps())
                return !adapt(frame);
            if (!gst_base_src_negotiate(self_))
                capsKey_.reset();
        }
        const int needed = heldDownstream() + kSourceFrames;
        if (needed <= hold_ || settings.integer("hold"))
            return true;
        if (!subscribes_)
            frame = {};
        origin_->raiseHold(hold_ = needed);
        capacity_.reset();
        return subscribes_;
    }

    bool adapt(Frame& frame) {
        const Owned<GstCaps> refused = capsOf(frame.format());
        const Owned<GstCaps> peer = peerCaps();
        capsKey_.reset();
        frame = {};
        if (GST_PAD_IS_FLUSHING(GST_BASE_SRC_PAD(self_)))
            return false;
        if (!gst_caps_is_empty(peer.get()) && origin_->adapt(toPlain(peer.get()).get()) && ++adaptations_ < 3)
            return true;
        throw Error(ErrorCode::BadInput, "downstream does not take " + describe(refused.get()),
                    "put framelaneconvert after the source");
    }

    void stamp(GstBuffer* buffer, const Frame& frame, bool fresh) {
        adaptations_ = 0;
        // With B-frames it is the times of decoding that rise.
        const auto delayNs = uint64_t(codecs::decodeDelayNs(frame));
        Frame decoded = frame;
        decoded.metadata().timestampNs = int64_t(uint64_t(frame.metadata().timestampNs) - delayNs);
        const Timing::Stamp stamp = timing_->stamp(decoded, fresh);
        GST_BUFFER_PTS(buffer) = stamp.pts + delayNs;
        if (kindOf(frame.format().pixels) == StreamKind::CodedVideo)
            GST_BUFFER_DTS(buffer) = stamp.pts;
        GST_BUFFER_DURATION(buffer) = stamp.duration;
        GST_BUFFER_OFFSET(buffer) = frame.metadata().sequence;
        GST_BUFFER_OFFSET_END(buffer) = frame.metadata().sequence + 1;
        if (!frame.metadata().keyFrame)
            GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_DELTA_UNIT);
        if (stamp.discontinuous)
            GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_DISCONT);

        GstElement* element = GST_ELEMENT_CAST(self_);
        period_ = GST_CLOCK_TIME_IS_VALID(stamp.duration) ? stamp.duration : 0;
        if (latency_.exchange(timing_->latency()) != timing_->latency())
            gst_element_post_message(element, gst_message_new_latency(GST_OBJECT_CAST(self_)));
        if (stamp.dropped > 0) {
            const GstClockTime lost = std::min<GstClockTime>(stamp.dropped * period_, stamp.pts);
            GstMessage* message = gst_message_new_qos(GST_OBJECT_CAST(self_), TRUE, stamp.pts - lost,
                                                      GST_CLOCK_TIME_NONE, stamp.pts - lost, lost);
            gst_message_set_qos_stats(message, GST_FORMAT_BUFFERS, frames_, dropped_ += stamp.dropped);
            gst_element_post_message(element, message);
        }
    }

    /// A change in either starts a new negotiation.
    struct CapsKey {
        VideoFormat format;
        bool dmaBuf = false;

        bool operator==(const CapsKey&) const = default;
    };

    GstBaseSrc* self_;
    Interrupter interrupter_;
    Outlet outlet_{*this};
    bool subscribes_ = false;
    bool edits_ = false;
    std::unique_ptr<Origin> origin_;
    std::optional<Timing> timing_;
    std::optional<CapsKey> capsKey_;  ///< What the caps were negotiated for.
    int adaptations_ = 0;             ///< Since the last frame that went downstream.
    std::optional<int> capacity_;     ///< The origin's, once asked for.
    std::string orientation_;         ///< The last tag sent.
    /// Each frame downstream holds a reference, so its use count tells how many there are.
    const std::shared_ptr<void> inFlightToken_ = std::make_shared<char>();

    std::atomic<int> hold_ = kDefaultHold;
    std::atomic<bool> starvationReported_ = false;
    std::atomic<GstClockTime> latency_ = 0;
    std::atomic<GstClockTime> period_ = 0;
};

}  // namespace

GType srcType() {
    static const GType type = registerType<Src>(GST_TYPE_PUSH_SRC, "GstFramelaneSrc");
    return type;
}

}  // namespace framelane::gst
