// SPDX-License-Identifier: MIT
#pragma once

#include <mutex>

#include "files/index_format.h"
#include "files/output_file.h"

namespace framelane::files {

/// Writes the index beside a raw recording. A record is written before its frame, so that no whole frame is
/// unlisted if the process is killed. The header's checkpoint says which records are safe from a power cut.
class IndexWriter {
public:
    /// `data` is the recording, and outlives the writer. Throws BadInput if the index cannot be made. It
    /// changes no file.
    IndexWriter(OutputFile& data, StageContext& context);

    /// Creates the index, or empties it.
    void open();
    /// Call it before writing the frame, and then either commit() or removeLast().
    void append(const Frame& frame, size_t bytes);
    void commit();
    void removeLast() { file_.removeLast(record_.size()); }

    /// Flushes both files, and then moves the checkpoint. One other thread may call it beside the above.
    void sync();
    /// After the last sync(): marks the recording as complete.
    void close();

private:
    OutputFile& data_;
    OutputFile file_;
    std::string record_;
    std::string header_;
    std::optional<VideoFormat> format_;
    uint64_t formatChangedAt_ = 0;
    std::mutex mutex_;
    Checkpoint written_;  ///< Guarded by `mutex_`.
};

}  // namespace framelane::files
