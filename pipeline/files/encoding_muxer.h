// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/codecs.h>

#include "files/muxer.h"

namespace framelane::files {

/// Encodes the frames that a file cannot take as they are, and passes the others on.
class EncodingMuxer : public MuxerFilter {
public:
    /// Whether the file may need it. Throws BadInput if it does not, and `encoding` has any setting.
    static bool isNeeded(const OutputOptions& output, const codecs::EncoderOptions& encoding);

    /// The context outlives it.
    EncodingMuxer(std::unique_ptr<Muxer> next, OutputOptions output, codecs::EncoderOptions encoding,
                  StageContext& context);

    /// The format that reaches the file, and what the encoder needs of its input. Any thread may call it.
    graph::Contract negotiate(const VideoFormat& input) const;

    void expect(const StreamConfig& config) override;
    bool write(const Frame& frame) override;
    void finish() override;
    std::string method() const override;

private:
    bool encodes(const VideoFormat& input) const;
    codecs::Encoder& encoder() const;
    bool wantsLowLatency() const;
    void pass(const Frame& coded);
    void flush();

    OutputOptions output_;
    codecs::EncoderOptions encoding_;
    StageContext& context_;
    /// Made on first use, so that frames which are coded already need no encoder to be installed.
    mutable std::unique_ptr<codecs::Encoder> encoder_;
    mutable std::mutex encoderMutex_;
    VideoFormat input_;
    bool encodingNow_ = false;
    /// After the file has failed, what the encoder still holds would have no references in it.
    bool failed_ = false;
    codecs::FrameSink sink_ = [this](const Frame& coded) { pass(coded); };
};

}  // namespace framelane::files
