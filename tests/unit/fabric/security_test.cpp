// SPDX-License-Identifier: MIT
// Keys, encryption, and what a puller can reach.
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "tests/unit/fabric/hosts_fixture.h"

namespace framelane::fabric {
namespace {

/// All that arrives until the other end hangs up.
std::string readToEnd(int socket) {
    std::string heard;
    std::array<char, 256> bytes{};
    EXPECT_TRUE(eventually([&] {
        const ssize_t got = read(socket, bytes.data(), bytes.size());
        heard.append(bytes.data(), size_t(std::max<ssize_t>(got, 0)));
        return got == 0 || (got < 0 && errno != EAGAIN);
    }));
    return heard;
}

std::vector<std::filesystem::path> keyFilesIn(const std::string& directory) {
    std::vector<std::filesystem::path> found;
    for (const auto& entry : std::filesystem::directory_iterator(directory))
        if (entry.path().extension() == ".key")
            found.push_back(entry.path());
    return found;
}

TEST_F(Hosts, WrongKeyLearnsNothingAndHoldsNothing) {
    serve(keyFile("key", "correct horse battery staple"), true);
    push(0);
    awaitServed(1);
    expectPullFails(keyFile("wrong", "incorrect horse battery staple"), ErrorCode::Failed, "the keys differ");
    expectPullFails("", ErrorCode::Failed, "the keys differ");
    EXPECT_TRUE(hears("refused 127.0.0.1:"));

    const Fd socket = dial(address);
    Channel stranger(Fd::duplicate(socket.get()), always(Key::load(folder / "wrong")));
    Cancel().waitFor(socket.get(), POLLIN);
    // This takes the server's Hello and answers it. The server's alert may already be back.
    try {
        stranger.receive();
    } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch)
    }
    constexpr size_t kAlertBytes = 7;
    EXPECT_LE(readToEnd(socket.get()).size(), kAlertBytes);
    EXPECT_EQ(pool.size(), 3);
    EXPECT_EQ(server->report().stages.back().registered->registrations, 0U);

    keyFile("saved", "correct horse battery staple \r\n");
    SteppedPuller friendly(address, {.hold = 1, .providers = kTcp}, always(Key::load(folder / "saved")));
    join(friendly);
}

TEST_F(Hosts, ByteOrderMarkIsPartOfTheKey) {
    keyFile("bare", "correct horse battery staple");
    keyFile("marked",
            "\xEF\xBB\xBF"
            "correct horse battery staple");
    EXPECT_NE(Key::load(folder / "bare").bytes, Key::load(folder / "marked").bytes);
}

TEST_F(Hosts, KeyFileThatEverybodyCanReadIsWarnedOf) {
    const std::string key = keyFile("key", "correct horse battery staple");
    const std::array descriptions{"pattern ! serve listen=127.0.0.1:0 encrypt=true " + key,
                                  "pull from=127.0.0.1:7400 " + key + " ! discard"};
    for (const std::string& description : descriptions) {
        for (const mode_t mode : {0640, 0644}) {
            ASSERT_EQ(chmod((folder / "key").c_str(), mode), 0);
            const std::string said = test::shell("framelane explain " + description).err;
            EXPECT_EQ(said.find("every user of this host can read") != std::string::npos, mode == 0644)
                << said;
        }
    }
}

TEST_F(Hosts, SilentStrangersAreBoundedAndKeepNobodyOut) {
    serve("wait=1 timeout=600s", true);
    std::vector<Fd> strangers(100);
    std::ranges::generate(strangers, [&] { return dial(address); });
    Reader reader(*this, "");
    push(7);
    EXPECT_EQ(shadeOf(reader.output.pull()), 7);
    char byte = 0;
    EXPECT_EQ(std::ranges::count(strangers, 0, [&](const Fd& fd) { return read(fd.get(), &byte, 1); }),
              100 + 1 - 64);
}

/// Version 1 has a public key after the version.
std::string helloOfVersion1() {
    return std::string("FLHO\1\0\0\0", 8) + std::string(32, '\x55');
}

TEST_F(Hosts, PullerOfAnotherVersionIsToldOurs) {
    serve("");
    const Fd socket = dial(address);
    ASSERT_EQ(write(socket.get(), helloOfVersion1().data(), 40), 40);
    const std::string answer = readToEnd(socket.get());
    EXPECT_EQ(answer.size(), 40U);
    EXPECT_EQ(answer.substr(0, 8), std::string("FLHO\2\0\0\0", 8));
    EXPECT_TRUE(hears("it speaks version 1 of the protocol, and this is 2"));
}

TEST_F(Hosts, ServerOfAnotherVersionIsRefused) {
    const ScriptedServer old;
    address = old.address();
    const std::jthread answer([&] {
        const Fd socket = old.accept();
        EXPECT_EQ(write(socket.get(), helloOfVersion1().data(), 40), 40);
        EXPECT_EQ(readToEnd(socket.get()).size(), 40U);
    });
    expectPullFails("", ErrorCode::Failed, "it speaks version 1 of the protocol, and this is 2");
}

TEST_F(Hosts, ServerThatShowsACertificateInsteadOfTheKeyIsNotFollowed) {
    // With no PSK option, s_server ignores the key that it is offered.
    test::Child impostor(
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=impostor -keyout key.pem -out cert.pem && "
        "exec openssl s_server -accept 127.0.0.1:0 -key key.pem -cert cert.pem -tls1_3 -www",
        folder.path());
    const std::string lead = "ACCEPT 127.0.0.1:";
    ASSERT_TRUE(eventually([&] { return impostor.out().find(lead) != std::string::npos; })) << impostor.err();
    const Fd socket =
        dial(loopbackAt(uint16_t(std::stoi(impostor.out().substr(impostor.out().find(lead) + lead.size())))));

    TlsConnection client(TlsConnection::Role::Client, Key::derive("correct horse battery staple"));
    const auto handshake = [&] {
        std::array<uint8_t, 4096> bytes{};
        while (client.read(bytes), !client.established()) {
            std::vector<uint8_t> output;
            client.drain(output);
            sendData(socket.get(), output);
            Cancel().waitFor(socket.get(), POLLIN);
            client.feed(std::span(bytes).first(receiveData(socket.get(), bytes)));
        }
    };
    EXPECT_TRUE(fails(handshake, ErrorCode::Failed, {"certificate verify failed"}));
}

TEST_F(Hosts, ServerOnLoopbackMakesAKeyThatOnlyItsUserCanRead) {
    serve("", true);
    const std::vector<std::filesystem::path> keys = keyFilesIn(streams);
    ASSERT_EQ(keys.size(), 1U);
    struct stat status {};
    ASSERT_EQ(stat(keys[0].c_str(), &status), 0);
    EXPECT_EQ(status.st_mode & 0777, 0600U);

    // The key of zeros is no longer good, and a puller that does not find the file is refused.
    SteppedPuller keyless(address, {.hold = 1, .providers = kTcp}, always(Key()));
    EXPECT_FALSE(keyless.next());
    EXPECT_EQ(keyless.session.outcome()->reason->cause(), "the keys differ");
    run.share.directory = folder / "elsewhere";
    expectPullFails("", ErrorCode::Failed, "its key is not in the stream directory");

    std::filesystem::remove_all(streams);
    SteppedPuller local(address);
    join(local);
    input->close();
    server->wait();
    EXPECT_TRUE(keyFilesIn(streams).empty());
}

TEST_F(Hosts, LocalKeyIsReadableByTheGroupAndAKilledServersIsRemoved) {
    test::Child killed(
        "exec framelane run pattern live=true width=64 height=64 ! serve listen=127.0.0.1:0 encrypt=true");
    learnAddress([&] { return killed.err(); });
    const LocalKeyFile living({.directory = streams, .makeDirectory = [](const std::string&) { return 0; }});
    killed.signal(SIGKILL);
    killed.wait();
    ASSERT_EQ(keyFilesIn(streams).size(), 2U);

    const gid_t group = geteuid() == 0 ? 12345 : getegid();
    serve(fmt::format("group={}", group));
    std::multiset<mode_t> modes;
    for (const std::filesystem::path& key : keyFilesIn(streams)) {
        struct stat status {};
        ASSERT_EQ(stat(key.c_str(), &status), 0);
        modes.insert(status.st_mode & 0777);
        EXPECT_TRUE((status.st_mode & S_IRGRP) == 0 || status.st_gid == group);
    }
    EXPECT_EQ(modes, (std::multiset<mode_t>{0600, 0640}));
}

TEST_F(Hosts, EndsThatDisagreeOnEncryptionAreRefused) {
    serve("encrypt=true");
    expectPullFails("encrypt=false", ErrorCode::Failed,
                    "`serve` encrypts pixels, and `pull` has encrypt=false");
    server.reset();
    serve("encrypt=false");
    expectPullFails("encrypt=true", ErrorCode::Failed, "`serve` does not encrypt pixels");
}

TEST(Encryption, PullerThatRequiresItDoesNotFollowAServerThatChoosesPlainReads) {
    ScriptedServer server;
    SteppedPuller puller(server.address(), {.hold = 1, .providers = kEncrypted});
    server.greet(puller);
    server.channel->send(server.setup());
    EXPECT_FALSE(puller.next());
    EXPECT_FALSE(puller.session.status().provider);
}

TEST_F(Hosts, EncryptedRouteIsReportedAndIsNoCopy) {
    start(Pipeline::parse(
        "pattern format=nv12 width=64 height=64 frames=9 ! serve listen=127.0.0.1:0 encrypt=true"));
    const Report pulled =
        Pipeline::parse(fmt::format("pull from={} encrypt=true ! discard", address.str())).run(run);
    const Report served = server->wait();
    EXPECT_EQ(served.links[0].route, "fabric-encrypted");
    EXPECT_EQ(pulled.stages[0].path, "tcp, encrypted");
    for (const Report& report : {served, pulled}) {
        EXPECT_EQ(report.copiedBytes, 0U);
        EXPECT_EQ(report.ioBytes, 9U * 64 * 96);
    }
}

TEST_F(Hosts, DataConnectionWithAWrongTokenGetsNothing) {
    serve("wait=1 encrypt=true");
    Channel puller(dial(address), localOrZeroKey);
    ASSERT_TRUE(eventually([&] { return puller.receive().empty() && puller.established(); }));
    puller.send(Join{.hold = 1, .providers = kEncrypted});
    std::span<const uint8_t> message;
    ASSERT_TRUE(eventually([&] { return !(message = puller.receive()).empty(); }));

    Hello hello{.data = 1, .token = decode<DataSetup>(message).token};
    hello.token.back() ^= 1;
    const Fd socket = dial(address);
    ASSERT_EQ(sendData(socket.get(), bytesOf(hello)), sizeof hello);
    EXPECT_EQ(readToEnd(socket.get()), "");
}

TEST_P(BothTransports, PullerOfACropGetsNothingOutsideIt) {
    run.copies = Copies::Warn;
    start(std::move(Pipeline(input.emplace(false).stage())
                        .then("convert crop=8,8,16,16")
                        .then("serve listen=127.0.0.1:0 wait=1" + transport())));
    SteppedPuller puller(address);
    join(puller);
    push(0xAB);
    const Frame crop = puller.next();
    EXPECT_EQ(shadeOf(crop), 0xAB);
    const Buffer& received = *crop.buffers()[0];
    EXPECT_EQ(std::count(received.mapping(), received.mapping() + received.size(), 0xAB), 16 * 16);
    input->close();
    const Report report = server->wait();
    EXPECT_EQ(report.links.back().route, encrypted() ? "fabric-encrypted" : "copy");
    EXPECT_EQ(report.copiedBytes, encrypted() ? 0U : 16U * 16);
}

/// Both ends of a cipher, keyed by a real TLS session.
class PixelCiphers : public testing::Test {
protected:
    /// Its two planes take several chunks, and the first has padding between its rows.
    static constexpr VideoFormat kFormat{.pixels = PixelFormat::Nv12, .width = 1000, .height = 600};
    static constexpr Layout kLayout{2, {{{0, 0, 1024, 614'400}, {0, 614'400, 1000, 300'000}}}};

    PixelCiphers() {
        std::array<uint8_t, 1> nothing{};
        for (int round = 0; round < 4; ++round) {
            TlsConnection& from = round % 2 == 0 ? client : server;
            std::vector<uint8_t> bytes;
            from.read(nothing);
            from.drain(bytes);
            if (!bytes.empty())
                (round % 2 == 0 ? server : client).feed(bytes);
        }
    }

    static Frame makeFrame() { return Frame::wrap(kFormat, kLayout, Buffer::allocate(kLayout.extent())); }

    using Chunks = std::vector<std::vector<uint8_t>>;

    /// The first chunk only confirms the key.
    Chunks encrypt(const Frame& frame, int times, uint64_t bytesPerKey = PixelCipher::kBytesPerKey) {
        PixelCipher cipher(PixelCipher::Direction::Encrypt, server, bytesPerKey);
        Chunks chunks;
        while (!cipher.idle() || times-- > 0) {
            if (cipher.idle())
                cipher.start(frame, kLayout, server);
            const std::span<const uint8_t> chunk = cipher.chunk();
            cipher.transform();
            chunks.emplace_back(chunk.begin(), chunk.end());
        }
        return chunks;
    }

    Frame decrypt(const Chunks& chunks, uint64_t bytesPerKey = PixelCipher::kBytesPerKey) {
        PixelCipher cipher(PixelCipher::Direction::Decrypt, client, bytesPerKey);
        Frame frame;
        for (std::vector<uint8_t> chunk : chunks) {
            if (cipher.idle())
                cipher.start(frame = makeFrame(), kLayout, client);
            chunk.resize(cipher.chunk().size());
            std::memcpy(cipher.chunk().data(), chunk.data(), chunk.size());
            cipher.transform();
        }
        return frame;
    }

    TlsConnection client{TlsConnection::Role::Client, Key()};
    TlsConnection server{TlsConnection::Role::Server, Key()};
};

TEST_F(PixelCiphers, FramesSurviveChunksAndChangesOfKey) {
    const Frame frame = makeFrame();
    fillRandom({frame.buffers()[0]->mapping(), kLayout.extent()});
    const Chunks chunks = encrypt(frame, 3, 1);
    EXPECT_TRUE(rowsOf(decrypt(chunks, 1)) == rowsOf(frame));
    // A receiver that kept the first key cannot read the later frames.
    EXPECT_THROW(decrypt(chunks), Tampering);
}

TEST_F(PixelCiphers, EqualPixelsNeverLookAlike) {
    std::set<std::vector<uint8_t>> starts;
    const Chunks chunks = encrypt(makeFrame(), 2);
    for (const std::vector<uint8_t>& chunk : chunks)
        starts.emplace(chunk.begin(), chunk.begin() + PixelCipher::kTagBytes);
    EXPECT_EQ(chunks.size(), 1U + 2 * (3 + 2));
    EXPECT_EQ(starts.size(), chunks.size());
}

TEST_F(PixelCiphers, FlippedBitOrMovedChunkIsDetected) {
    const Chunks good = encrypt(makeFrame(), 1);
    for (size_t index = 0; index < good.size(); ++index) {
        const size_t size = good[index].size();
        for (const size_t byte : {size_t{0}, std::max<size_t>(size, 17) - 17, size - 1}) {
            Chunks bad = good;
            bad[index][byte] ^= 0x10;
            EXPECT_THROW(decrypt(bad), Tampering) << index << " " << byte;
        }
    }
    Chunks moved = good;
    std::swap(moved[1], moved[2]);
    EXPECT_THROW(decrypt(moved), Tampering);
}

}  // namespace
}  // namespace framelane::fabric
