// SPDX-License-Identifier: MIT
// Fuzzes both ends of the control protocol. Assignments go to a pipeline that draws small frames and discards
// them.
#include <framelane/pipeline.h>

#include "base/text.h"
#include "control/protocol.h"
#include "tests/fuzz/target.h"

namespace framelane::fuzz {
namespace {

void fuzzControlRequest(std::string_view input) {
    Pipeline pipeline = Pipeline::parse(
        "pattern format=gray8 width=16 height=16 live=true ! convert crop=0,0,8,8 ! rate fps=5 ! discard");
    pipeline.start({.threads = 1, .onEvent = [](const Event&) {}, .share = {.directory = "."}});
    const std::string reply = control::answer(
        input, {.report = [&] { return toJson(pipeline.report()); },
                .set = [&](const std::vector<std::string>& assignments) { pipeline.set(assignments); }});
    require(reply.find('\n') == reply.size() - 1, "a reply is one line");
    accepts([&] { control::readReply(reply); });
    pipeline.cancel();
    require(pipeline.wait().error.empty(), "no request makes the pipeline fail");
}

void fuzzControlReply(std::string_view input) {
    try {
        const std::string report = control::readReply(input);
        require(report.empty() || report.starts_with('{'), "a report is a JSON object");
    } catch (const Error& error) {
        require(printable(error.cause()) == error.cause(), "a peer's text cannot act on a terminal");
    }
}

Texts controlRequestSeeds() {
    return {control::reportRequest(), control::setRequest({"convert.crop=2,2,4,4", "rate.fps=30000/1001"})};
}

Texts controlReplySeeds() {
    return {R"({"version": 1, "report": {"frames": 1, "stages": [{"name": "a"}]}})",
            R"({"version": 1, "error": {"code": 2, "cause": "a\u001b", "remedy": ""}})"};
}

Texts controlWords() {
    return {"\"version\":", "\"command\":", "\"assignments\":", "\"report\"", "\"set\"", "\"error\":",
            "null",         "1e999",        "\\u0000",          "\\ud800",    "[[[[",    "pattern.",
            "discard.",     "name=",        "2147483648"};
}

const bool kControlRequestTarget = add({.name = "control-request",
                                        .run = fuzzControlRequest,
                                        .briefRuns = 1000,
                                        .seeds = controlRequestSeeds,
                                        .words = controlWords});
const bool kControlReplyTarget = add({.name = "control-reply",
                                      .run = fuzzControlReply,
                                      .briefRuns = 5000,
                                      .seeds = controlReplySeeds,
                                      .words = controlWords});

}  // namespace
}  // namespace framelane::fuzz
