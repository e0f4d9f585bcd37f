// SPDX-License-Identifier: MIT
#include "control/protocol.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace framelane::control {
namespace {

using Message = nlohmann::ordered_json;

constexpr const char* kExampleRequest = R"(send one line, such as {"version": 1, "command": "report"})";

/// `what` is "request" or "reply". Throws an Error with `code`.
Message parseMessage(std::string_view text, const char* what, size_t maxBytes, ErrorCode code) {
    if (text.size() > maxBytes)
        throw Error(code, fmt::format("the {} is too long", what),
                    fmt::format("the limit is {} bytes", maxBytes));
    const auto limitNesting = [&](int depth, Message::parse_event_t /*event*/, const Message& /*parsed*/) {
        if (depth > kMaxNesting)
            throw Error(code, fmt::format("the {} is nested more than {} deep", what, kMaxNesting));
        return true;
    };
    Message message = Message::parse(text, limitNesting, false);
    if (!message.is_object() || !message["version"].is_number_integer())
        throw Error(code, fmt::format("the {} is not a JSON object with a version", what),
                    code == ErrorCode::BadInput ? kExampleRequest : "");
    if (message["version"] != kProtocolVersion)
        throw Error(code,
                    fmt::format("the {} is in version {} of the control protocol, and not in version {}",
                                what, message["version"].dump(), kProtocolVersion),
                    "use the same release of Framelane at both ends");
    return message;
}

/// File names in an error need not be UTF-8.
std::string lineOf(const Message& message) {
    return message.dump(-1, ' ', false, Message::error_handler_t::replace) + "\n";
}

std::vector<std::string> assignmentsIn(const Message& list) {
    if (!list.is_array() || list.empty() || list.size() > kMaxAssignments ||
        !std::all_of(list.begin(), list.end(), [](const Message& item) { return item.is_string(); }))
        throw Error(ErrorCode::BadInput, fmt::format("set takes 1 to {} assignments", kMaxAssignments),
                    R"(for example: "assignments": ["rate.fps=10"])");
    return list;
}

Message errorReply(const Error& error) {
    return {{"version", kProtocolVersion},
            {"error", {{"code", int(error.code())}, {"cause", error.cause()}, {"remedy", error.remedy()}}}};
}

Message carryOut(Message request, const Commands& commands) {
    Message reply = {{"version", kProtocolVersion}};
    if (request["command"] == "report")
        reply["report"] = Message::parse(commands.report());
    else if (request["command"] == "set")
        commands.set(assignmentsIn(request["assignments"]));
    else
        throw Error(ErrorCode::BadInput, "the command is neither report nor set", kExampleRequest);
    return reply;
}

Error errorIn(const Message& error) {
    const int code = error.at("code");
    return {code == int(ErrorCode::BadInput) || code == int(ErrorCode::CopyForbidden) ? ErrorCode(code)
                                                                                      : ErrorCode::Failed,
            printable(error.at("cause").get<std::string>()),
            printable(error.at("remedy").get<std::string>())};
}

}  // namespace

std::string reportRequest() {
    return lineOf({{"version", kProtocolVersion}, {"command", "report"}});
}

std::string setRequest(const std::vector<std::string>& assignments) {
    const Message request = {{"version", kProtocolVersion}, {"command", "set"}, {"assignments", assignments}};
    std::string line;
    try {
        line = request.dump();
    } catch (const Message::type_error&) {
        throw Error(ErrorCode::BadInput, "an assignment is not UTF-8");
    }
    assignmentsIn(parseMessage(line, "request", kMaxRequestBytes, ErrorCode::BadInput).at("assignments"));
    return line + "\n";
}

std::string answer(std::string_view request, const Commands& commands) {
    try {
        return lineOf(
            carryOut(parseMessage(request, "request", kMaxRequestBytes, ErrorCode::BadInput), commands));
    } catch (const Error& error) {
        return lineOf(errorReply(error));
    } catch (const std::exception& failure) {
        return lineOf(errorReply(Error(ErrorCode::Failed, failure.what())));
    }
}

std::string readReply(std::string_view reply) {
    const Message message = parseMessage(reply, "reply", kMaxReplyBytes, ErrorCode::Failed);
    try {
        if (message.contains("error"))
            throw errorIn(message["error"]);
        const auto report = message.find("report");
        return report != message.end() && report->is_object() ? report->dump() : "";
    } catch (const Message::exception& failure) {
        throw Error(ErrorCode::Failed, "the reply is malformed: " + printable(failure.what()));
    }
}

}  // namespace framelane::control
