// SPDX-License-Identifier: MIT
#include "filter.h"

#include <algorithm>

#include "buffers.h"

namespace framelane::gst {
namespace {

GstBaseTransformClass* transformClass() {
    return static_cast<GstBaseTransformClass*>(g_type_class_peek(GST_TYPE_BASE_TRANSFORM));
}

Owned<GstCaps> intersection(GstCaps* first, GstCaps* second) {
    return own(gst_caps_intersect_full(first, second, GST_CAPS_INTERSECT_FIRST));
}

bool keepsProportions(const StageSpec::Property& property) {
    return property.first == "fit" && property.second != "stretch";
}

bool activate(GstBufferPool* pool, GstCaps* caps, guint size, guint least, guint most, bool videoMeta) {
    GstStructure* config = gst_buffer_pool_get_config(pool);
    gst_buffer_pool_config_set_params(config, caps, size, least, most);
    if (videoMeta)
        gst_buffer_pool_config_add_option(config, GST_BUFFER_POOL_OPTION_VIDEO_META);
    // A pool that refuses has made the config into one that it takes.
    if (!gst_buffer_pool_set_config(pool, config)) {
        Owned<GstStructure> amended = own(gst_buffer_pool_get_config(pool));
        if (!gst_buffer_pool_config_validate_params(amended.get(), caps, size, least, most) ||
            !gst_buffer_pool_set_config(pool, amended.release()))
            return false;
    }
    return gst_buffer_pool_set_active(pool, TRUE);
}

}  // namespace

Filter::Filter(GstBaseTransform* self) : Element(GST_ELEMENT_CAST(self)), self_(self) {
    gst_base_transform_set_qos_enabled(self, TRUE);
}

void Filter::initClass(Class* klass, Formats input, Formats output) {
    addPad(GST_ELEMENT_CLASS(klass), GST_PAD_SINK, input);
    addPad(GST_ELEMENT_CLASS(klass), GST_PAD_SRC, output);
    klass->start = Method<&Filter::start>::call;
    klass->stop = Method<&Filter::stop>::call;
    klass->transform_caps = Method<&Filter::transformCaps>::call;
    klass->fixate_caps = Method<&Filter::fixateCaps>::call;
    klass->set_caps = Method<&Filter::setCaps>::call;
    klass->decide_allocation = Method<&Filter::decideAllocation>::call;
    klass->propose_allocation = Method<&Filter::proposeAllocation>::call;
    klass->query = Method<&Filter::query>::call;
    klass->sink_event = Method<&Filter::sinkEvent>::call;
    klass->transform_meta = Method<&Filter::transformMeta>::call;
    klass->submit_input_buffer = Method<&Filter::submitInputBuffer>::call;
    klass->generate_output = Method<&Filter::generateOutput>::call;
    // It is never called. Without one, the base class takes the element for a passthrough.
    klass->transform = [](GstBaseTransform*, GstBuffer*, GstBuffer*) { return GST_FLOW_ERROR; };
}

gboolean Filter::start() {
    resetStats();
    return TRUE;
}

gboolean Filter::stop() {
    watch();
    processor_.reset();
    waiting_.clear();
    outlet_.reset();
    pool_.reset();
    return TRUE;
}

GstCaps* Filter::transformCaps(GstPadDirection direction, GstCaps* caps, GstCaps* filter) {
    const bool forwards = direction == GST_PAD_SINK;
    GstPad* otherPad = forwards ? self_->srcpad : self_->sinkpad;
    const Owned<GstCaps> possible = own(gst_pad_get_pad_template_caps(otherPad));
    const Owned<GstCaps> plain = toPlain(gst_caps_is_any(caps) ? possible.get() : caps);
    GstCaps* result = gst_caps_new_empty();
    // Dma-bufs are promised only if we can make them, or pass them on.
    const auto add = [&](Owned<GstCaps> choices) {
        if (!forwards || allocatesDmaBufs())
            result = gst_caps_merge(result, toDmaDrm(choices.get()).release());
        result = gst_caps_merge(result, choices.release());
    };
    // Upstream should first try what needs no change. Downstream is not told so: an encoder would mix
    // those caps' colorimetry with a format of its own.
    if (inPlace() || (!forwards && !crops() && !transposes()))
        add(own(gst_caps_copy(plain.get())));
    if (!inPlace())
        add(withAnyPicture(plain.get(), possible.get()));
    if ((inPlace() || onlyFollowsCaps()) && !gst_caps_is_any(caps))
        result = gst_caps_merge(result, gst_caps_ref(caps));
    Owned<GstCaps> allowed = intersection(own(result).get(), possible.get());
    return (filter ? intersection(filter, allowed.get()) : std::move(allowed)).release();
}

GstCaps* Filter::fixateCaps(GstPadDirection direction, GstCaps* caps, GstCaps* choices) {
    const Owned<GstCaps> allowed = own(choices);
    if (direction != GST_PAD_SINK)
        return gst_caps_fixate(gst_caps_ref(choices));
    const Video input = Video::of(caps);
    const Preference wanted = preference(input);
    const bool asInput = wanted.width == input.format.width && wanted.height == input.format.height &&
                         (!wanted.colourOf || onlyFollowsCaps()) && wanted.matrix == Matrix::Unspecified &&
                         wanted.range == Range::Unspecified &&
                         (!wanted.squarePixels || input.format.pixelAspect == Fraction{1, 1});

    const Owned<GstCaps> plainChoices = toPlain(choices);
    Owned<GstCaps> plain = intersection(toPlain(caps).get(), plainChoices.get());
    if (gst_caps_is_empty(plain.get()) || !asInput) {
        Video turned = decoded(input);
        turned.format.pixelAspect = turnedAspect(turned.format.pixelAspect);
        plain = fixatePicture(plainChoices.get(), turned, wanted);
    } else if (onlyFollowsCaps() && gst_caps_can_intersect(caps, choices) &&
               (!input.dmaDrm ||
                !gst_caps_is_any(own(gst_pad_peer_query_caps(self_->srcpad, nullptr)).get())))
        return gst_caps_fixate(intersection(caps, choices).release());

    // Plain caps suit any memory that a frame may come to lie in.
    Owned<GstCaps> result = intersection(plain.get(), choices);
    if (gst_caps_is_empty(result.get()))
        result = intersection(toDmaDrm(plain.get()).get(), choices);
    return gst_caps_fixate(result.release());
}

gboolean Filter::setCaps(GstCaps* input, GstCaps* output) {
    input_ = Video::of(input);
    outlet_.setCaps(output);
    inputAspect_ = input_.format.pixelAspect;
    configure(false);
    return TRUE;
}

/// Makes the stage suit the present caps and properties.
void Filter::configure(bool keepProcessor) {
    input_.format.pixelAspect = inputAspect_;
    if (StageSpec wanted = stageFor(input_, outlet_.video()); !keepProcessor || !changeInPlace(wanted))
        open(std::move(wanted));
    // The stage fits a picture to square pixels, so it is told the shape of the input's relative to the
    // output's.
    if (std::ranges::any_of(stage_.properties(), keepsProportions))
        input_.format.pixelAspect =
            quotient(input_.format.pixelAspect, turnedAspect(outlet_.video().format.pixelAspect));
    produces_ = processor_->makesNewFrames(input_.format);
    // A frame that waits goes on only when a later one comes, so that takes the user's own n-threads.
    framesAhead_ = settings.integer("n-threads").value_or(0) > 1 ? processor_->framesAhead(input_.format) : 0;
    const Fraction rate = input_.format.rate;
    const GstClockTime latency =
        rate.num > 0 ? gst_util_uint64_scale_ceil(framesAhead_ * GST_SECOND, rate.den, rate.num) : 0;
    if (latency_.exchange(latency) != latency)
        gst_element_post_message(GST_ELEMENT_CAST(self_), gst_message_new_latency(GST_OBJECT_CAST(self_)));
    const Video& made = outlet_.video();
    gst_base_transform_set_passthrough(
        self_, onlyFollowsCaps() && !produces_ && input_.dmaDrm == made.dmaDrm &&
                   GST_VIDEO_INFO_FORMAT(&input_.info) == GST_VIDEO_INFO_FORMAT(&made.info));
}

void Filter::open(StageSpec stage) {
    watch();
    processor_.reset();
    RunOptions options = runOptions();
    options.threads = settings.integer("n-threads").value_or(0);
    processor_ = std::make_unique<Processor>(stage, options);
    stage_ = std::move(stage);
    watch([processor = processor_.get()] { return processor->report(); });
}

/// Gives the running stage new values, which costs no compilation. False if the stage must be opened again,
/// because the set of properties differs or one that is not live has changed.
bool Filter::changeInPlace(const StageSpec& wanted) {
    if (!std::ranges::is_permutation(wanted.properties(), stage_.properties(), {},
                                     &StageSpec::Property::first, &StageSpec::Property::first))
        return false;
    for (const auto& [key, value] : wanted.properties()) {
        if (stage_.find(key) == value)
            continue;
        if (!isLiveProperty(wanted.type(), key))
            return false;
        processor_->set(key, value);
    }
    stage_ = wanted;
    return true;
}

GstFlowReturn Filter::submitInputBuffer(gboolean discontinuous, GstBuffer* buffer) {
    Owned<GstBuffer> input = own(buffer);
    if (!waiting_.empty() && (changed_ || gst_pad_needs_reconfigure(self_->srcpad)))
        if (const GstFlowReturn flow = drain(); flow != GST_FLOW_OK)
            return flow;
    if (processor_ && changed_.exchange(false)) {
        const std::optional<std::string> crop = stage_.find("crop");
        configure(true);
        // Another crop may need other caps or a pool. The base class negotiates before it takes this buffer.
        if (stage_.find("crop") != crop)
            gst_base_transform_reconfigure_src(self_);
    }
    return transformClass()->submit_input_buffer(self_, discontinuous, input.release());
}

gboolean Filter::decideAllocation(GstQuery* query) {
    outlet_.learn(query);
    pool_.reset();
    if (produces_)
        pool_ = choosePool(query);
    while (gst_query_get_n_allocation_pools(query) > 0)
        gst_query_remove_nth_allocation_pool(query, 0);
    // The base class deactivates it when it is done with it.
    if (pool_)
        gst_query_add_allocation_pool(query, pool_.get(), guint(outlet_.video().size), outlet_.held(), 0);
    return TRUE;
}

/// Downstream's pool saves it a copy, but a GPU may be unable to write to any but ours.
Owned<GstBufferPool> Filter::choosePool(GstQuery* query) {
    GstCaps* caps = nullptr;
    gst_query_parse_allocation(query, &caps, nullptr);
    const auto size = guint(outlet_.video().size);
    const bool videoMeta = outlet_.takesVideoMeta();
    for (guint index = 0; index < gst_query_get_n_allocation_pools(query); ++index) {
        GstBufferPool* offered = nullptr;
        guint offeredSize = 0;
        guint least = 0;
        guint most = 0;
        gst_query_parse_nth_allocation_pool(query, index, &offered, &offeredSize, &least, &most);
        Owned<GstBufferPool> pool = own(offered);
        // One that only allocates is no better than ours, whose frames can be shared.
        const bool plain = offered && (G_OBJECT_TYPE(offered) == GST_TYPE_VIDEO_BUFFER_POOL ||
                                       G_OBJECT_TYPE(offered) == GST_TYPE_BUFFER_POOL);
        if (offered && (isOurPool(offered) || (!plain && !onGpu())) && !gst_buffer_pool_is_active(offered) &&
            activate(offered, caps, std::max(size, offeredSize), least, most, videoMeta))
            return pool;
    }
    Owned<GstBufferPool> pool = makeBufferPool(GST_ELEMENT_CAST(self_), 1);
    if (!activate(pool.get(), caps, size, 0, 0, videoMeta))
        throw Error(ErrorCode::Failed, "cannot allocate frames of " + toString(outlet_.video().format));
    return pool;
}

gboolean Filter::proposeAllocation(GstQuery* decided, GstQuery* query) {
    if (!decided)
        return transformClass()->propose_allocation(self_, decided, query);
    // Frames that go on stay upstream's for as long as downstream holds them.
    proposePool(GST_ELEMENT_CAST(self_), query, 1,
                1 + history() + framesAhead_ + (produces_ ? 0 : outlet_.held()),
                produces_ ? 0 : outlet_.relayed());
    return TRUE;
}

gboolean Filter::query(GstPadDirection direction, GstQuery* query) {
    if (GST_QUERY_TYPE(query) == GST_QUERY_CUSTOM && direction == GST_PAD_SINK && onGpu())
        if (const GstStructure* asked = gst_query_get_structure(query);
            asked && gst_structure_has_name(asked, kImportsQuery))
            return TRUE;
    if ((gst_query_type_get_flags(GST_QUERY_TYPE(query)) & GST_QUERY_TYPE_SERIALIZED) != 0 &&
        direction == GST_PAD_SINK)
        drain();
    const gboolean answered = transformClass()->query(self_, direction, query);
    if (answered && GST_QUERY_TYPE(query) == GST_QUERY_LATENCY)
        addLatency(query);
    return answered;
}

void Filter::addLatency(GstQuery* query) {
    gboolean live = FALSE;
    GstClockTime least = 0;
    GstClockTime most = 0;
    gst_query_parse_latency(query, &live, &least, &most);
    gst_query_set_latency(query, live, least + latency_,
                          GST_CLOCK_TIME_IS_VALID(most) ? most + latency_ : most);
}

gboolean Filter::sinkEvent(GstEvent* event) {
    if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP)
        dropWaiting();
    else if ((gst_event_type_get_flags(GST_EVENT_TYPE(event)) & GST_EVENT_TYPE_SERIALIZED) != 0)
        drain();
    // A kernel's history must not reach back across a seek.
    if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP && processor_ && history() > 0)
        processor_->finish();
    return transformClass()->sink_event(self_, event);
}

/// Metas that say nothing of pixels, colours or memory go on. Those with places in the picture are scaled.
gboolean Filter::transformMeta(GstBuffer* output, GstMeta* meta, GstBuffer* input) {
    bool placed = false;
    for (const gchar* const* tag = gst_meta_api_type_get_tags(meta->info->api); tag && *tag; ++tag) {
        const std::string_view name = *tag;
        placed |= name == GST_META_TAG_VIDEO_SIZE_STR;
        if (name != GST_META_TAG_VIDEO_STR && name != GST_META_TAG_VIDEO_ORIENTATION_STR &&
            name != GST_META_TAG_VIDEO_SIZE_STR)
            return FALSE;
    }
    if (!placed)
        return TRUE;
    const auto moves = [](const StageSpec::Property& property) {
        const auto& [key, value] = property;
        return key == "crop" || (key == "rotate" && value != "0") || (key == "flip" && value != "none") ||
               keepsProportions(property);
    };
    GstVideoInfo made = outlet_.video().info;
    GstVideoMetaTransform scale{&input_.info, &made};
    if (meta->info->transform_func && input_.raw() && outlet_.video().raw() &&
        std::ranges::none_of(stage_.properties(), moves))
        meta->info->transform_func(output, meta, input, gst_video_meta_transform_scale_get_quark(), &scale);
    return FALSE;
}

GstFlowReturn Filter::generateOutput(GstBuffer** result) {
    Owned<GstBuffer> input = own(std::exchange(self_->queued_buf, nullptr));
    *result = nullptr;
    if (!input)
        return GST_FLOW_OK;
    if (!processor_ || (produces_ && !pool_))
        return GST_FLOW_NOT_NEGOTIATED;
    ++frames_;
    if (gst_base_transform_is_passthrough(self_)) {
        *result = input.release();
        return GST_FLOW_OK;
    }
    // A camera sends an empty buffer for a frame that it has lost.
    if (input_.compressed() && gst_buffer_get_size(input.get()) == 0) {
        ++dropped_;
        return GST_BASE_TRANSFORM_FLOW_DROPPED;
    }
    input = withWholePlanes(std::move(input), input_, *this);
    Frame frame = unwrapFrame(input.get(), input_, inPlace() ? Access::ReadWrite : Access::Read);
    if (framesAhead_ > 0)
        processor_->prefetch(frame);
    waiting_.push_back({std::move(input), std::move(frame)});
    return waiting_.size() > framesAhead_ ? processOldest(result) : GST_FLOW_OK;
}

/// Pushes the frames that wait, or drops the rest of them once one is refused.
GstFlowReturn Filter::drain() {
    GstFlowReturn flow = GST_FLOW_OK;
    while (pool_ && !waiting_.empty() && (flow == GST_FLOW_OK || flow == GST_BASE_TRANSFORM_FLOW_DROPPED)) {
        GstBuffer* output = nullptr;
        flow = processOldest(&output);
        if (output)
            flow = gst_pad_push(self_->srcpad, output);
    }
    dropWaiting();
    return flow == GST_BASE_TRANSFORM_FLOW_DROPPED ? GST_FLOW_OK : flow;
}

void Filter::dropWaiting() {
    // The stage holds them too.
    if (!waiting_.empty() && processor_)
        processor_->finish();
    waiting_.clear();
}

GstFlowReturn Filter::processOldest(GstBuffer** result) {
    auto [input, frame] = std::move(waiting_.front());
    waiting_.erase(waiting_.begin());
    GstBuffer* target = nullptr;
    if (produces_)
        if (const GstFlowReturn flow = gst_buffer_pool_acquire_buffer(pool_.get(), &target, nullptr);
            flow != GST_FLOW_OK)
            return flow;
    Owned<GstBuffer> output = own(target);
    if (produces_) {
        Frame made = unwrapFrame(output.get(), outlet_.video(), Access::ReadWrite);
        processor_->process(frame, made);
        if (!made)
            return GST_BASE_TRANSFORM_FLOW_DROPPED;
        // A frame from our pool was taken out of its buffer, so it is wrapped again. Other buffers were
        // written in place.
        frame = isOurPool(pool_.get()) ? std::move(made) : Frame();
        if (frame)
            output.reset();
    }
    if (!output)
        output = own(gst_buffer_new());
    transformClass()->copy_metadata(self_, input.get(), output.get());
    input.reset();

    if (!produces_)
        frame = processor_->process(std::move(frame));
    if (frame)
        outlet_.fill(output.get(), std::move(frame));
    *result = output.release();
    return GST_FLOW_OK;
}

}  // namespace framelane::gst
