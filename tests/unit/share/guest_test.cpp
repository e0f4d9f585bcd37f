// SPDX-License-Identifier: MIT
// Sharing that needs root and a kernel with dma-bufs: udmabuf, the system heap, huge pages and vivid.
#include <framelane/fd.h>
#include <grp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <set>

#include "tests/unit/share/fixture.h"

namespace framelane::test {
namespace {

using DmaBufs = Sharing;
using Strangers = Sharing;

constexpr gid_t kVideoGroup = 4242;

/// Runs `body` as process 1 of new PID and mount namespaces, as another user, with only `root` in sight.
pid_t startStranger(const std::string& root, gid_t group, const std::function<bool()>& body) {
    const pid_t outer = fork();
    if (outer != 0)
        return outer;
    if (unshare(CLONE_NEWPID | CLONE_NEWNS) != 0)
        _exit(2);
    if (const pid_t inner = fork(); inner != 0) {
        int status = -1;
        waitpid(inner, &status, 0);
        _exit(status == 0 ? 0 : 1);
    }
    constexpr uid_t kNobody = 65534;
    const bool apart = chroot(root.c_str()) == 0 && setgroups(0, nullptr) == 0 && setgid(group) == 0 &&
                       setuid(kNobody) == 0 && getpid() == 1;
    _exit(apart && body() ? 0 : 1);
}

bool succeeds(pid_t pid) {
    int status = -1;
    return waitpid(pid, &status, 0) == pid && status == 0;
}

TEST_F(Strangers, AnotherUserInOtherNamespacesReadsIfItsGroupMay) {
    std::filesystem::permissions(directory.path(), std::filesystem::perms(0755));
    RunOptions inside = run;
    inside.share.directory = "/";
    const auto isDenied = [&](const SubscriberOptions& options, std::string_view remedy) {
        return bool(fails([&] { Subscriber(stream, options, inside).join(); }, ErrorCode::Failed,
                          {"EACCES", remedy}));
    };
    // Forked before there is any thread.
    const pid_t outsider =
        startStranger(directory.path(), kVideoGroup + 1, [&] { return isDenied({}, "`group`"); });
    const pid_t member = startStranger(directory.path(), kVideoGroup, [&] {
        Subscriber reader(stream, {.policy = Policy::Queue}, inside);
        int sequence = 0;
        bool good = reader.join() && isDenied({.edit = 1}, "`edit-group`");
        while (const Frame frame = reader.next())
            good &= valueOf(frame) == sequence++;
        return good && sequence == 20;
    });

    run.share.group = std::to_string(kVideoGroup);
    Publisher source = publisher({.live = false, .timeout = kNever, .wait = 1});
    Pool pool = source.makePool(kSmall);
    EXPECT_TRUE(succeeds(outsider));
    for (int sequence = 0; sequence < 20; ++sequence)
        source.publish(numbered(pool, sequence));
    EXPECT_EQ(source.status().subscribers.at(0).uid, 65534);
    source.close();
    EXPECT_TRUE(succeeds(member));
}

/// A reader that is another user, in the stream's `group`.
class OtherUsers : public Sharing {
protected:
    /// What it must find in its first frame's buffer. Call it before there is any thread.
    void startReader(const std::function<bool(const Buffer&)>& check, gid_t group = kVideoGroup) {
        std::filesystem::permissions(directory.path(), std::filesystem::perms(0755));
        RunOptions inside = run;
        inside.share.directory = "/";
        reader = startStranger(directory.path(), group, [&] {
            const Frame frame = Subscriber(stream, {.dmaBuf = true}, inside).next();
            return frame && frame.read().plane(0).data && check(*frame.buffers().front());
        });
        run.share.group = std::to_string(group);
    }

    static bool canWrite(int fd) {
        return fd >= 0 && mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) != MAP_FAILED;
    }
    static bool hasWritableDmaBuf(const Buffer& buffer) { return canWrite(buffer.dmaBuf()); }
    static bool hasOnlyASealedMemfd(const Buffer& buffer) {
        return buffer.dmaBuf() < 0 && buffer.file() >= 0 && !canWrite(buffer.file());
    }

    /// Runs the description until the reader is done.
    Report publishToReader(const std::string& description) {
        Pipeline source = parse(description);
        source.start(run);
        EXPECT_TRUE(succeeds(reader)) << description;
        source.stop();
        return source.wait();
    }

    pid_t reader = -1;
};

TEST_F(OtherUsers, GetAReadOnlyExportOfACapture) {
    startReader([](const Buffer& buffer) { return buffer.dmaBuf() >= 0 && !canWrite(buffer.dmaBuf()); });
    run.copies = Copies::Forbid;
    publishToReader("v4l2 width=320 height=180 ! publish stream=STREAM");
}

TEST_F(OtherUsers, GetAWritableFdIfThePublisherAllowsItOrTheyMayEdit) {
    startReader(hasWritableDmaBuf);
    publishToReader("v4l2 width=320 height=180 ! publish stream=STREAM dma-buf=true");
    startReader(hasWritableDmaBuf);
    publishToReader("v4l2 width=320 height=180 ! publish stream=STREAM edit-group=" +
                    std::to_string(kVideoGroup));
}

TEST_F(OtherUsers, GetTheSealedMemfdOfAUdmabuf) {
    startReader(hasOnlyASealedMemfd);
    run.copies = Copies::Forbid;
    publishToReader("pattern live=true width=64 height=48 allocator=udmabuf ! publish stream=STREAM");
}

TEST_F(OtherUsers, GetDeclaredCopiesOfMemoryWhoseOnlyFdCanWrite) {
    writeFile("/proc/sys/vm/nr_hugepages", "16");
    for (const std::string allocator : {"heap", "hugepages"}) {
        startReader(hasOnlyASealedMemfd);
        const Report report = publishToReader("pattern live=true width=64 height=48 allocator=" + allocator +
                                              " ! publish stream=STREAM");
        EXPECT_THAT(report.links.at(0).reason, testing::HasSubstr("dma-buf=true"));
    }
}

TEST_F(OtherUsers, NeverGetABufferInWhichAFrameIsMasked) {
    const auto memoryOf = [](const Frame& frame) {
        const Buffer& buffer = *frame.buffers().front();
        return inodeOf(buffer.file() >= 0 ? buffer.file() : buffer.dmaBuf());
    };
    std::filesystem::permissions(directory.path(), std::filesystem::perms(0755));
    run.share.group = std::to_string(kVideoGroup);
    for (const std::string source : {"pattern width=64 height=48", "v4l2 width=320 height=180"}) {
        RunOptions inside = run;
        inside.share.directory = "/";
        // It is there before the editor, which then says in which buffer it had each frame.
        reader = startStranger(directory.path(), kVideoGroup, [&] {
            Subscriber subscriber(stream, {.policy = Policy::Queue}, inside);
            std::set<ino_t> mine;
            std::set<ino_t> editors;
            for (int masked = 0; masked < 12;) {
                const Frame frame = subscriber.next();
                mine.insert(memoryOf(frame));
                if (const auto note = frame.attachment("edited-in")) {
                    // The first few may have been on their way in old buffers when the editor came.
                    if (++masked > 4)
                        editors.insert(std::stoull(std::string(note->begin(), note->end())));
                }
            }
            return std::ranges::none_of(editors, [&](ino_t inode) { return mine.contains(inode); });
        });
        Pipeline publishing = parse(source + " ! publish stream=STREAM wait=1");
        publishing.start(run);
        ASSERT_TRUE(eventually([&] { return query().frames > 3; }));
        Pipeline editor = parse("subscribe stream=STREAM edit=1");
        editor.then(edit([&](Frame& frame) {
            const std::string inode = std::to_string(memoryOf(frame));
            frame.attach("edited-in", std::vector<uint8_t>(inode.begin(), inode.end()));
        }));
        editor.start(run);
        EXPECT_TRUE(succeeds(reader)) << source;
        EXPECT_GE(query().generations, 1) << source;
        publishing.stop();
        EXPECT_THAT(publishing.wait().links.at(0).reason, testing::HasSubstr("required editor"));
    }
}

TEST_F(OtherUsers, NeverGetABufferThatThePublishersOwnStageEditsInPlace) {
    const auto inodeText = [](const Frame& frame) {
        const std::string text = std::to_string(inodeOf(frame.buffers().front()->file()));
        return std::vector<uint8_t>(text.begin(), text.end());
    };
    std::filesystem::permissions(directory.path(), std::filesystem::perms(0755));
    RunOptions inside = run;
    inside.share.directory = "/";
    reader = startStranger(directory.path(), kVideoGroup, [&] {
        Subscriber subscriber(stream, {}, inside);
        int elsewhere = 0;
        while (const Frame frame = subscriber.next())
            elsewhere += !std::ranges::equal(frame.attachment("edited-in").value(), inodeText(frame));
        return elsewhere == 20;
    });
    run.share.group = std::to_string(kVideoGroup);
    Pipeline source = parse("pattern width=64 height=48 allocator=memfd frames=20");
    source.then(edit([&](Frame& frame) { frame.attach("edited-in", inodeText(frame)); }));
    const Report report = source.then("publish stream=" + stream).run(run);
    EXPECT_TRUE(succeeds(reader));
    EXPECT_THAT(report.links.at(1).reason, testing::HasSubstr("in place"));
}

TEST_F(DmaBufs, AReaderOfHugePagesGetsItsOwnBlockAndNotTheSlab) {
    writeFile("/proc/sys/vm/nr_hugepages", "16");
    run.copies = Copies::Forbid;
    Publisher source = publisher();
    Pool pool = source.makePool(kSmall, 2, Allocator::Hugepages);
    Subscriber reader = joined({});
    source.publish(numbered(pool, 1));
    const Frame frame = reader.next();
    EXPECT_EQ(valueOf(frame), 1);
    EXPECT_EQ(frame.buffers().front()->file(), -1);
    EXPECT_EQ(lseek(frame.buffers().front()->dmaBuf(), 0, SEEK_END), pool.buffers().front()->size());
}

TEST_F(DmaBufs, AUdmabufGoesOnlyToReadersThatAskAndOnlyIfAllowed) {
    for (const bool allowed : {true, false}) {
        Publisher source = publisher({.dmaBuf = allowed});
        Pool pool = source.makePool(kSmall, 2, Allocator::Udmabuf);
        Subscriber plain = joined({});
        Subscriber importer = joined({.dmaBuf = true});
        Frame sent = numbered(pool, 1);
        const ino_t inode = inodeOf(sent.buffers().front()->dmaBuf());
        source.publish(std::move(sent));

        const Frame seen = plain.next();
        const Frame imported = importer.next();
        EXPECT_EQ(seen.buffers().front()->dmaBuf(), -1);
        EXPECT_EQ(inodeOf(imported.buffers().front()->dmaBuf()), allowed ? inode : 0);
        EXPECT_TRUE(imported.buffers().front()->pinnable());
        EXPECT_EQ(valueOf(imported), 1);
        EXPECT_FALSE(source.status().subscribers.at(0).canWrite);
        EXPECT_EQ(source.status().subscribers.at(1).canWrite, allowed);
    }
}

TEST_F(DmaBufs, EveryKindOfMemoryIsEditedAndReadInPlace) {
    writeFile("/proc/sys/vm/nr_hugepages", "16");
    run.copies = Copies::Forbid;
    for (const Allocator allocator : {Allocator::Udmabuf, Allocator::Heap, Allocator::Hugepages}) {
        Publisher source = publisher({.deadline = kNever});
        Pool pool = source.makePool(kSmall, 2, allocator);
        Subscriber reader = joined({.hold = 8, .policy = Policy::Queue, .dmaBuf = true});
        source.publish(numbered(pool, 0));
        Subscriber editor = joined({.edit = 1, .dmaBuf = true});
        std::vector<Frame> held{reader.next()};
        for (int sequence = 1; sequence < 8; ++sequence) {
            Frame frame = numbered(pool, sequence);
            const ino_t inode = inodeOf(frame.buffers().front()->dmaBuf());
            source.publish(std::move(frame));
            frame = editor.next();
            EXPECT_EQ(inodeOf(frame.buffers().front()->dmaBuf()), inode);
            fill(frame, 100 + sequence);
            editor.pass(std::move(frame));
            EXPECT_EQ(valueOf(held.emplace_back(reader.next())), 100 + sequence) << int(allocator);
            EXPECT_EQ(inodeOf(held.back().buffers().front()->dmaBuf()), inode);
        }
    }
}

TEST_F(DmaBufs, WithoutAMemfdTheyAreCopiedIfReadersMayNotHaveThem) {
    Publisher source = publisher({.dmaBuf = false});
    Pool pool = source.makePool(kSmall, 2, Allocator::Heap);
    Subscriber reader = joined({.dmaBuf = true});
    source.publish(numbered(pool, 1));
    const Frame got = reader.next();
    EXPECT_EQ(valueOf(got), 1);
    EXPECT_EQ(got.buffers().front()->dmaBuf(), -1);
    EXPECT_TRUE(heard("dma-buf=false"));
}

TEST_F(DmaBufs, ACapturePoolGrowsUpToTheDriversLimit) {
    run.copies = Copies::Forbid;
    Pipeline source = parse("v4l2 width=320 height=180 ! publish stream=STREAM");
    source.start(run);
    Subscriber hoarder = queueReader(20);
    std::vector<Frame> hoard;
    std::set<ino_t> inodes;
    while (hoard.size() < 20)
        inodes.insert(inodeOf(hoard.emplace_back(hoarder.next()).buffers().front()->dmaBuf()));
    EXPECT_EQ(inodes.size(), 20);
    EXPECT_TRUE(fails([&] { queueReader(100); }, ErrorCode::Failed, {"hold=100", "/dev/video0"}));
    Subscriber healthy = joined({});
    for (int count = 0; count < 10; ++count)
        EXPECT_TRUE(healthy.next());
}

TEST_F(DmaBufs, ACaptureLeavesAnEvictedEditorsBuffersBehind) {
    run.copies = Copies::Forbid;
    for (const std::string memory : {"export", "import"}) {
        Pipeline source =
            parse("v4l2 width=320 height=180 memory=" + memory + " ! publish stream=STREAM deadline=2s");
        source.start(run);
        Subscriber reader = joined({.dmaBuf = true});
        EXPECT_TRUE(reader.next());
        Subscriber editor = joined({.edit = 1, .dmaBuf = true, .optional = true});
        std::set<ino_t> writable;
        Frame kept = editor.next();
        for (int count = 0; count < 20; ++count) {
            editor.pass(std::exchange(kept, editor.next()));
            writable.insert(inodeOf(kept.buffers().front()->dmaBuf()));
        }
        // On a slow machine it may have been evicted, and have come back, before now.
        ASSERT_TRUE(eventually([&] {
            return std::ranges::none_of(query().subscribers,
                                        [](const SubscriberStatus& row) { return row.edit && !row.evicted; });
        }));
        for (int count = 0; count < 20; ++count) {
            const Frame frame = reader.next();
            EXPECT_FALSE(writable.contains(inodeOf(frame.buffers().front()->dmaBuf()))) << memory;
        }
    }
}

}  // namespace
}  // namespace framelane::test
