// SPDX-License-Identifier: MIT
// The daemon's config, read and checked as a whole.
#include "framelaned/config.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <framelane/address.h>
#include <framelane/streams.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/text.h"
#include "base/whole_file.h"
#include "framelaned/command.h"
#include "framelaned/completed_pipeline.h"
#include "framelaned/metrics.h"
#include "framelaned/stand_in.h"
#include "share/access.h"

namespace framelane::apps {
namespace {

constexpr size_t kMaxConfigMiB = 1;
constexpr size_t kMaxStreams = 256;
constexpr const char* kExampleTable =
    R"(a stream is a table: [streams.cam], then pipeline = "v4l2 device=/dev/video0")";

/// HOST:PORT with a numeric host, if the text is an IP address or `localhost`, and a port.
std::optional<std::string> numericAddress(const std::string& address) {
    std::optional<HostPort> given = HostPort::parse(address);
    if (!given)
        return std::nullopt;
    if (given->host == "localhost")
        given->host = "127.0.0.1";
    in6_addr ignored{};
    if (inet_pton(AF_INET, given->host.c_str(), &ignored) != 1 &&
        inet_pton(AF_INET6, given->host.c_str(), &ignored) != 1)
        return std::nullopt;
    return given->str();
}

class ConfigReader {
public:
    explicit ConfigReader(const std::string& path)
        : path_(printable(path)),
          text_(readWholeFile(path, "config", kMaxConfigMiB,
                              "give --config a TOML file; 'framelaned --help' shows one")) {}

    Config read() {
        const toml::table root = parse();
        // An editor that has not finished saving must not stop every stream.
        if (root.empty())
            throw Error(ErrorCode::BadInput, path_ + ":1: the config is empty", kExampleTable);
        checkKeys(root, {"directory", "metrics", "timeout", "control-group", "streams"});

        config_.directory = {streamDirectory(), path_};
        if (const toml::node* node = root.get("directory"))
            readDirectory(*node);
        if (const toml::node* node = root.get("metrics"))
            readMetrics(*node);
        if (const toml::node* node = root.get("timeout"))
            readTimeout(*node);
        controlGroup_ = readGroup(root, "control-group");
        if (const toml::node* node = root.get("streams"))
            readStreams(*node);
        return config_;
    }

private:
    toml::table parse() const {
        try {
            return toml::parse(text_);
        } catch (const toml::parse_error& error) {
            const toml::source_position& at = error.source().begin;
            throw Error(
                ErrorCode::BadInput,
                fmt::format("{}:{}: {}, in column {}", path_, at.line, printable(error.description()),
                            at.column),
                R"(the file is TOML, saved as UTF-8: write key = "text", with straight quotes and plain )"
                "spaces; text with quotes, backslashes or several lines goes between ''' and '''");
        }
    }

    std::string place(const toml::node& node) const {
        return fmt::format("{}:{}", path_, node.source().begin.line);
    }

    Error wrong(const toml::node& node, const std::string& cause, const std::string& remedy) const {
        return {ErrorCode::BadInput, place(node) + ": " + cause, remedy};
    }

    void checkKeys(const toml::table& table, const std::vector<std::string_view>& known) const {
        for (const auto& [key, node] : table) {
            if (std::ranges::count(known, key.str()) > 0)
                continue;
            const std::optional<std::string_view> meant = closestWord(lowerCase(key.str()), known);
            const bool misplaced = key == "directory" || key == "metrics" || key == "timeout";
            throw wrong(node, fmt::format("{} is not a key here", quote(key.str())),
                        misplaced ? "move it above the first [table]"
                        : meant   ? fmt::format("did you mean '{}'?", *meant)
                                  : fmt::format("the keys here are: {}", fmt::join(known, ", ")));
        }
    }

    std::string text(const toml::node& node, std::string_view key, std::string_view example) const {
        const std::string value = node.is_string() ? node.as_string()->get() : "";
        if (trim(value).empty() || value.find('\0') != std::string::npos)
            throw wrong(node, fmt::format("{} needs some text, in quotes", key),
                        fmt::format(R"(for example: {} = "{}")", key, example));
        return value;
    }

    /// Whether the key has the second of two values.
    std::optional<bool> either(const toml::table& table, std::string_view key, std::string_view first,
                               std::string_view second) const {
        const toml::node* node = table.get(key);
        if (!node)
            return std::nullopt;
        const std::string value = lowerCase(trim(text(*node, key, second)));
        if (value != first && value != second)
            throw wrong(*node, fmt::format("{} cannot be {}", key, quote(value)),
                        fmt::format(R"(it is "{}" or "{}")", first, second));
        return value == second;
    }

    void readDirectory(const toml::node& node) {
        std::error_code error;
        std::filesystem::path path = text(node, "directory", "/run/framelane");
        path = (std::filesystem::absolute(path, error) / "").lexically_normal().parent_path();
        if (std::filesystem::exists(path, error) && !std::filesystem::is_directory(path, error))
            throw wrong(node, quote(path.string()) + " is not a directory",
                        "name one for the streams' sockets");
        config_.directory = {path, place(node)};
    }

    void readMetrics(const toml::node& node) {
        const std::string given(trim(text(node, "metrics", "127.0.0.1:9477")));
        const std::optional<std::string> address = numericAddress(given);
        if (!address)
            throw wrong(
                node, fmt::format("metrics = {} is not an IP address and a port", quote(given)),
                R"(use "127.0.0.1:9477" for this machine alone, or "0.0.0.0:9477" for every network)");
        if (!Metrics::available())
            throw wrong(node, "this build has no metrics",
                        "remove the line, or install prometheus-cpp and libmicrohttpd, and rebuild with "
                        "-Dmetrics=enabled");
        config_.metrics = {*address, place(node)};
    }

    void readTimeout(const toml::node& node) {
        const double seconds = node.is_string() ? parseSeconds(node.as_string()->get()).value_or(NAN)
                                                : node.value_or(double(NAN));
        if (!(seconds >= 1 && seconds <= 3600))
            throw wrong(
                node, "timeout is not a time from 1 to 3600 seconds",
                R"(give seconds without quotes, or a time with its unit: timeout = 10, "10s" or "2min")");
        config_.timeout = std::chrono::milliseconds(int64_t(seconds * 1000));
    }

    void readStreams(const toml::node& node) {
        const toml::table* tables = node.as_table();
        if (!tables)
            throw wrong(node, "streams is not a table", kExampleTable);
        if (tables->size() > kMaxStreams)
            throw wrong(node, fmt::format("there are {} streams", tables->size()),
                        fmt::format("the limit is {}", kMaxStreams));
        // In the file's order, so that the first fault is the one named.
        std::multimap<toml::source_position, std::pair<std::string, const toml::node*>> ordered;
        for (const auto& [name, table] : *tables)
            ordered.emplace(table.source().begin, std::pair(std::string(name.str()), &table));
        for (const auto& [position, entry] : ordered)
            readStream(entry.first, *entry.second);
    }

    void readStream(const std::string& name, const toml::node& node) {
        const toml::table* table = node.as_table();
        if (!table)
            throw wrong(node, fmt::format("the stream {} is not a table", quote(name)), kExampleTable);
        try {
            checkPlainName(name, "stream");
        } catch (const Error& error) {
            throw wrong(node, error.cause(), error.remedy());
        }
        checkKeys(*table, {"pipeline", "command", "group", "edit-group", "control-group", "restart", "copies",
                           "threads"});
        if (table->contains("command")) {
            config_.streams[name] = readCommand(*table);
            return;
        }
        const toml::node* pipeline = table->get("pipeline");
        if (!pipeline)
            throw wrong(node, fmt::format("the stream {} has no pipeline", quote(name)), kExampleTable);

        const CompletedPipeline completed =
            readPipeline(*pipeline, {name, readGroup(*table, "group"), readGroup(*table, "edit-group")});
        const bool forbid = either(*table, "copies", "warn", "forbid").value_or(false);
        // g++ 12 destroys a nested aggregate twice if a later initialiser throws, unless its type is named.
        config_.streams[name] = {
            .launch =
                Launch{.description = completed.description,
                       .directory = config_.directory.value,
                       .controlGroup = table->contains("control-group") ? readGroup(*table, "control-group")
                                                                        : controlGroup_,
                       .copies = forbid ? Copies::Forbid : Copies::Warn,
                       .threads = readThreads(*table),
                       .loadedFilesHash = hashOfFiles(completed.loadedFiles)},
            .published = completed.published,
            .subscribed = completed.subscribed,
            .requiredEditors = completed.requiredEditors,
            .loadedFiles = completed.loadedFiles,
            .restartAtEnd = either(*table, "restart", "on-failure", "always").value_or(completed.follows),
            .standIn = {standInFor(completed.description), place(*pipeline)},
        };
    }

    StreamConfig readCommand(const toml::table& table) const {
        for (const auto& [key, node] : table)
            if (key != "command" && key != "restart")
                throw wrong(node, fmt::format("a table with a command cannot have {}", key.str()),
                            key == "pipeline" ? "give each a table of its own" : "set it in the program");
        const toml::node& node = *table.get("command");
        constexpr const char* kExample = R"(for example: command = ["python3", "detect.py"])";
        if (!node.is_array() || node.as_array()->empty())
            throw wrong(node, "command is not a list of a program and its arguments", kExample);
        std::vector<std::string> command;
        for (const toml::node& word : *node.as_array()) {
            if (!word.is_string() || word.as_string()->get().find('\0') != std::string::npos)
                throw wrong(word, "each word of a command is text, in quotes", kExample);
            command.push_back(word.as_string()->get());
        }
        try {
            checkCommand(command);
        } catch (const Error& error) {
            throw wrong(node, error.cause(), error.remedy());
        }
        const std::vector<std::string> files = filesRunBy(command);
        return {.launch = Launch{.command = command,
                                 .directory = config_.directory.value,
                                 .loadedFilesHash = hashOfFiles(files)},
                .loadedFiles = files,
                .restartAtEnd = either(table, "restart", "on-failure", "always").value_or(false)};
    }

    CompletedPipeline readPipeline(const toml::node& node, const PublishDefaults& defaults) {
        const Setting pipeline{text(node, "pipeline", "v4l2 device=/dev/video0"), place(node)};
        CompletedPipeline completed;
        try {
            completed = completePipeline(pipeline.value, defaults);
        } catch (const Error& error) {
            throw pipeline.blame(error);
        }
        for (const std::string& group : completed.groups)
            addGroup(node, group);
        for (const std::string& claim : completed.claims) {
            const auto [first, fresh] = claims_.emplace(claim, node.source().begin.line);
            if (!fresh)
                throw wrong(node, fmt::format("it would {}, as line {} does already", claim, first->second),
                            "only one stage can; others may subscribe to its stream");
        }
        return completed;
    }

    std::string readGroup(const toml::table& table, std::string_view key) {
        const toml::node* node = table.get(key);
        if (!node)
            return {};
        std::string name(trim(text(*node, key, "video")));
        addGroup(*node, name);
        return name;
    }

    void addGroup(const toml::node& node, const std::string& name) {
        if (!share::findGroup(name))
            throw wrong(
                node, "there is no group named " + quote(name),
                share::findGroup(lowerCase(name)) ? "write it in lower case" : "'getent group' lists them");
        config_.groups.push_back({name, place(node)});
    }

    int readThreads(const toml::table& table) const {
        constexpr int kMaxThreads = 256;
        const toml::node* node = table.get("threads");
        const double threads = node ? node->value_or(double(NAN)) : 0;
        if (threads != std::trunc(threads) || threads < 0 || threads > kMaxThreads)
            throw wrong(*node, fmt::format("threads is not a whole number from 0 to {}", kMaxThreads),
                        "write it without quotes: threads = 2");
        return int(threads);
    }

    std::string path_;
    std::string text_;
    Config config_;
    std::string controlGroup_;              ///< For streams that name none.
    std::map<std::string, size_t> claims_;  ///< With the line of the pipeline that makes each.
};

}  // namespace

Error Setting::blame(const Error& error) const {
    return {ErrorCode::BadInput, place + ": " + error.cause(), error.remedy()};
}

size_t hashOfFiles(const std::vector<std::string>& paths) {
    constexpr size_t kLargestMiB = 64;
    std::string hashes;
    for (const std::string& path : paths) {
        std::error_code ignored;
        try {
            if (std::filesystem::is_regular_file(path, ignored))
                hashes +=
                    std::to_string(std::hash<std::string>()(readWholeFile(path, "file", kLargestMiB, "")));
        } catch (const Error& error) {
            hashes += error.cause();  // The stage that reads the file will report this.
        }
        hashes += ' ';
    }
    return std::hash<std::string>()(hashes);
}

Config loadConfig(const std::string& path) {
    return ConfigReader(path).read();
}

}  // namespace framelane::apps
