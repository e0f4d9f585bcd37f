// SPDX-License-Identifier: MIT
// A subscription, for framelanesrc.
#include <framelane/share.h>

#include "origin.h"
#include "wrappers.h"

namespace framelane::gst {
namespace {

constexpr int kMaxHold = 128;

/// The bus that the whole pipeline's messages reach. Null if the element is in no pipeline.
Owned<GstBus> pipelineBus(GstElement* element) {
    return own(gst_element_get_bus(outermost(element).get()));
}

/// The source pad of the last element that may discard frames, between `pad` and the first one that could
/// edit them. Null if there is none.
Owned<GstPad> lastPadBeforeEditing(GstPad* pad) {
    Owned<GstPad> last;
    for (Owned<GstPad> peer = own(gst_pad_get_peer(pad)); peer;) {
        const Owned<GstElement> element = own(gst_pad_get_parent_element(peer.get()));
        GstElementFactory* factory = element ? gst_element_get_factory(element.get()) : nullptr;
        const std::string_view name = factory ? GST_OBJECT_NAME(factory) : "";
        if (name == "videorate")
            throw Error(ErrorCode::BadInput,
                        "videorate keeps each frame, so the element after it would edit a copy, and readers "
                        "would get the original",
                        "put videorate after the element that edits, or leave it out");
        const bool discards = name == "queue" || name == "queue2" || name == "valve" || name == "identity" ||
                              name == "clocksync";
        if (!discards && name != "capsfilter")
            break;
        Owned<GstPad> output = own(gst_element_get_static_pad(element.get(), "src"));
        peer = own(gst_pad_get_peer(output.get()));
        if (discards)
            last = std::move(output);
    }
    return last;
}

class StreamOrigin : public Origin {
public:
    StreamOrigin(Element& element, const SubscriberOptions& options)
        : element_(element),
          edits_(options.edit.has_value()),
          hold_(options.hold),
          shared_(std::make_shared<Shared>(
              Subscriber(*element.settings.text("stream"), options, element.runOptions()),
              options.policy != Policy::Latest && !edits_)),
          subscriber_(shared_->subscriber),
          pad_(own(gst_element_get_static_pad(element.gstElement(), "src"))) {
        if (edits_)
            editingPad_ = lastPadBeforeEditing(pad_.get());
        element_.watch([this] { return subscriber_.report(); });
        // The element is a live source whatever the stream is, so a latency query cannot tell.
        queryProbe_ =
            gst_pad_add_probe(pad_.get(), GST_PAD_PROBE_TYPE_QUERY_UPSTREAM, answerNotLive, share(), unshare);
        if (!edits_)
            return;
        if (editingPad_)
            editingProbe_ = gst_pad_add_probe(editingPad_.get(), GST_PAD_PROBE_TYPE_BUFFER, passArriving,
                                              share(), unshare);
        bus_ = pipelineBus(element.gstElement());
        if (bus_) {
            gst_bus_enable_sync_message_emission(bus_.get());
            errorHandler_ = g_signal_connect_data(
                bus_.get(), "sync-message::error", G_CALLBACK(onError), share(),
                [](gpointer data, GClosure* /*closure*/) { unshare(data); }, GConnectFlags{});
        }
    }
    ~StreamOrigin() override {
        element_.watch();
        gst_pad_remove_probe(pad_.get(), queryProbe_);
        if (editingPad_)
            gst_pad_remove_probe(editingPad_.get(), editingProbe_);
        if (bus_) {
            g_signal_handler_disconnect(bus_.get(), errorHandler_);
            gst_bus_disable_sync_message_emission(bus_.get());
        }
    }

    Frame next(const std::stop_token& stop) override { return passed(subscriber_.next(stop)); }
    Frame tryNext() override { return passed(subscriber_.tryNext()); }
    void raiseHold(int frames) override { subscriber_.raiseHold(hold_ = std::min(frames, kMaxHold)); }
    int capacity() override { return hold_ - 1; }
    void fail() override { subscriber_.fail(); }

private:
    /// What callbacks use. They run on other threads, and may outlast their removal.
    struct Shared {
        Shared(Subscriber subscription, bool everyFrame)
            : subscriber(std::move(subscription)), takesEveryFrame(everyFrame) {}

        Subscriber subscriber;
        const bool takesEveryFrame;  ///< If the stream is not live.
    };
    using Handle = std::weak_ptr<Shared>;

    gpointer share() const { return new Handle(shared_); }
    static void unshare(gpointer data) { delete static_cast<Handle*>(data); }

    static GstPadProbeReturn answerNotLive(GstPad* /*pad*/, GstPadProbeInfo* info, gpointer data) {
        GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
        if (GST_QUERY_TYPE(query) != GST_QUERY_CUSTOM ||
            !gst_structure_has_name(gst_query_get_structure(query), kNotLiveQuery))
            return GST_PAD_PROBE_OK;
        const std::shared_ptr<Shared> shared = static_cast<Handle*>(data)->lock();
        return shared && shared->takesEveryFrame && !shared->subscriber.live() ? GST_PAD_PROBE_HANDLED
                                                                               : GST_PAD_PROBE_DROP;
    }

    /// An element posts its error before it releases its buffer, so that frame is not passed on as edited.
    static void onError(GstBus* /*bus*/, GstMessage* /*message*/, gpointer data) {
        if (const std::shared_ptr<Shared> shared = static_cast<Handle*>(data)->lock())
            shared->subscriber.fail();
    }

    /// A frame that is discarded before the editing element must not go on unedited. So a frame is passed
    /// only as it reaches that element.
    static GstPadProbeReturn passArriving(GstPad* /*pad*/, GstPadProbeInfo* info, gpointer data) noexcept {
        const std::shared_ptr<Shared> shared = static_cast<Handle*>(data)->lock();
        try {
            const SharedFrame* wrapped =
                locate(gst_buffer_peek_memory(GST_PAD_PROBE_INFO_BUFFER(info), 0), Access::Read).shared;
            if (shared && wrapped && wrapped->frame)
                shared->subscriber.pass(wrapped->frame);
        } catch (const std::exception& error) {
            // It is from an earlier connection, and is dropped.
            GST_INFO("%s", error.what());
        }
        return GST_PAD_PROBE_OK;
    }

    /// An editor's frame goes on once GStreamer has let go of it.
    Frame passed(Frame frame) {
        if (frame && edits_ && !editingPad_)
            subscriber_.pass(frame);
        return frame;
    }

    Element& element_;
    bool edits_;
    int hold_;
    std::shared_ptr<Shared> shared_;
    Subscriber& subscriber_;
    Owned<GstPad> pad_;
    gulong queryProbe_ = 0;
    Owned<GstPad> editingPad_;
    gulong editingProbe_ = 0;
    Owned<GstBus> bus_;
    gulong errorHandler_ = 0;
};

}  // namespace

std::unique_ptr<Origin> openStream(Element& element, int hold, bool dmaBuf) {
    const Settings& settings = element.settings;
    std::optional<Policy> policy;
    if (const std::optional<std::string> chosen = settings.text("policy"))
        policy = chosen == "queue" ? Policy::Queue : Policy::Latest;
    return std::make_unique<StreamOrigin>(
        element, SubscriberOptions{.hold = hold,
                                   .policy = policy,
                                   .edit = settings.integer("edit"),
                                   .reconnect = settings.flag("reconnect").value_or(true),
                                   .dmaBuf = settings.flag("dma-buf").value_or(dmaBuf),
                                   .optional = settings.flag("optional").value_or(false)});
}

}  // namespace framelane::gst
