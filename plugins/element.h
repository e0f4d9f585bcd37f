// SPDX-License-Identifier: MIT
// What all our elements share: properties, messages on the bus, and the counters behind `framelane-stats`.
#pragma once

#include <framelane/error.h>
#include <framelane/options.h>

#include <atomic>
#include <stop_token>

#include "caps.h"
#include "glue.h"
#include "properties.h"

namespace framelane::gst {

/// Owned by its GstElement. Any thread may use what is public.
class Element {
public:
    explicit Element(GstElement* self) : settings(G_OBJECT(self)), element_(self) {}
    virtual ~Element() = default;

    /// Installs `copies` and `framelane-stats`.
    static void initClass(GstElementClass* klass, const char* longName, const char* kind,
                          const char* summary);
    static void addPad(GstElementClass* klass, GstPadDirection direction, Formats formats);

    /// Posts an error.
    void fail(const std::exception& error);
    void warn(const std::string& text);
    /// Posts a warning, once for each reason in a run. Throws if copies are forbidden.
    void declareCopy(const std::string& reason);
    /// For a copy that the element makes itself. It declares it too.
    void countCopy(size_t bytes, const std::string& reason);

    /// Events become messages on the bus.
    RunOptions runOptions();
    /// Has the figures of a Processor, Pipeline, Publisher or Subscriber count towards the element's, until
    /// the next call; what they had reached by then is kept. Pass nothing before destroying it.
    void watch(std::function<Report()> report = {});

    GstElement* gstElement() const { return element_; }

    Settings settings;

protected:
    /// At the start of a run.
    void resetStats();
    virtual void onEvent(const Event& event);

    /// A property that is mutable while playing has been set. The streaming thread clears this and applies
    /// it.
    std::atomic<bool> changed_ = false;
    std::atomic<uint64_t> frames_ = 0;
    std::atomic<uint64_t> dropped_ = 0;

private:
    void setProperty(guint id, const GValue* value, GParamSpec* property);
    void getProperty(guint id, GValue* value, GParamSpec* property);
    GstStructure* stats();

    GstElement* element_;
    std::mutex mutex_;
    std::function<Report()> report_;
    Report pastReport_;  ///< The last report's links and stages, and the copies of all.
    std::vector<std::string> copyReasons_;
};

/// Ends a streaming thread's waits, between a base class's unlock() and unlock_stop().
class Interrupter {
public:
    std::stop_token token() {
        const std::lock_guard lock(mutex_);
        return source_.get_token();
    }
    void raise() {
        const std::lock_guard lock(mutex_);
        source_.request_stop();
    }
    void lower() {
        const std::lock_guard lock(mutex_);
        if (source_.stop_requested())
            source_ = {};
    }

private:
    std::mutex mutex_;
    std::stop_source source_;
};

/// A custom query, which is answered by any element of ours downstream that imports frames into a GPU.
inline constexpr const char* kImportsQuery = "framelane-imports";
/// A custom query, which a framelanesrc upstream answers if it subscribes to a stream that is not live.
inline constexpr const char* kNotLiveQuery = "framelane-not-live";

GType srcType();
GType sinkType();
GType convertType();
GType openClType();
GType vulkanType();
GType deviceProviderType();

}  // namespace framelane::gst
