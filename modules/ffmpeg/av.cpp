// SPDX-License-Identifier: MIT
#include "av.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <mutex>
#include <utility>

namespace framelane::ffmpeg {
namespace {

thread_local CapturedLog* innermostLog = nullptr;

}  // namespace

void freeIoContext(AVIOContext** context) {
    av_freep(static_cast<void*>(&(*context)->buffer));
    avio_context_free(context);
}

CapturedLog::CapturedLog() : outer_(std::exchange(innermostLog, this)) {
    static std::once_flag installed;
    std::call_once(installed, av_log_set_callback, receive);
}

CapturedLog::~CapturedLog() {
    innermostLog = outer_;
}

void CapturedLog::receive(void* object, int level, const char* format, va_list arguments) {
    if (!innermostLog)
        return av_log_default_callback(object, level, format, arguments);
    std::string& text = innermostLog->firstError_;
    if (level > AV_LOG_ERROR || !text.empty())
        return;
    std::array<char, 256> line{};
    std::vsnprintf(line.data(), line.size(), format, arguments);
    text = line.data();
    // A message may quote the bytes of a file.
    std::ranges::replace_if(
        text, [](unsigned char c) { return c < ' ' || c > '~'; }, ' ');
    text.erase(text.find_last_not_of(" .") + 1);
}

std::string CapturedLog::reason(int status) const {
    std::array<char, AV_ERROR_MAX_STRING_SIZE> meaning{};
    av_strerror(status, meaning.data(), meaning.size());
    return firstError_.empty() ? meaning.data() : firstError_;
}

void CapturedLog::check(int status, std::string_view what, ErrorCode code, std::string_view remedy) const {
    if (status < 0)
        throw Error(code, fmt::format("{}: {}", what, reason(status)), std::string(remedy));
}

void silence(AVCodecContext& context) {
    context.log_level_offset = AV_LOG_MAX_OFFSET;
}

void setExtradata(uint8_t*& extradata, int& size, const uint8_t* bytes, size_t length) {
    av_freep(static_cast<void*>(&extradata));
    extradata = static_cast<uint8_t*>(allocated(av_mallocz(length + AV_INPUT_BUFFER_PADDING_SIZE)));
    std::copy_n(bytes, length, extradata);
    size = int(length);
}

AvBitstreamFilter openBitstreamFilter(const char* name, const AVCodecParameters& stream) {
    const CapturedLog log;
    AVBSFContext* context = nullptr;
    log.check(av_bsf_list_parse_str(name, &context), name);
    AvBitstreamFilter filter(context);
    log.check(avcodec_parameters_copy(filter->par_in, &stream), name);
    log.check(av_bsf_init(filter.get()), "the stream's header is damaged", ErrorCode::BadInput);
    return filter;
}

}  // namespace framelane::ffmpeg
