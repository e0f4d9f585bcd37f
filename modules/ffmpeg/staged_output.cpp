// SPDX-License-Identifier: MIT
#include "staged_output.h"

#include <algorithm>

namespace framelane::ffmpeg {

StagedOutput::StagedOutput(codecs::ByteSink& sink) : sink_(sink) {
    constexpr int kBufferBytes = 1 << 16;
    // The bytes are const from FFmpeg 7 on.
    const auto onWrite = [](void* self, auto* bytes, int size) {
        return static_cast<StagedOutput*>(self)->write({reinterpret_cast<const char*>(bytes), size_t(size)});
    };
    const auto onSeek = [](void* self, int64_t offset, int whence) {
        return static_cast<StagedOutput*>(self)->seek(offset, whence);
    };
    io_.reset(
        allocated(avio_alloc_context(static_cast<uint8_t*>(allocated(av_malloc(kBufferBytes))), kBufferBytes,
                                     1, this, nullptr, onWrite, sink.canOverwrite() ? +onSeek : nullptr)));
}

int StagedOutput::write(std::string_view bytes) noexcept try {
    const auto size = int(bytes.size());
    if (position_ < committed_) {
        const std::string_view patch = bytes.substr(0, committed_ - position_);
        patches_.emplace_back(position_, patch);
        bytes.remove_prefix(patch.size());
        position_ += patch.size();
    }
    if (!bytes.empty()) {
        staged_.resize(std::max<size_t>(staged_.size(), position_ - committed_));
        staged_.replace(position_ - committed_, bytes.size(), bytes);
        position_ += bytes.size();
    }
    return size;
} catch (const std::bad_alloc&) {
    return AVERROR(ENOMEM);
}

int64_t StagedOutput::seek(int64_t offset, int whence) noexcept {
    if (whence == AVSEEK_SIZE)
        return int64_t(committed_ + staged_.size());
    if (whence != SEEK_SET || offset < 0)
        return AVERROR(EINVAL);
    position_ = uint64_t(offset);
    return offset;
}

uint64_t StagedOutput::size() {
    avio_flush(io_.get());
    return committed_ + staged_.size();
}

bool StagedOutput::commit() {
    avio_flush(io_.get());
    if (!staged_.empty() && !sink_.append(staged_))
        return false;
    committed_ += staged_.size();
    staged_.clear();
    for (const auto& [offset, bytes] : std::exchange(patches_, {}))
        sink_.overwrite(offset, bytes);
    return true;
}

}  // namespace framelane::ffmpeg
