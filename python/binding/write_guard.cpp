// SPDX-License-Identifier: MIT
#include "write_guard.h"

#include <framelane/error.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

namespace framelane::python {

/// What the signal handler knows of a mapping. Records are reused and never freed, so it needs no lock.
struct GuardedMapping::Record {
    enum class State : uint8_t { Shared, Copying, Private, Failed };

    std::atomic<bool> taken = true;
    std::atomic<State> state = State::Shared;
    /// The frame's bytes. `begin` is null while the record guards nothing.
    std::atomic<uint8_t*> begin = nullptr;
    std::atomic<uint8_t*> end = nullptr;
    /// The mapping can be replaced in multiples of this, which may be a huge page.
    size_t pageBytes = 0;
    std::atomic<uint64_t>* copiedBytes = nullptr;
    Record* next = nullptr;
};

namespace {

using Record = GuardedMapping::Record;

std::atomic<Record*> firstRecord = nullptr;
/// The handler that ours replaced.
struct sigaction otherHandler {};

size_t roundUpTo(size_t value, size_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

Record* takeRecord() {
    for (Record* record = firstRecord; record; record = record->next)
        if (!record->taken.exchange(true))
            return record;
    auto* record = new Record{.next = firstRecord};
    while (!firstRecord.compare_exchange_weak(record->next, record)) {
    }
    return record;
}

bool makePrivate(const Record& record) {
    uint8_t* const begin = record.begin;
    const auto bytes = size_t(record.end - begin);
    const size_t lead = uintptr_t(begin) % record.pageBytes;
    const size_t length = roundUpTo(lead + bytes, record.pageBytes);
    void* copy =
        mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (copy == MAP_FAILED)
        return false;
    std::memcpy(static_cast<uint8_t*>(copy) + lead, begin, bytes);
    *record.copiedBytes += bytes;
    // This is one step, so other threads that work on the array never see it incomplete.
    return mremap(copy, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, begin - lead) != MAP_FAILED;
}

/// Returns true if the instruction that faulted may be tried again.
bool allowWrite(const uint8_t* address) {
    for (Record* record = firstRecord; record; record = record->next) {
        if (const uint8_t* begin = record->begin; !begin || address < begin || address >= record->end)
            continue;
        using enum Record::State;
        if (Record::State expected = Shared; record->state.compare_exchange_strong(expected, Copying))
            record->state = makePrivate(*record) ? Private : Failed;
        return record->state != Failed;
    }
    return false;
}

void onFault(int number, siginfo_t* info, void* /*context*/) {
    const int savedErrno = errno;
    if (info->si_code != SEGV_ACCERR || !allowWrite(static_cast<const uint8_t*>(info->si_addr))) {
        // The fault is not ours, so it happens again for the other handler. If that one passes it back to us,
        // the default action is next.
        const struct sigaction other = std::exchange(otherHandler, {});
        sigaction(number, &other, nullptr);
        if (info->si_code <= 0)
            (void)raise(number);
    }
    errno = savedErrno;
}

/// Others install handlers at any time, as faulthandler.enable() does, so this is called for each frame.
void installHandler() {
    struct sigaction ours {};
    ours.sa_sigaction = onFault;
    ours.sa_flags = SA_SIGINFO | SA_ONSTACK;
    struct sigaction replaced {};
    sigaction(SIGSEGV, &ours, &replaced);
    if (replaced.sa_sigaction != onFault)
        otherHandler = replaced;
}

}  // namespace

GuardedMapping::GuardedMapping(const Buffer& buffer, std::atomic<uint64_t>& copiedBytes) {
    const bool file = buffer.file() >= 0;
    const int fd = file ? buffer.file() : buffer.dmaBuf();
    struct stat status {};
    fstat(fd, &status);
    // A file of huge pages gives their size as its block size.
    const size_t pageBytes = buffer.origin() == "file" ? size_t(getpagesize())
                                                       : std::max<size_t>(status.st_blksize, getpagesize());
    const size_t offset = file ? buffer.fileOffset() : 0;
    const size_t lead = offset % pageBytes;
    const size_t length = roundUpTo(lead + buffer.size(), pageBytes);
    void* pages = mmap(nullptr, length, PROT_READ, MAP_SHARED, fd, off_t(offset - lead));
    if (pages == MAP_FAILED)
        throw Error(ErrorCode::Failed, "cannot map a frame: " + std::generic_category().message(errno));
    pages_ = {static_cast<uint8_t*>(pages), length};
    data_ = pages_.data() + lead;
    record_ = takeRecord();
    record_->state = Record::State::Shared;
    // Only a mapping of huge pages is aligned to them.
    record_->pageBytes = uintptr_t(pages) % pageBytes == 0 ? pageBytes : size_t(getpagesize());
    record_->copiedBytes = &copiedBytes;
}

GuardedMapping::~GuardedMapping() {
    record_->begin = nullptr;
    record_->end = nullptr;
    record_->taken = false;
    munmap(pages_.data(), pages_.size());
}

void GuardedMapping::cover(size_t begin, size_t end) {
    record_->end = data_ + end;
    record_->begin = data_ + begin;
    installHandler();
}

bool GuardedMapping::written() const {
    return record_->state != Record::State::Shared;
}

std::shared_ptr<GuardedMapping> WriteGuard::map(const Frame& frame, int buffer) {
    const Buffer& memory = *frame.buffers()[buffer];
    if (memory.file() < 0 && memory.dmaBuf() < 0)
        return nullptr;
    const Layout& layout = frame.layout();
    const size_t end = layout.extent(buffer);
    size_t begin = end;
    for (const PlaneLayout& plane : std::span(layout.planes).first(size_t(layout.planeCount)))
        if (plane.buffer == buffer)
            begin = std::min(begin, plane.offset);

    const std::lock_guard lock(mutex_);
    auto& known = mappings_.get(memory, [] { return std::vector<std::shared_ptr<GuardedMapping>>(); });
    std::erase_if(known, std::mem_fn(&GuardedMapping::written));
    auto unused = std::ranges::find(known, 1, &std::shared_ptr<GuardedMapping>::use_count);
    if (unused == known.end())
        unused = known.insert(unused, std::make_shared<GuardedMapping>(memory, copiedBytes_));
    (*unused)->cover(begin, end);
    return *unused;
}

}  // namespace framelane::python
