// SPDX-License-Identifier: MIT
#include "files/index.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/system.h"
#include "base/text.h"
#include "files/frame_time.h"
#include "frame/layout.h"

namespace framelane::files {
namespace {

constexpr size_t kIndexWindowBytes = 65536;
constexpr std::string_view kWithoutIndex = "to read the file without it, give format=, width= and height=";

Fd openIndexFile(const std::string& path) {
    return Fd(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

uint64_t sizeOfOpenFile(int fd) {
    struct stat status {};
    return fstat(fd, &status) == 0 ? uint64_t(status.st_size) : 0;
}

}  // namespace

std::string indexPathOf(const std::string& recording) {
    return recording + ".index";
}

bool mayReplaceWithIndex(const std::string& path) {
    const Fd fd = openIndexFile(path);
    if (!fd)
        return errno == ENOENT;
    std::array<char, kIndexMagic.size()> start{};
    const ssize_t got = pread(fd.get(), start.data(), start.size(), 0);
    return got >= 0 && kIndexMagic.starts_with(std::string_view(start.data(), size_t(got)));
}

std::optional<Index> Index::open(const std::string& recording, int data) {
    Index index;
    index.path_ = indexPathOf(recording);
    index.fd_ = openIndexFile(index.path_);
    if (!index.fd_) {
        const int number = errno;
        if (number == ENOENT || number == ENAMETOOLONG)
            return std::nullopt;
        throw systemError(ErrorCode::BadInput, "cannot open " + quote(index.path_), number,
                          std::string(kWithoutIndex));
    }
    index.readHeader();
    index.findFrames(quote(recording), data);
    return index;
}

Error Index::damaged(const std::string& how, const std::string& remedy) const {
    return {ErrorCode::BadInput, fmt::format("the index {} {}", quote(path_), how),
            fmt::format("{}{}{}", remedy, remedy.empty() ? "" : "; or, ", kWithoutIndex)};
}

// Returns enough bytes for any record, unless the index ends sooner.
std::string_view Index::bytesAt(uint64_t position) const {
    const bool reachesEnd = !window_.empty() && window_.size() < kIndexWindowBytes;
    if (position < windowStart_ ||
        position - windowStart_ + (reachesEnd ? 0 : kMaxIndexRecordBytes) > window_.size()) {
        window_.resize(kIndexWindowBytes);
        const ssize_t got = retryInterrupted(
            [&] { return pread(fd_.get(), window_.data(), window_.size(), off_t(position)); });
        const int number = errno;
        window_.resize(size_t(std::max<ssize_t>(got, 0)));
        windowStart_ = position;
        if (got < 0)
            throw systemError(ErrorCode::Failed, "cannot read " + quote(path_), number);
    }
    return std::string_view(window_).substr(position - windowStart_);
}

void Index::readHeader() {
    // A disk that was full from the start leaves an empty index.
    if (sizeOfOpenFile(fd_.get()) == 0)
        return;
    const std::string_view bytes = bytesAt(0);
    try {
        header_ = decodeIndexHeader(bytes);
    } catch (const Error& error) {
        throw damaged(error.cause(), error.remedy());
    }
    window_.clear();
}

// The header is read first, then the data's size, and then the records. That is the reverse of the writer's
// order, so they agree even while the recording grows.
void Index::findFrames(const std::string& name, int data) {
    const Checkpoint& synced = header_.synced;
    const bool hasCheckpoint = header_.version > 1;
    const uint64_t dataBytes = sizeOfOpenFile(data);
    if (synced.closed && dataBytes > synced.dataBytes)
        throw damaged(
            fmt::format("describes {} bytes, and its recording has {}", synced.dataBytes, dataBytes));

    const WrittenData written(data, hasCheckpoint ? synced.dataBytes : dataBytes, dataBytes);
    const ScanEnd end = scanRecords(written);
    const std::string wholeFrames = fmt::format("{} whole frames", positions_.size());
    if (isDamagedAt(end.position)) {
        error_ = damaged(fmt::format("is damaged at frame {}", positions_.size() + end.beyondData));
    } else if (end.beyondData > 1 && (!hasCheckpoint || dataBytes < synced.dataBytes)) {
        error_ = Error(ErrorCode::BadInput,
                       fmt::format("{} is truncated: it has {}, and its index lists {} more", name,
                                   wholeFrames, end.beyondData),
                       "whatever copied it stopped early; copy it again");
    } else if (end.beyondData == 0 && last_.end() < written.end()) {
        if (positions_.empty())
            throw damaged(fmt::format("lists no frame, and its recording has {} bytes", dataBytes));
        inferUnlisted(hasCheckpoint ? written : WrittenData(data, last_.end(), dataBytes));
        warning_ = fmt::format(
            "the recording {} was interrupted, and its index ends early; it has {} whole frames, of which "
            "the "
            "last {} have estimated numbers and times and no attachments",
            name, size(), unlisted_);
        if (const uint64_t rest = dataBytes - last_.end() - unlisted_ * unlistedBytes_; rest > 0)
            warning_ += fmt::format("; {} more bytes are left out", rest);
    } else if (end.beyondData > 0 || (hasCheckpoint && (!synced.closed || size() < synced.frames))) {
        warning_ = fmt::format("the recording {} was interrupted, or is still being written; it has {}", name,
                               wholeFrames);
    }
}

Index::ScanEnd Index::scanRecords(const WrittenData& written) {
    ScanEnd end{.position = header_.bytes};
    while (const std::optional<IndexRecord> record = decodeIndexRecord(header_, bytesAt(end.position))) {
        if (end.beyondData == 0 && written.holds(record->entry.offset, record->entry.bytes)) {
            positions_.push_back(end.position);
            last_ = record->entry;
        } else {
            ++end.beyondData;
        }
        end.position += record->length;
    }
    last_.attachments = {};
    return end;
}

// A power cut leaves an index short, or ending in zeros, or with anything after its checkpoint. A bad record
// elsewhere is damage.
bool Index::isDamagedAt(uint64_t position) const {
    const uint64_t size = sizeOfOpenFile(fd_.get());
    const uint64_t trusted =
        header_.version > 1 ? header_.synced.indexBytes : size - (size - header_.bytes) % header_.fieldBytes;
    if (position >= trusted || size < trusted)
        return false;
    const std::string_view ending = bytesAt(trusted - sizeof(uint64_t)).substr(0, sizeof(uint64_t));
    return ending.find_first_not_of('\0') != std::string_view::npos;
}

// The writer syncs the index before the first frame of a new format. So frames whose records a power cut took
// are in the last listed format. The checkpoint shows an exception if the index was cut in another way.
void Index::inferUnlisted(const WrittenData& written) {
    const Checkpoint& synced = header_.synced;
    if (last_.offset < synced.formatChangedAt)
        return;
    if (hasRows(last_.format)) {
        unlistedBytes_ = last_.bytes;
        unlisted_ = (written.end() - last_.end()) / last_.bytes;
        while (unlisted_ > 0 && !written.holds(last_.offset + unlisted_ * last_.bytes, last_.bytes))
            --unlisted_;
    } else if (synced.frames == positions_.size() + 1 && synced.dataBytes > last_.end() &&
               synced.dataBytes <= std::min<uint64_t>(written.end(), last_.end() + kMaxFrameBytes)) {
        // Compressed frames vary in length, so only a single one can be told from the checkpoint.
        unlistedBytes_ = synced.dataBytes - last_.end();
        unlisted_ = 1;
    }
}

IndexEntry Index::at(uint64_t number) const {
    if (number < positions_.size()) {
        const std::optional<IndexRecord> record = decodeIndexRecord(header_, bytesAt(positions_[number]));
        if (!record)
            throw damaged("has changed since it was opened");
        return record->entry;
    }
    const uint64_t steps = number - positions_.size() + 1;
    IndexEntry entry = last_;
    entry.offset = last_.end() + (steps - 1) * unlistedBytes_;
    entry.bytes = unlistedBytes_;
    Metadata& metadata = entry.metadata;
    metadata.sequence += steps;
    metadata.timestampNs =
        int64_t(uint64_t(metadata.timestampNs) + uint64_t(durationNs(steps, entry.format.rate)));
    metadata.keyFrame = hasRows(entry.format) || entry.format.pixels == PixelFormat::Mjpeg;
    metadata.discontinuity = false;
    return entry;
}

void Index::checkComplete() const {
    if (error_)
        throw Error(*error_);
}

}  // namespace framelane::files
