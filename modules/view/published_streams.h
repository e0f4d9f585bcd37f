// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/stage_context.h>
#include <framelane/streams.h>

#include <map>
#include <thread>

#include "gallery.h"
#include "jpeg.h"

namespace framelane::view {

/// Shows the streams that other processes publish. It asks their publishers only when a client asks it, and
/// subscribes to a stream only while somebody watches that one.
class PublishedStreams : public Gallery {
public:
    /// With no `names` it shows every stream. The context must outlive it.
    PublishedStreams(const std::vector<std::string>& names, const JpegOptions& options,
                     StageContext& context);
    ~PublishedStreams() override;

    std::shared_ptr<Channel> find(const std::string& name) override;
    std::vector<Figures> figures() override;

private:
    struct Stream {
        std::shared_ptr<Channel> channel;
        std::optional<StreamStatus> status{};  ///< None while it has no publisher.
        std::optional<VideoFormat> lastFormat{};
        int64_t listedNs = 0;
        int64_t advancedNs = 0;  ///< When its count of frames was last seen to change.
        std::jthread reader{};
    };
    using Streams = std::map<std::string, Stream>;

    Streams::iterator add(const std::string& name);
    std::shared_ptr<Channel> known(const std::string& name);
    void refresh();
    void forgetDeparted();
    /// The stream's format, if its frames have begun to flow.
    std::optional<VideoFormat> flowingFormat(const std::string& name);
    void read(Channel& channel, const std::stop_token& stop);
    void follow(Channel& channel, const VideoFormat& format, const std::stop_token& stop);

    const bool showsAll_;
    const JpegOptions options_;
    StageContext& context_;
    const ShareOptions share_;

    /// Held while the publishers are asked, which a stopped one makes slow. Taken before `mutex_`.
    std::mutex refreshMutex_;
    int64_t refreshedNs_ = INT64_MIN;
    std::mutex mutex_;
    bool closing_ = false;
    Streams streams_;
};

}  // namespace framelane::view
