// SPDX-License-Identifier: MIT
// Seals, and the choice between a buffer's memfd and its dma-buf.
#include "share/catalog.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "memory/buffer_state.h"

namespace framelane::share {
namespace {

constexpr int kPublishedSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE;

int sealsOf(int fd) {
    const int seals = fcntl(fd, F_GET_SEALS);
    return seals >= 0 && (seals & F_SEAL_WRITE) ? seals | F_SEAL_FUTURE_WRITE : seals;
}

bool isSealed(int seals) {
    return seals >= 0 && (seals & kPublishedSeals) == kPublishedSeals;
}

}  // namespace

DmaBufAccess dmaBufAccess(const PublisherOptions& options, bool mayEdit) {
    if (options.dmaBuf)
        return *options.dmaBuf ? DmaBufAccess::Any : DmaBufAccess::None;
    return mayEdit ? DmaBufAccess::Any : DmaBufAccess::ReadOnly;
}

Catalog::Entry::Entry(Catalog& home, const Buffer& memory)
    : catalog(home), buffer(memory), id(++home.lastId_), generation(home.generation_) {
    struct stat status {};
    if (const int seals = sealsOf(buffer.file()); seals >= 0 && fstat(buffer.file(), &status) == 0) {
        const bool sealable = !(seals & F_SEAL_SEAL) && (fcntl(buffer.file(), F_GETFL) & O_ACCMODE) == O_RDWR;
        // A slab gives out its free space later, even if one buffer fills it now.
        sharesFile = buffer.origin() != "file" &&
                     (size_t(status.st_size) != buffer.size() || buffer.origin() == "hugepages");
        memfd = size_t(status.st_size) == buffer.size() && !sharesFile && (sealable || isSealed(seals));
        sealed = memfd && isSealed(seals);
    }
    const bool readOnly = buffer.dmaBuf() >= 0 && (fcntl(buffer.dmaBuf(), F_GETFL) & O_ACCMODE) == O_RDONLY;
    readOnlyDmaBuf = readOnly ? buffer.dmaBuf() : Internals::of(buffer).readOnlyDmaBuf.get();
    ++catalog.size_;
    catalog.sealed_ += sealed;
}

Catalog::Entry::~Entry() {
    --catalog.size_;
    catalog.sealed_ -= sealed;
    const std::lock_guard lock(catalog.retiredMutex_);
    catalog.retired_.push_back(id);
    catalog.retiredFlag_.raise();
}

BufferFds Catalog::Entry::readerFds(bool wantsDmaBuf, DmaBufAccess access) const {
    BufferFds fds{.memfd = memfd ? buffer.file() : -1};
    if (access != DmaBufAccess::None && (wantsDmaBuf || !memfd))
        fds.dmaBuf = access == DmaBufAccess::Any ? buffer.dmaBuf() : readOnlyDmaBuf;
    return fds;
}

BufferFds Catalog::Entry::editorFds(bool wantsDmaBuf) const {
    return sealed ? BufferFds{} : readerFds(wantsDmaBuf, DmaBufAccess::Any);
}

bool Catalog::Entry::seal() {
    if (!memfd || sealed)
        return true;
    fcntl(buffer.file(), F_ADD_SEALS, kPublishedSeals | F_SEAL_SEAL);
    sealed = isSealed(sealsOf(buffer.file()));
    catalog.sealed_ += sealed;
    return sealed;
}

Catalog::Entries Catalog::entriesOf(std::span<const std::shared_ptr<Buffer>> buffers) {
    Entries entries;
    for (const std::shared_ptr<Buffer>& buffer : buffers)
        entries.add(entries_.get(*buffer, [&] { return Entry(*this, *buffer); }));
    return entries;
}

std::vector<uint64_t> Catalog::takeRetired() {
    const std::lock_guard lock(retiredMutex_);
    retiredFlag_.lower();
    return std::exchange(retired_, {});
}

}  // namespace framelane::share
