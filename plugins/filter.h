// SPDX-License-Identifier: MIT
// The base of the elements that run one stage on each buffer.
#pragma once

#include <framelane/processor.h>
#include <gst/base/gstbasetransform.h>

#include <atomic>
#include <vector>

#include "fixate.h"
#include "outlet.h"

namespace framelane::gst {

class Filter : public Element {
public:
    using Class = GstBaseTransformClass;

    explicit Filter(GstBaseTransform* self);
    /// `input` and `output` are what the pads take.
    static void initClass(Class* klass, Formats input, Formats output);

protected:
    /// The stage that turns one into the other.
    virtual StageSpec stageFor(const Video& input, const Video& output) = 0;
    virtual Preference preference(const Video& input) = 0;
    /// The input as raw video, for choosing the output that is most like it.
    virtual Video decoded(const Video& input) { return input; }
    virtual bool onGpu() = 0;
    /// Whether the stage does nothing where the caps are equal.
    virtual bool onlyFollowsCaps() { return false; }
    virtual bool crops() { return false; }
    /// It gives the picture a quarter turn.
    virtual bool transposes() { return false; }
    /// The shape of a pixel on the other side of the filter's turn.
    Fraction turnedAspect(Fraction aspect) {
        return transposes() ? Fraction{aspect.den, aspect.num} : aspect;
    }
    virtual bool inPlace() { return false; }
    /// The past frames that it keeps.
    virtual guint history() { return 0; }

private:
    struct Input {
        Owned<GstBuffer> buffer;
        Frame frame;
    };

    gboolean start();
    gboolean stop();
    GstCaps* transformCaps(GstPadDirection direction, GstCaps* caps, GstCaps* filter);
    GstCaps* fixateCaps(GstPadDirection direction, GstCaps* caps, GstCaps* choices);
    gboolean setCaps(GstCaps* input, GstCaps* output);
    gboolean decideAllocation(GstQuery* query);
    gboolean proposeAllocation(GstQuery* decided, GstQuery* query);
    gboolean query(GstPadDirection direction, GstQuery* query);
    gboolean sinkEvent(GstEvent* event);
    gboolean transformMeta(GstBuffer* output, GstMeta* meta, GstBuffer* input);
    GstFlowReturn generateOutput(GstBuffer** result);
    GstFlowReturn submitInputBuffer(gboolean discontinuous, GstBuffer* buffer);

    void open(StageSpec stage);
    bool changeInPlace(const StageSpec& wanted);
    void configure(bool keepProcessor);
    Owned<GstBufferPool> choosePool(GstQuery* query);
    GstFlowReturn processOldest(GstBuffer** result);
    GstFlowReturn drain();
    void dropWaiting();
    void addLatency(GstQuery* query);

    GstBaseTransform* self_;
    Video input_;
    Fraction inputAspect_;  ///< As the caps give it.
    Outlet outlet_{*this};
    StageSpec stage_{""};
    std::unique_ptr<Processor> processor_;
    bool produces_ = false;  ///< New frames, rather than the input edited or cropped.
    Owned<GstBufferPool> pool_;
    std::vector<Input> waiting_;  ///< Oldest first.
    /// How many may wait while they are decoded on other threads.
    std::atomic<guint> framesAhead_ = 0;
    std::atomic<GstClockTime> latency_ = 0;
};

}  // namespace framelane::gst
