// SPDX-License-Identifier: MIT
#include "files/multimedia_input.h"

#include <algorithm>

#include "files/codec_library.h"

namespace framelane::files {

std::unique_ptr<MultimediaInput> MultimediaInput::open(InputFile& file, const codecs::ReaderOptions& options,
                                                       StageContext& context) {
    if (!hasCodecLibrary())
        return nullptr;
    auto input = std::make_unique<MultimediaInput>(file);
    input->reader_ = codecLibrary().makeReader(*input, options, context);
    return input->reader_ ? std::move(input) : nullptr;
}

size_t MultimediaInput::read(std::span<char> into) {
    // A frame in a pipe must not wait for the next.
    if (!file_.isRegular())
        into = into.first(file_.peekSome(0, into).size());
    return file_.read(into).size();
}

std::optional<uint64_t> MultimediaInput::size() const {
    return file_.isRegular() ? std::optional(file_.size() - std::min(file_.size(), start_)) : std::nullopt;
}

}  // namespace framelane::files
