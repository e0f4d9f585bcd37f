// SPDX-License-Identifier: MIT
// Setting up GStreamer's elements, for the benchmarks that race them.
#pragma once

#include <gst/gst.h>

#include <stdexcept>
#include <string>

namespace framelane::bench {

/// Makes an element or a pipeline from gst-launch's syntax. Throws GStreamer's message, followed by `hint`.
inline GstElement* launch(const std::string& description, const std::string& hint = {}) {
    gst_init(nullptr, nullptr);
    GError* error = nullptr;
    GstElement* element = gst_parse_launch(description.c_str(), &error);
    if (error)
        throw std::runtime_error(error->message + hint);
    return element;
}

/// Starts a sink, and returns a pad that pushes buffers into it on the caller's thread.
inline GstPad* startSink(GstElement* sink) {
    GstPad* pad = gst_pad_new("src", GST_PAD_SRC);
    gst_pad_link(pad, gst_element_get_static_pad(sink, "sink"));
    gst_pad_set_active(pad, TRUE);
    gst_element_set_state(sink, GST_STATE_PLAYING);
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    gst_pad_push_event(pad, gst_event_new_stream_start("bench"));
    gst_pad_push_event(pad, gst_event_new_caps(gst_caps_new_empty_simple("application/x-frames")));
    gst_pad_push_event(pad, gst_event_new_segment(&segment));
    return pad;
}

}  // namespace framelane::bench
