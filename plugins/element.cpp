// SPDX-License-Identifier: MIT
#include "element.h"

#include <algorithm>

namespace framelane::gst {
namespace {

constexpr const char* kStats = "framelane-stats";

GType copiesType() {
    static const GEnumValue values[] = {
        {int(Copies::Warn), "Copy, and post a warning with the reason", "warn"},
        {int(Copies::Forbid), "Post an error with the reason", "forbid"},
        {}};
    static const GType type = g_enum_register_static("GstFramelaneCopies", values);
    return type;
}

/// Names of files and devices need not be UTF-8, and a message must be.
char* validText(const std::string& text) {
    return g_utf8_make_valid(text.c_str(), -1);
}

}  // namespace

void Element::initClass(GstElementClass* klass, const char* longName, const char* kind, const char* summary) {
    gst_element_class_set_static_metadata(klass, longName, kind, summary, "The Framelane authors");
    GObjectClass* object = G_OBJECT_CLASS(klass);
    object->set_property = Method<&Element::setProperty>::call;
    object->get_property = Method<&Element::getProperty>::call;
    g_object_class_install_property(
        object, 1,
        g_param_spec_enum("copies", nullptr, "What to do when pixels must be copied", copiesType(),
                          int(Copies::Warn), GParamFlags(G_PARAM_READWRITE | GST_PARAM_MUTABLE_READY)));
    g_object_class_install_property(
        object, 1,
        g_param_spec_boxed(kStats, nullptr, "Frames, drops and copies since the element last left READY",
                           GST_TYPE_STRUCTURE, G_PARAM_READABLE));
}

void Element::addPad(GstElementClass* klass, GstPadDirection direction, Formats formats) {
    gst_element_class_add_pad_template(
        klass, gst_pad_template_new(direction == GST_PAD_SRC ? "src" : "sink", direction, GST_PAD_ALWAYS,
                                    templateCaps(formats).get()));
}

void Element::fail(const std::exception& error) {
    const auto* ours = dynamic_cast<const Error*>(&error);
    const ErrorCode code = ours ? ours->code() : ErrorCode::Failed;
    const auto [domain, number] =
        code == ErrorCode::CopyForbidden ? std::pair<GQuark, int>(GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT)
        : code == ErrorCode::BadInput
            ? std::pair<GQuark, int>(GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_SETTINGS)
            : std::pair<GQuark, int>(GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_FAILED);
    gst_element_message_full(element_, GST_MESSAGE_ERROR, domain, number, validText(error.what()), nullptr,
                             __FILE__, GST_FUNCTION, __LINE__);
}

void Element::warn(const std::string& text) {
    gst_element_message_full(element_, GST_MESSAGE_WARNING, GST_STREAM_ERROR, GST_STREAM_ERROR_FAILED,
                             validText(text), nullptr, __FILE__, GST_FUNCTION, __LINE__);
}

void Element::declareCopy(const std::string& reason) {
    {
        const std::lock_guard lock(mutex_);
        if (std::ranges::count(copyReasons_, reason) > 0)
            return;
    }
    if (settings.text("copies") == "forbid")
        throw Error(ErrorCode::CopyForbidden, "frames need a copy, and copies are forbidden", reason);
    {
        const std::lock_guard lock(mutex_);
        copyReasons_.push_back(reason);
    }
    warn("frames are copied: " + reason);
}

void Element::countCopy(size_t bytes, const std::string& reason) {
    declareCopy(reason);
    const std::lock_guard lock(mutex_);
    pastReport_.copiedBytes += bytes;
}

RunOptions Element::runOptions() {
    return {.copies = settings.text("copies") == "forbid" ? Copies::Forbid : Copies::Warn,
            .onEvent = [this](const Event& event) { onEvent(event); }};
}

void Element::onEvent(const Event& event) {
    const bool onlyWarns = event.kind == EventKind::Warning || event.kind == EventKind::Copy ||
                           event.kind == EventKind::BranchFailed || event.kind == EventKind::BranchRestarted;
    if (!onlyWarns)
        gst_element_post_message(
            element_,
            gst_message_new_element(
                GST_OBJECT_CAST(element_),
                gst_structure_new("framelane-event", "kind", G_TYPE_STRING, toString(event.kind), "message",
                                  G_TYPE_STRING, own(validText(event.message)).get(), nullptr)));
    // gst-launch shows warnings, so its user learns what the pipeline is waiting for.
    if (onlyWarns || event.kind == EventKind::SignalLost || event.kind == EventKind::Disconnected)
        warn(event.message);
}

void Element::watch(std::function<Report()> report) {
    const std::lock_guard lock(mutex_);
    if (report_) {
        const uint64_t earlier = pastReport_.copiedBytes;
        pastReport_ = report_();
        pastReport_.copiedBytes += earlier;
    }
    report_ = std::move(report);
}

void Element::resetStats() {
    const std::lock_guard lock(mutex_);
    frames_ = dropped_ = 0;
    pastReport_ = {};
    copyReasons_.clear();
}

GstStructure* Element::stats() {
    const std::lock_guard lock(mutex_);
    Report report = report_ ? report_() : pastReport_;
    if (report_)
        report.copiedBytes += pastReport_.copiedBytes;
    const LinkReport link = report.links.empty() ? LinkReport() : report.links.front();
    const StageReport stage = report.stages.empty() ? StageReport() : report.stages.front();
    const std::string reason = copyReasons_.empty() ? link.reason : copyReasons_.front();
    // A source counts its drops by the gaps, which include those of its report.
    const bool source = GST_OBJECT_FLAG_IS_SET(element_, GST_ELEMENT_FLAG_SOURCE);

    GstStructure* structure = gst_structure_new_empty(kStats);
    for (const auto& [name, value] : {std::pair<const char*, uint64_t>{"frames", frames_},
                                      {"dropped", dropped_ + (source ? 0 : report.dropped)},
                                      {"copied-bytes", report.copiedBytes},
                                      {"p50-us", stage.p50Us},
                                      {"p99-us", stage.p99Us}})
        gst_structure_set(structure, name, G_TYPE_UINT64, guint64{value}, nullptr);
    for (const auto& [name, text] : {std::pair<const char*, std::string>{"reason", reason},
                                     {"route", reason.empty() ? link.route : "copy"},
                                     {"memory", link.memory},
                                     {"path", stage.path}})
        gst_structure_set(structure, name, G_TYPE_STRING, own(validText(text)).get(), nullptr);
    return structure;
}

void Element::setProperty(guint /*id*/, const GValue* value, GParamSpec* property) {
    settings.set(property, value);
    if (property->flags & GST_PARAM_MUTABLE_PLAYING)
        changed_ = true;
}

void Element::getProperty(guint /*id*/, GValue* value, GParamSpec* property) {
    if (std::string_view(property->name) == kStats)
        g_value_take_boxed(value, stats());
    else
        settings.get(property, value);
}

}  // namespace framelane::gst
