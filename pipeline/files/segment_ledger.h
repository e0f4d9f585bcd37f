// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/fd.h>

#include <deque>
#include <map>
#include <mutex>

#include "files/index_format.h"
#include "files/name_template.h"
#include "files/recorder_options.h"

namespace framelane::files {

/// Knows which files a recorder has made itself, and deletes the oldest of those. A name proves nothing, so a
/// file counts only while it is as the recorder left it. With a limit, the list lies in a hidden file beside
/// the recordings, and outlasts a crash. One thread may call create() and adopt(), and one other the rest.
class SegmentLedger {
public:
    /// One line of the file, which the last line for the same name supersedes.
    struct Entry {
        /// The values are the lines' first letters.
        enum class State : char {
            Claimed = 'c',   ///< About to be created. A file of that name may still be somebody else's.
            Writing = 'w',   ///< It is known by its inode and its birth time.
            Finished = 'f',  ///< It is known by its size and modification time, which outlast any remount.
        };

        State state = State::Claimed;
        uint64_t inodeOrSize = 0;
        int64_t timeNs = 0;
        std::string name{};

        std::string line() const;
        /// Nothing for a damaged line.
        static std::optional<Entry> parse(std::string_view line);
    };

    /// Takes over what earlier runs with these names left, and changes no file. The caller holds their lock.
    SegmentLedger(NameTemplate names, const Retention& keep);

    /// Creates the file, empty, and notes that it is ours. A file that exists is left alone.
    void create(const std::string& path);
    /// For a file that has just been put in place by a rename.
    void adopt(const std::string& path);
    /// The file has been closed. If it has no frame, it is removed.
    void finish(const std::string& path, bool hasFrames);

    /// Deletes the oldest files beyond the limit, but never the newest, and puts the list on the disk. Throws
    /// if a file cannot be deleted.
    void prune();

private:
    struct Segment {
        Entry entry;
        uint64_t bytes = 0;  ///< With its index.
        /// When this run finished it, on CLOCK_BOOTTIME. The wall clock may be set meanwhile, and a file
        /// server has a clock of its own.
        std::optional<int64_t> finishedNs{};

        int64_t ageNs() const;
        /// A recording of frames without pixels is all in its index.
        bool empty() const { return entry.inodeOrSize == 0 && bytes <= kIndexHeaderBytes; }
    };

    void load();
    /// Nothing if the file is gone, or is not the one that the entry describes.
    std::optional<Segment> finished(const Entry& entry) const;
    void note(const Entry& entry);
    bool exceedsLimit();
    void forgetMissing();
    void remove(const std::string& name) const;
    void save();

    const NameTemplate names_;
    const Retention keep_;
    const std::string path_;
    std::vector<Entry> abandoned_;  ///< Files that a crash left empty.
    std::deque<Segment> finished_;  ///< Oldest first.
    uint64_t finishedBytes_ = 0;
    int64_t nextSurveyNs_ = 0;
    bool rewritten_ = false;

    std::mutex mutex_;  ///< Guards the rest, which both threads use.
    std::map<std::string, Entry> unfinished_;
    Fd file_;
    size_t lines_ = 0;
    bool unsynced_ = false;
};

}  // namespace framelane::files
