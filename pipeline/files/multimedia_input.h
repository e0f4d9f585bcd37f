// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/codecs.h>

#include "files/input_file.h"

namespace framelane::files {

/// A file in a container that the codec module reads.
class MultimediaInput : private codecs::ByteSource {
public:
    /// Null if the module is not installed or does not know the container. The file and the context outlive
    /// the result.
    static std::unique_ptr<MultimediaInput> open(InputFile& file, const codecs::ReaderOptions& options,
                                                 StageContext& context);
    explicit MultimediaInput(InputFile& file) : file_(file), start_(file.position()) {}

    codecs::ContainerReader& reader() const { return *reader_; }

private:
    std::string name() const override { return file_.name(); }
    size_t read(std::span<char> into) override;
    std::optional<uint64_t> size() const override;
    void seek(uint64_t position) override { file_.seek(start_ + position); }

    InputFile& file_;
    uint64_t start_;
    std::unique_ptr<codecs::ContainerReader> reader_;
};

}  // namespace framelane::files
