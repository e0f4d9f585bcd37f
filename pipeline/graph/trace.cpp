// SPDX-License-Identifier: MIT
#include "graph/trace.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/system.h"

namespace framelane::graph {
namespace {

constexpr size_t kTraceEntries = size_t{1} << 17;
constexpr std::chrono::milliseconds kTraceInterval{250};

}  // namespace

Trace::Trace(Fd file, const std::vector<std::string>& stages)
    : file_(std::move(file)), originNs_(monotonicNs()) {
    std::string head = R"({"displayTimeUnit":"ms","traceEvents":[)"
                       "\n"
                       R"({"ph":"M","pid":1,"name":"process_name","args":{"name":"framelane"}})";
    for (const std::string& stage : stages) {
        names_.push_back(
            nlohmann::json(stage).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
        head += fmt::format(
            ",\n{{\"ph\":\"M\",\"pid\":1,\"tid\":{},\"name\":\"thread_name\",\"args\":{{\"name\":{}}}}}",
            names_.size(), names_.back());
    }
    pending_.reserve(kTraceEntries);
    thread_ = startThread("trace", [this, head = std::move(head)] { writeEntries(head); });
}

Trace::~Trace() {
    stopWriting();
}

void Trace::addFrame(size_t stage, const FrameTiming& frame) {
    add({stage, frame});
}

void Trace::addDrop(size_t stage, uint64_t frames) {
    add({stage, {.endNs = monotonicNs()}, frames});
}

void Trace::add(const Entry& entry) {
    const std::lock_guard lock(mutex_);
    if (pending_.size() == kTraceEntries)
        ++omitted_;
    else
        pending_.push_back(entry);
    if (pending_.size() == kTraceEntries / 8)
        changed_.notify_one();
}

void Trace::writeEntries(std::string text) {
    const auto us = [](int64_t nanoseconds) { return double(nanoseconds) / 1000; };
    const auto out = std::back_inserter(text);
    std::vector<Entry> entries;
    entries.reserve(kTraceEntries);
    uint64_t omitted = 0;
    for (bool last = false; !last; entries.clear(), text.clear()) {
        {
            std::unique_lock lock(mutex_);
            changed_.wait_for(lock, kTraceInterval,
                              [&] { return closing_ || pending_.size() >= kTraceEntries / 8; });
            entries.swap(pending_);
            last = closing_;
            omitted = omitted_;
        }
        for (const auto& [stage, frame, dropped] : entries) {
            fmt::format_to(out, ",\n{{\"pid\":1,\"tid\":{},", stage + 1);
            if (dropped > 0)
                fmt::format_to(out,
                               R"("ph":"i","s":"t","name":"dropped","ts":{:.3f},"args":{{"frames":{}}}}})",
                               us(frame.endNs - originNs_), dropped);
            else
                fmt::format_to(
                    out,
                    R"("ph":"X","name":{},"ts":{:.3f},"dur":{:.3f},"args":{{"sequence":{},"age_us":{:.0f}}}}})",
                    names_[stage], us(frame.startNs - originNs_), us(frame.endNs - frame.startNs),
                    frame.sequence, frame.captureNs != 0 ? us(frame.endNs - frame.captureNs) : 0);
        }
        write(text);
    }
    write(fmt::format("\n],\"otherData\":{{\"omitted_events\":{}}}}}\n", omitted));
}

void Trace::write(std::string_view text) {
    if (error_ == 0)
        error_ = writeAll(file_.get(), text);
}

void Trace::stopWriting() {
    {
        const std::lock_guard lock(mutex_);
        closing_ = true;
    }
    changed_.notify_one();
    thread_ = {};
}

void Trace::close() {
    stopWriting();
    if (error_ != 0)
        throw systemError(ErrorCode::Failed, "cannot write the trace", error_, "choose another place for it");
    if (omitted_ > 0)
        throw Error(
            ErrorCode::Failed,
            fmt::format("the trace lacks {} events, which came faster than they could be written", omitted_),
            "write it to a faster disk, or trace fewer frames a second");
}

}  // namespace framelane::graph
