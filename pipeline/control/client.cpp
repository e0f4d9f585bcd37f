// SPDX-License-Identifier: MIT
// The asking end of control sockets.
#include <fmt/format.h>
#include <framelane/control.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/system.h"
#include "base/text.h"
#include "control/endpoint.h"
#include "control/protocol.h"
#include "share/directory.h"

namespace framelane {
namespace control {
namespace {

/// One request to one pipeline. Several can be under way at once.
class Call {
public:
    /// Sends the request, without waiting. Nothing if no pipeline is listening under that name.
    static std::optional<Call> place(const std::string& directory, const std::string& name,
                                     const std::string& request) {
        share::Connection connection = connectToPipeline(directory, name);
        if (connection.absent())
            return std::nullopt;
        // The longest request fits into a socket's buffer.
        if (connection.socket &&
            ::send(connection.socket.fd(), request.data(), request.size(), MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
            connection.error = errno;
        return Call({.name = name, .directory = directory}, std::move(connection));
    }

    const PipelineStatus& target() const { return target_; }

    /// Waits for the reply. Throws the pipeline's error, or Failed.
    PipelineStatus finish(int64_t deadlineNs) const {
        if (const int number = connection_.error)
            throw systemError(
                ErrorCode::Failed, "cannot ask the pipeline " + quote(target_.name), number,
                number == EACCES ? "only its own user may, and the daemon's control-group" : "");
        PipelineStatus status = target_;
        status.report = readReply(awaitLine(deadlineNs));
        status.pid = connection_.socket.peer().pid;
        return status;
    }

private:
    Call(PipelineStatus target, share::Connection connection)
        : target_(std::move(target)), connection_(std::move(connection)) {}

    std::string awaitLine(int64_t deadlineNs) const {
        std::string line;
        while (!line.ends_with('\n') && line.size() <= kMaxReplyBytes) {
            if (!awaitReadable(connection_.socket.fd(), deadlineNs))
                throw Error(ErrorCode::Failed,
                            fmt::format("the pipeline {} does not answer", quote(target_.name)),
                            "its process may be stopped");
            std::array<char, 16384> bytes{};
            const ssize_t size = recv(connection_.socket.fd(), bytes.data(), bytes.size(), MSG_DONTWAIT);
            if (size <= 0)
                throw Error(ErrorCode::Failed,
                            fmt::format("the pipeline {} hung up before it answered", quote(target_.name)));
            line.append(bytes.data(), size_t(size));
        }
        return line;
    }

    PipelineStatus target_;
    share::Connection connection_;
};

int64_t deadlineOf(const ControlOptions& options) {
    return monotonicNs() + std::chrono::nanoseconds(options.timeout).count();
}

PipelineStatus callPipeline(const std::string& name, const std::string& request,
                            const ControlOptions& options) {
    checkPlainName(name, "pipeline");
    const std::vector<std::string> directories = share::searchPath(options.directory);
    for (const std::string& directory : directories)
        if (const std::optional<Call> call = Call::place(directory, name, request))
            return call->finish(deadlineOf(options));

    std::vector<std::string> others;
    for (const std::string& directory : directories)
        for (const std::string& other : pipelineNamesIn(directory))
            if (!connectToPipeline(directory, other).absent())
                others.push_back(other);
    throw Error(ErrorCode::BadInput,
                fmt::format("no pipeline named {} is running in {}", quote(name), quote(directories.front())),
                others.empty() ? "name one with 'framelane run --name', or set FRAMELANE_DIR to its directory"
                               : fmt::format("the running pipelines are: {}", fmt::join(others, ", ")));
}

}  // namespace
}  // namespace control

std::vector<PipelineStatus> listPipelines(const ControlOptions& options) {
    // All are asked first, so that one that is stopped does not use up the others' time.
    std::vector<control::Call> calls;
    for (const std::string& directory : share::searchPath(options.directory)) {
        for (const std::string& name : control::pipelineNamesIn(directory)) {
            if (auto call = control::Call::place(directory, name, control::reportRequest()))
                calls.push_back(std::move(*call));
            // Sockets that are named after killed processes would pile up. Other names get used again.
            else if (std::isdigit(uint8_t(name.front())))
                control::removeIfDead(directory, name);
        }
    }
    const int64_t deadlineNs = control::deadlineOf(options);
    std::vector<PipelineStatus> pipelines;
    for (const control::Call& call : calls) {
        try {
            pipelines.push_back(call.finish(deadlineNs));
        } catch (const Error& error) {
            pipelines.emplace_back(call.target()).problem = oneLine(error);
        }
    }
    std::ranges::stable_sort(pipelines, {}, &PipelineStatus::name);
    return pipelines;
}

PipelineStatus queryPipeline(const std::string& name, const ControlOptions& options) {
    return control::callPipeline(name, control::reportRequest(), options);
}

void setProperties(const std::string& name, const std::vector<std::string>& assignments,
                   const ControlOptions& options) {
    control::callPipeline(name, control::setRequest(assignments), options);
}

}  // namespace framelane
