// SPDX-License-Identifier: MIT
#include "files/segment_ledger.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "base/system.h"
#include "base/text.h"
#include "base/whole_file.h"
#include "files/index.h"
#include "files/output_file.h"

namespace framelane::files {
namespace {

constexpr size_t kLargestLedgerMiB = 256;

/// What tells one file from another of the same name.
struct FileFacts {
    uint64_t inode = 0;
    uint64_t size = 0;
    int64_t bornNs = 0;  ///< 0 if the file system does not say.
    int64_t modifiedNs = 0;

    /// Nothing unless it is a regular file, and no link to one.
    static std::optional<FileFacts> of(const std::string& path) {
        struct statx status {};
        if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &status) !=
                0 ||
            !S_ISREG(status.stx_mode))
            return std::nullopt;
        const auto nanoseconds = [](const statx_timestamp& time) {
            return int64_t(uint64_t(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
        };
        return FileFacts{status.stx_ino, status.stx_size,
                         (status.stx_mask & STATX_BTIME) != 0 ? nanoseconds(status.stx_btime) : 0,
                         nanoseconds(status.stx_mtime)};
    }
};

/// The size of the index beside a recording, or 0 if what lies there is none.
uint64_t indexBytesOf(const std::string& path) {
    const std::optional<FileFacts> index = FileFacts::of(indexPathOf(path));
    return index && mayReplaceWithIndex(indexPathOf(path)) ? index->size : 0;
}

int64_t bootTimeNs() {
    return clockNs(CLOCK_BOOTTIME);
}

}  // namespace

int64_t SegmentLedger::Segment::ageNs() const {
    return finishedNs ? bootTimeNs() - *finishedNs
                      : monotonicNs() + wallClockOffsetNs() - std::max<int64_t>(entry.timeNs, 0);
}

// It starts with a line break too, so that it cannot be joined to a line that was cut short.
std::string SegmentLedger::Entry::line() const {
    return fmt::format("\n{} {} {} {}\n", char(state), inodeOrSize, timeNs, name);
}

std::optional<SegmentLedger::Entry> SegmentLedger::Entry::parse(std::string_view line) {
    Entry entry;
    const auto takeNumber = [&](auto& number) {
        const auto [end, error] = std::from_chars(line.begin() + 1, line.end(), number);
        const bool taken = line.front() == ' ' && error == std::errc() && end != line.end();
        line = {end, line.end()};
        return taken;
    };
    if (line.size() < 2 || std::string_view("cwf").find(line.front()) == line.npos)
        return std::nullopt;
    entry.state = State(line.front());
    line.remove_prefix(1);
    if (!takeNumber(entry.inodeOrSize) || !takeNumber(entry.timeNs) || line.front() != ' ')
        return std::nullopt;
    entry.name = line.substr(1);
    return entry;
}

SegmentLedger::SegmentLedger(NameTemplate names, const Retention& keep)
    : names_(std::move(names)), keep_(keep), path_(names_.prefix() + "." + names_.pattern() + ".segments") {
    if (keep_.limited() && FileFacts::of(path_))
        load();
}

void SegmentLedger::load() {
    const std::string text = readWholeFile(path_, "list of segments", kLargestLedgerMiB, {});
    // A name keeps the place of its claim, since files are finished some time after the next has begun.
    std::vector<Entry> entries;
    std::map<std::string, size_t> places;
    for (size_t start = 0, end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1) {
        std::optional<Entry> entry = Entry::parse(std::string_view(text).substr(start, end - start));
        if (!entry || !names_.match(entry->name))
            continue;
        const auto place = places.find(entry->name);
        if (place != places.end() && entry->state != Entry::State::Claimed) {
            entries[place->second] = std::move(*entry);
            continue;
        }
        if (place != places.end())
            entries[place->second].name.clear();
        places[entry->name] = entries.size();
        entries.push_back(std::move(*entry));
    }
    for (const Entry& entry : entries) {
        const std::optional<Segment> segment = entry.name.empty() ? std::nullopt : finished(entry);
        if (segment && segment->empty()) {
            abandoned_.push_back(segment->entry);
        } else if (segment) {
            finishedBytes_ += segment->bytes;
            finished_.push_back(*segment);
        }
    }
}

std::optional<SegmentLedger::Segment> SegmentLedger::finished(const Entry& entry) const {
    const std::string path = names_.prefix() + entry.name;
    const std::optional<FileFacts> file = FileFacts::of(path);
    if (!file || entry.state == Entry::State::Claimed)
        return std::nullopt;
    const bool same = entry.state == Entry::State::Writing
                          ? file->inode == entry.inodeOrSize && file->bornNs == entry.timeNs
                          : file->size == entry.inodeOrSize && file->modifiedNs == entry.timeNs;
    if (!same)
        return std::nullopt;
    return Segment{{Entry::State::Finished, file->size, file->modifiedNs, entry.name},
                   file->size + indexBytesOf(path)};
}

void SegmentLedger::note(const Entry& entry) {
    if (!keep_.limited())
        return;
    if (!file_)
        file_.reset(
            open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644));
    if (const int number = file_ ? writeAll(file_.get(), entry.line()) : errno; number != 0)
        throwWriteError(ErrorCode::Failed, path_, number);
    ++lines_;
    unsynced_ = true;
}

void SegmentLedger::create(const std::string& path) {
    if (FileFacts::of(path))
        return;
    {
        const std::lock_guard lock(mutex_);
        note({.name = path.substr(names_.prefix().size())});
    }
    // If this fails, so does the caller's own attempt, which says why.
    if (Fd(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)))
        adopt(path);
}

void SegmentLedger::adopt(const std::string& path) {
    const std::optional<FileFacts> file = FileFacts::of(path);
    if (!file)
        return;
    const std::string name = path.substr(names_.prefix().size());
    const std::lock_guard lock(mutex_);
    note(unfinished_[name] = {Entry::State::Writing, file->inode, file->bornNs, name});
}

void SegmentLedger::finish(const std::string& path, bool hasFrames) {
    std::unique_lock lock(mutex_);
    const auto found = unfinished_.extract(path.substr(names_.prefix().size()));
    lock.unlock();
    const std::optional<Segment> segment = found ? finished(found.mapped()) : std::nullopt;
    if (!segment)
        return;
    if (!hasFrames || segment->empty())
        return remove(segment->entry.name);
    if (!keep_.limited())
        return;
    finishedBytes_ += segment->bytes;
    finished_.emplace_back(*segment).finishedNs = bootTimeNs();
    lock.lock();
    note(segment->entry);
}

bool SegmentLedger::exceedsLimit() {
    std::unique_lock lock(mutex_);
    const std::map<std::string, Entry> unfinished = unfinished_;
    lock.unlock();
    if (finished_.size() < 2)
        return false;
    if (keep_.files)
        return finished_.size() > *keep_.files;
    if (keep_.ageNs)
        return finished_.front().ageNs() > *keep_.ageNs;
    uint64_t bytes = finishedBytes_;
    for (const auto& [name, entry] : unfinished)
        bytes += finished(entry).value_or(Segment{}).bytes;
    return bytes > keep_.bytes.value_or(UINT64_MAX);
}

void SegmentLedger::remove(const std::string& name) const {
    const std::string path = names_.prefix() + name;
    // The index goes first, so that a crash leaves a file that is still listed.
    if (FileFacts::of(indexPathOf(path)) && mayReplaceWithIndex(indexPathOf(path)))
        unlink(indexPathOf(path).c_str());
    if (const int number = unlink(path.c_str()) == 0 ? 0 : errno; number != 0 && number != ENOENT)
        throw systemError(ErrorCode::Failed, "cannot delete " + quote(path), number, "delete it yourself");
}

void SegmentLedger::forgetMissing() {
    // A long list, as of pictures, is not gone through for each new file.
    constexpr size_t kShortList = 1000;
    constexpr int64_t kIntervalNs = 60'000'000'000;
    if (finished_.size() > kShortList && monotonicNs() < nextSurveyNs_)
        return;
    nextSurveyNs_ = monotonicNs() + kIntervalNs;
    std::erase_if(finished_, [&](const Segment& segment) {
        const bool gone = !finished(segment.entry);
        finishedBytes_ -= gone ? segment.bytes : 0;
        return gone;
    });
}

void SegmentLedger::prune() {
    for (const Entry& entry : std::exchange(abandoned_, {}))
        if (finished(entry))
            remove(entry.name);
    // Files that somebody has taken away or changed must not push out those that are still there.
    if (exceedsLimit() && !keep_.ageNs)
        forgetMissing();
    while (exceedsLimit()) {
        const Segment oldest = std::move(finished_.front());
        finished_.pop_front();
        finishedBytes_ -= oldest.bytes;
        if (finished(oldest.entry))
            remove(oldest.entry.name);
    }
    save();
}

void SegmentLedger::save() {
    constexpr size_t kSpareLines = 64;
    std::unique_lock lock(mutex_);
    if (!std::exchange(unsynced_, false))
        return;
    // A run's first save leaves out what earlier runs have deleted, and later ones do once that is most of
    // it.
    if (std::exchange(rewritten_, true) && lines_ < 4 * finished_.size() + kSpareLines) {
        lock.unlock();
        return syncPath(path_);
    }
    std::string text;
    for (const Segment& segment : finished_)
        text += segment.entry.line();
    for (const auto& [name, entry] : unfinished_)
        text += entry.line();
    const std::string draft = path_ + ".new";
    unlink(draft.c_str());
    Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0644));
    // On a full disk the longer list does just as well.
    if (!file || writeAll(file.get(), text) != 0 || fdatasync(file.get()) != 0 ||
        rename(draft.c_str(), path_.c_str()) != 0) {
        unlink(draft.c_str());
        return;
    }
    file_ = std::move(file);
    lines_ = finished_.size() + unfinished_.size();
}

}  // namespace framelane::files
