// SPDX-License-Identifier: MIT
// Peers that break the protocol, in both directions.
#include "share/directory.h"
#include "tests/unit/share/fixture.h"
#include "tests/unit/share/peer.h"

namespace framelane::test {
namespace {

using namespace share;
using testing::ElementsAre;
using testing::HasSubstr;

/// A client made by hand.
struct RawClient {
    /// Waits for a message of that kind. Empty if the connection closes first.
    std::vector<uint8_t> await(Kind kind) {
        std::array<uint8_t, 1024> space{};
        while (readable(socket.fd(), 120'000)) {
            Socket::Received received = socket.receive(space, true);
            if (received.what == Socket::Received::What::Closed)
                break;
            if (received.what == Socket::Received::What::Message &&
                decodeFront<Kind>(received.bytes) == kind) {
                fd = std::move(received.fds[0]);
                return {received.bytes.begin(), received.bytes.end()};
            }
        }
        return {};
    }
    std::string reasonFor(Kind kind) { return decode<Notice>(await(kind)).cause.str(); }

    void join(Role role, uint32_t hold) {
        // These tests are about buffers, so a position does not outlast its editor.
        socket.send(Hello{.role = role, .optional = 1});
        socket.send(Claim{.hold = hold});
        await(Kind::Grant);
        mailbox.emplace(fd.get());
    }

    Socket socket;
    Fd fd{};  ///< Of the last message awaited.
    std::optional<Mailbox> mailbox{};
};

/// A stream with a healthy reader, which must get every frame whatever others do.
class BadClients : public Sharing {
protected:
    RawClient connect(bool asEditor = false) {
        return {connectTo(run.share.directory, stream, asEditor).socket};
    }

    void step() {
        source.publish(numbered(pool, ++sequence));
        EXPECT_THAT(takeAll(healthy), ElementsAre(sequence % 256));
    }

    void TearDown() override {
        step();
        EXPECT_TRUE(eventually([&] { return pool.available() == wholePool && pool.size() == wholePool; }))
            << pool.available() << " free of " << pool.size() << ", not " << wholePool;
    }

    Publisher source = publisher({.deadline = kNever});
    Pool pool = source.makePool(kSmall);
    Subscriber healthy = queueReader();
    const int wholePool = pool.size();
    int sequence = 0;
};

TEST_F(BadClients, AnotherVersionIsToldBoth) {
    RawClient client = connect();
    client.socket.send(std::array<uint32_t, 30>{uint32_t(Kind::Hello), kMagic, 7});
    EXPECT_THAT(client.reasonFor(Kind::Refuse), HasSubstr("version 2 of the protocol, not 7"));
}

TEST_F(BadClients, MalformedAndOversizedMessagesCostOnlyTheirSender) {
    for (const size_t size : {1, 4, 11, 23, 25, 256, 257, 60'000}) {
        const std::vector<uint8_t> junk(size, 0xEE);
        RawClient stranger = connect();
        stranger.socket.send(std::span(junk));
        EXPECT_THAT(stranger.reasonFor(Kind::Refuse), HasSubstr("broke the protocol"));
        RawClient member = connect();
        member.join(Role::Queue, 2);
        step();
        member.socket.send(std::span(junk));
        EXPECT_THAT(member.reasonFor(Kind::Evict), HasSubstr("broke the protocol"));
    }
}

TEST_F(BadClients, FdsThatTheySendAreNeverKept) {
    const Fd stuffing = createMemfd(4096, 0, "stuffing");
    const int fds = countFds();
    for (int count = 0; count < 50; ++count) {
        RawClient client = connect();
        // A recent kernel refuses them itself.
        if (client.socket.send(Hello{}, std::array{stuffing.get(), stuffing.get()})) {
            EXPECT_THAT(client.reasonFor(Kind::Refuse), HasSubstr("fds"));
        }
    }
    EXPECT_TRUE(eventually([&] { return countFds() <= fds; }));
}

TEST_F(BadClients, ADoubleReleaseFreesNobodyElsesFrame) {
    RawClient client = connect();
    client.join(Role::Queue, 2);
    source.publish(numbered(pool, ++sequence));
    const Frame held = healthy.next();
    client.socket.send(Release{.ticket = 1});
    client.socket.send(Release{.ticket = 1});
    EXPECT_THAT(client.reasonFor(Kind::Evict), HasSubstr("does not hold"));
    for (int count = 0; count < 20; ++count)
        step();
    EXPECT_EQ(valueOf(held), 1);
}

TEST_F(BadClients, AReaderCannotEditThroughTheReadersSocket) {
    RawClient client = connect();
    client.socket.send(Hello{.role = Role::Editor});
    EXPECT_THAT(client.reasonFor(Kind::Refuse), HasSubstr("role"));
}

TEST_F(BadClients, ImpossibleHoldsAreRefused) {
    for (const uint32_t hold : {0U, 129U, UINT32_MAX}) {
        RawClient client = connect();
        client.socket.send(Hello{});
        client.socket.send(Claim{.hold = hold});
        EXPECT_THAT(client.reasonFor(Kind::Refuse), HasSubstr("hold"));
    }
}

TEST_F(BadClients, TakingMoreThanTheHoldIsEviction) {
    RawClient client = connect();
    client.join(Role::Latest, 1);
    for (int count = 0; count < 3; ++count) {
        step();
        for (std::atomic<uint64_t>& ticket : client.mailbox->shared().tickets)
            ticket = 0;
    }
    EXPECT_THAT(client.reasonFor(Kind::Evict), HasSubstr("more frames than its hold"));
}

TEST_F(BadClients, ASpoiledMailboxAndAFullSocketStallNobody) {
    RawClient client = connect();
    client.join(Role::Latest, 1);
    for (int count = 0; count < 1000; ++count) {
        // It asks for a WakeUp each time, and never reads one.
        client.mailbox->shared().waiting = UINT32_MAX;
        std::memset(static_cast<void*>(client.mailbox->shared().cells.data()), 0xFF, sizeof(Mailbox::Cell));
        step();
    }
}

TEST_F(BadClients, AFloodOfConnectionsKeepsNobodyOut) {
    const int fds = countFds();
    std::vector<RawClient> flood;
    for (int count = 0; count < 500; ++count) {
        flood.push_back(connect());
        if (count % 2 == 0)
            flood.back().socket.send(Hello{});
        step();
    }
    queueReader();
    EXPECT_LE(countFds(), fds + 500 + 128 + 30);
}

TEST_F(BadClients, NothingThatAnEvictedEditorCanWriteIsDeliveredAgain) {
    RawClient editor = connect(true);
    editor.join(Role::Editor, 4);
    std::vector<Mapping> writable;
    for (int count = 0; count < 4; ++count) {
        source.publish(numbered(pool, 200));
        const size_t size = decode<NewBuffer>(editor.await(Kind::Buffer)).size;
        writable.push_back(Mapping::tryMap(editor.fd.get(), 0, size, Access::ReadWrite));
        ASSERT_TRUE(writable.back());
    }
    // One goes on to the reader, which has not taken it when the editor turns bad.
    editor.socket.send(Release{.passed = 1, .ticket = 1});
    editor.socket.send(Release{.cell = 1, .ticket = 2});
    ASSERT_TRUE(
        eventually([&] { return source.status().frames == 1 && pool.available() == pool.size() - 3; }));
    // And this one is on its way to the publisher, in a buffer that the editor has.
    Frame onItsWay = numbered(pool, 201);
    const uint64_t generations = source.status().generations;
    editor.socket.send(Signal{Kind::WakeUp});
    EXPECT_THAT(editor.reasonFor(Kind::Evict), HasSubstr("broke the protocol"));
    source.publish(std::move(onItsWay));
    EXPECT_THAT(takeAll(healthy), ElementsAre());

    ASSERT_TRUE(eventually([&] { return source.status().generations > generations; }));
    for (int count = 0; count < 30; ++count) {
        source.publish(numbered(pool, ++sequence));
        for (const Mapping& mapping : writable)
            mapping.data()[0] = 0xEE;
        ASSERT_THAT(takeAll(healthy), ElementsAre(sequence));
    }
}

TEST_F(BadClients, AnEvictedEditorsBuffersAreReplacedInEveryPool) {
    {
        RawClient editor = connect(true);
        editor.join(Role::Editor, 2);
        source.publish(numbered(pool, 100));
        // One that is shared, so that the copies' pool is the one in use at the eviction.
        const Frame kept = numbered(pool, 101);
        source.publish(kept);
        editor.socket.send(Signal{Kind::WakeUp});
        editor.await(Kind::Evict);
        ASSERT_TRUE(eventually([&] { return source.status().generations == 1; }));
    }
    ASSERT_TRUE(awaitSubscribers(1));
    // A pool cannot shrink while all of its frames are out.
    ASSERT_TRUE(eventually([&] { return pool.size() == wholePool && pool.available() == wholePool; }));
    // All at once, so that the editor's buffer is among them.
    std::vector<Frame> frames;
    while (pool.available() > 0)
        frames.push_back(numbered(pool, 102));
    for (Frame& frame : frames) {
        source.publish(std::move(frame));
        takeAll(healthy);
    }
    EXPECT_TRUE(eventually([&] { return source.status().generations == 2; }));
}

TEST_F(BadClients, AFrameWhoseEditorDiedIsDroppedAndThoseItNeverTookGoOn) {
    {
        RawClient editor = connect(true);
        editor.join(Role::Editor, 2);
        source.publish(numbered(pool, 100));
        source.publish(numbered(pool, 101));
        ASSERT_TRUE(editor.mailbox->withdraw(0, 1));
    }
    EXPECT_EQ(valueOf(healthy.next()), 101);
    EXPECT_EQ(healthy.missed(), 1);
}

/// What a subscriber makes of a publisher that has done this.
std::string verdictOn(const std::function<void(FakePublisher&)>& misdeed) {
    FakePublisher publisher;
    misdeed(publisher);
    if (publisher.take())
        return "a frame";
    return publisher.snapshot.ending ? publisher.snapshot.ending->cause : "nothing";
}

TEST(BadPublishers, CannotMakeASubscriberReadOutsideItsMemory) {
    EXPECT_EQ(verdictOn([](FakePublisher& fake) { fake.offer(0); }), "a frame");
    EXPECT_THAT(verdictOn([](FakePublisher& fake) { fake.offer(0).offer.planes[1].offset = 4000; }),
                HasSubstr("does not fit"));
    EXPECT_THAT(verdictOn([](FakePublisher& fake) { fake.offer(0).offer.planes[0].stride = UINT64_MAX; }),
                HasSubstr("does not fit"));
    EXPECT_THAT(
        verdictOn([](FakePublisher& fake) { fake.offer(0).offer.planes[0].buffer = uint64_t{1} << 32; }),
        HasSubstr("does not fit"));
    EXPECT_THAT(verdictOn([](FakePublisher& fake) { fake.offer(0).offer.buffers[0] = 2; }),
                HasSubstr("never sent"));
    EXPECT_THAT(verdictOn([](FakePublisher& fake) { fake.offer(0).offer.format.field = 9; }),
                HasSubstr("unknown tag"));
    EXPECT_THAT(verdictOn([](FakePublisher& fake) { fake.offer(0).notes.attachmentBytes = 1 << 20; }),
                HasSubstr("attachments"));
    EXPECT_THAT(verdictOn([](FakePublisher& fake) { fake.offer(0).notes.attachmentBytes = 3; }),
                HasSubstr("attachments"));
}

TEST(BadPublishers, CannotSendMemoryThatWouldFault) {
    const auto verdictOnBuffer = [](NewBuffer news, const Fd& fd) {
        return verdictOn([&](FakePublisher& fake) { fake.socket.send(news, std::array{fd.get()}); });
    };
    const int fds = countFds();
    EXPECT_EQ(verdictOnBuffer(FakePublisher::newBuffer(2), createMemfd(4096)), "nothing");
    EXPECT_THAT(verdictOnBuffer(FakePublisher::newBuffer(2), shrinkableMemfd(4096)),
                HasSubstr("could shrink"));
    EXPECT_THAT(verdictOnBuffer(FakePublisher::newBuffer(2), createMemfd(100)), HasSubstr("too small"));
    EXPECT_THAT(verdictOnBuffer({.fds = NewBuffer::kDmaBuf, .id = 2, .size = 4096}, createMemfd(4096)),
                HasSubstr("dma-buf"));
    EXPECT_THAT(
        verdictOn([](FakePublisher& fake) { fake.socket.send(Signal{}, std::array{fake.sealed.get()}); }),
        HasSubstr("fds"));
    EXPECT_EQ(countFds(), fds);
}

}  // namespace
}  // namespace framelane::test
