// SPDX-License-Identifier: MIT
// A scratch folder in which to run `framelane` and its peers.
#pragma once

#include <framelane/endpoints.h>
#include <framelane/pipeline.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <random>

#include "tests/support/support.h"

namespace framelane::test {

using testing::HasSubstr;

class Files : public testing::Test {
protected:
    Outcome attempt(const std::string& command) const { return shell(command, folder.path()); }

    /// What a command that must succeed prints.
    std::string sh(const std::string& command) const {
        const Outcome outcome = attempt(command);
        EXPECT_EQ(outcome.status, 0) << command << "\n" << outcome.err;
        return outcome.out;
    }
    std::string run(const std::string& description) const {
        return sh("framelane run --copies forbid --report report.json " + description);
    }

    /// Whether a command ends with that status, having said each of `parts` on stderr.
    testing::AssertionResult ends(const std::string& command, int status,
                                  std::initializer_list<std::string_view> parts = {}) const {
        const Outcome outcome = attempt(command);
        const auto said = [&](std::string_view part) { return outcome.err.find(part) != std::string::npos; };
        if (outcome.status == status && std::ranges::all_of(parts, said))
            return testing::AssertionSuccess();
        return testing::AssertionFailure() << "status " << outcome.status << ": " << outcome.err;
    }

    std::string contents(const std::string& name) const { return readFile(folder / name); }
    void put(const std::string& name, const std::string& bytes) const { writeFile(folder / name, bytes); }
    bool exists(const std::string& name) const { return std::filesystem::exists(folder / name); }
    uintmax_t sizeOf(const std::string& name) const {
        return exists(name) ? std::filesystem::file_size(folder / name) : 0;
    }

    struct Seen {
        VideoFormat format;
        Layout layout;
        Metadata metadata;
        uint8_t firstByte = 0;
        std::map<std::string, std::string> attachments{};
    };
    /// The frames that `read` makes of a file, in this process.
    std::vector<Seen> look(const std::string& name, const std::string& properties = {}) const {
        std::vector<Seen> seen;
        Pipeline::parse("read path=\"" + folder / name + "\" " + properties)
            .then([&](const Frame& frame) {
                Seen& one = seen.emplace_back(Seen{frame.format(), frame.layout(), frame.metadata()});
                if (const ReadView view = frame.read(); view.plane(0).rowBytes > 0)
                    one.firstByte = view.plane(0).data[0];
                for (const std::string_view key : frame.attachmentKeys()) {
                    const std::span value = frame.attachment(key).value_or(std::span<const uint8_t>());
                    one.attachments[std::string(key)].assign(value.begin(), value.end());
                }
            })
            .run({.onEvent = [](const Event&) {}});
        return seen;
    }

    struct Written {
        Report report;
        std::string events;
    };
    /// Sends frames through `stages`, in which $ stands for the scratch folder.
    Written send(std::vector<Frame> frames, std::string stages, RunOptions options = {}) const {
        stages.replace(stages.find('$'), 1, folder.path());
        Written written;
        options.onEvent = [&](const Event& event) { written.events += event.message + "\n"; };
        Input input;
        Pipeline pipeline(input.stage());
        pipeline.then(stages).start(options);
        for (Frame& frame : frames)
            input.push(std::move(frame));
        input.close();
        written.report = pipeline.wait();
        return written;
    }

    TempDir folder;
};

inline std::string randomBytes(size_t count) {
    std::mt19937 random(count);
    std::string bytes(count, 0);
    for (char& byte : bytes)
        byte = char(random());
    return bytes;
}

/// A frame with these bytes, packed.
inline Frame frameOfBytes(const VideoFormat& format, const std::string& bytes,
                          const Metadata& metadata = {}) {
    const std::shared_ptr<Buffer> buffer = Buffer::allocate(bytes.size(), Allocator::Memfd);
    std::ranges::copy(bytes, buffer->mapping());
    const bool coded = kindOf(format.pixels) == StreamKind::CodedVideo;
    Frame frame =
        Frame::wrap(format, coded ? Layout{1, {{{.length = bytes.size()}}}} : Layout::packed(format), buffer);
    frame.metadata() = metadata;
    return frame;
}

inline void attachText(Frame& frame, std::string_view key, std::string_view text) {
    frame.attach(key, {reinterpret_cast<const uint8_t*>(text.data()), text.size()});
}

inline int countLines(const std::string& text) {
    return int(std::ranges::count(text, '\n'));
}

/// Frames in which every byte is the frame's number.
inline std::string counted(int frames, size_t bytes, const std::string& prefix = {}) {
    std::string all;
    for (int frame = 0; frame < frames; ++frame)
        all += prefix + std::string(bytes, char(frame));
    return all;
}

}  // namespace framelane::test
