// SPDX-License-Identifier: MIT
#include "files/index_writer.h"

#include "base/text.h"
#include "files/format_change.h"
#include "files/index.h"
#include "frame/lease.h"

namespace framelane::files {

IndexWriter::IndexWriter(OutputFile& data, StageContext& context)
    : data_(data), file_(indexPathOf(data.path()), context, "it is small") {
    if (!mayReplaceWithIndex(file_.path()))
        throw Error(ErrorCode::BadInput, file_.name() + " is in the way, or cannot be made");
    file_.check();
    record_.reserve(kMaxIndexRecordBytes);
}

void IndexWriter::open() {
    encodeIndexHeader({}, header_);
    file_.write(header_);
    written_.indexBytes = file_.written();
}

void IndexWriter::append(const Frame& frame, size_t bytes) {
    const VideoFormat& format = frame.format();
    encodeIndexRecord({data_.written(), bytes, format, frame.metadata(), packedAttachments(frame)}, record_);
    file_.write(record_);
    // A reader takes frames whose records were lost to be in the last listed format. So this record must
    // reach the disk before its frame can.
    if (format_ && (!sameGeometry(*format_, format) || format_->colour != format.colour)) {
        formatChangedAt_ = data_.written();
        file_.sync();
    }
    format_ = format;
}

void IndexWriter::commit() {
    const std::lock_guard lock(mutex_);
    written_ = {written_.frames + 1, data_.written(), file_.written(), formatChangedAt_};
}

void IndexWriter::sync() {
    std::unique_lock lock(mutex_);
    const Checkpoint checkpoint = written_;
    lock.unlock();
    file_.sync();
    data_.sync();
    // The header itself reaches the disk with the next sync. Until then, the one before it still holds.
    encodeIndexHeader(checkpoint, header_);
    file_.overwrite(0, header_);
}

void IndexWriter::close() {
    if (!file_.isOpen())
        return;
    // A failed write may have left part of a frame that could not be removed.
    written_.closed = written_.dataBytes == data_.written();
    encodeIndexHeader(written_, header_);
    file_.overwrite(0, header_);
    file_.sync();
    file_.close();
}

}  // namespace framelane::files
