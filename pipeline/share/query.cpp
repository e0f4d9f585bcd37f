// SPDX-License-Identifier: MIT
// Asking publishers how they are doing.

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/system.h"
#include "base/text.h"
#include "share/directory.h"
#include "share/status.h"

namespace framelane {
namespace share {
namespace {

struct Query {
    StreamStatus status;
    Socket socket;
};

/// Nothing if the stream has no live publisher.
std::optional<Query> ask(const std::string& directory, const std::string& name) {
    Connection connection = connectTo(directory, name, false);
    // Some other program's socket.
    if (connection.absent() || connection.error == EPROTOTYPE)
        return std::nullopt;
    Query query{{.name = name, .directory = directory}, std::move(connection.socket)};
    if (query.socket)
        query.socket.send(Hello{.role = Role::Query});
    else
        query.status.problem = "cannot connect to it: " + describeErrno(connection.error);
    return query;
}

StreamStatus awaitAnswer(Query query, int64_t deadlineNs) {
    if (!query.socket)
        return std::move(query.status);
    awaitReadable(query.socket.fd(), deadlineNs);
    try {
        std::vector<uint8_t> space(kLongestStatus);
        const Socket::Received received = query.socket.receive(space, false);
        if (received.what != Socket::Received::What::Message)
            throw Error(ErrorCode::Failed, "its publisher does not answer");
        if (decodeFront<Kind>(received.bytes) == Kind::Refuse)
            throw Error(ErrorCode::Failed, decode<Notice>(received.bytes).cause.str());
        StreamStatus status = query.status;
        decodeStatus(received.bytes, status);
        status.pid = query.socket.peer().pid;
        return status;
    } catch (const Error& error) {
        query.status.problem = oneLine(error);
        return std::move(query.status);
    }
}

std::set<std::string> socketsIn(const std::string& directory) {
    std::set<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(directory, error); entry != end(entry);
         entry.increment(error)) {
        std::string name = entry->path().filename();
        if (isPlainName(name) && !entry->is_regular_file(error) && !entry->is_directory(error))
            names.insert(std::move(name));
    }
    return names;
}

}  // namespace
}  // namespace share

std::vector<StreamStatus> listStreams(const std::string& directory, std::chrono::milliseconds timeout) {
    // All are asked first, so that one that is stopped does not use up the others' time.
    std::vector<share::Query> queries;
    std::set<std::string> found;
    for (const std::string& folder : share::searchPath(directory)) {
        for (const std::string& name : share::socketsIn(folder)) {
            if (auto query = found.contains(name) ? std::nullopt : share::ask(folder, name)) {
                found.insert(name);
                queries.push_back(std::move(*query));
            }
        }
    }
    const int64_t deadlineNs = monotonicNs() + std::chrono::nanoseconds(timeout).count();
    std::vector<StreamStatus> streams;
    streams.reserve(queries.size());
    for (share::Query& query : queries)
        streams.push_back(share::awaitAnswer(std::move(query), deadlineNs));
    std::ranges::sort(streams, {}, &StreamStatus::name);
    return streams;
}

}  // namespace framelane
