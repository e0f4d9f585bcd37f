// SPDX-License-Identifier: MIT
// Fuzzes the protocol between hosts in both directions, on loopback ports of this process's own.
#include <unistd.h>

#include "fabric/server.h"
#include "tests/fuzz/target.h"
#include "tests/unit/fabric/peers.h"

namespace framelane::fabric {
namespace {

using fuzz::require;

/// A good message, with some of its bytes spoilt, and perhaps of another length.
template <Wire Message>
std::vector<uint8_t> spoilt(FuzzedDataProvider& input, const Message& message) {
    std::vector<uint8_t> bytes(bytesOf(message).begin(), bytesOf(message).end());
    for (int count = input.ConsumeIntegralInRange(0, 3); count > 0; --count)
        bytes[input.ConsumeIntegralInRange<size_t>(0, bytes.size() - 1)] = input.ConsumeIntegral<uint8_t>();
    if (input.ConsumeIntegralInRange(0, 15) == 15)
        bytes.resize(input.ConsumeIntegralInRange<size_t>(0, 2 * bytes.size()));
    return bytes;
}

void sendRaw(int socket, std::span<const uint8_t> bytes) {
    ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

Key keyInWorkingDirectory(const Token& name) {
    return findLocalKey(name, {"."});
}

/// A live server with its threads, which lasts through every input.
struct Victim : fuzz::QuietContext {
    explicit Victim(bool encrypt)
        : server({.listen = {"127.0.0.1"}, .link = {.providers = kTcp, .encrypt = encrypt}, .hold = 24},
                 *this) {
        run.live = true;
        server.expect(StreamConfig::of(pool));
        address =
            server.listen(run, {.directory = ".", .makeDirectory = [](const std::string&) { return 0; }});
        threads = {startThread("connections", [this] { server.serveConnections(cancel()); }),
                   startThread("admissions", [this] { server.serveAdmissions(cancel()); })};
    }

    void serveOne() {
        Frame frame = pool.acquire();
        frame.metadata().sequence = ++frames;
        server.serve(std::move(frame));
    }

    RunState run;
    Pool pool{ScriptedServer::kFormat, PoolOptions{.frames = 2, .allocator = Allocator::Memfd}};
    Server server;
    SocketAddress address;
    std::array<std::jthread, 2> threads;
    uint64_t frames = 0;
};

/// A puller that has the key, and says what the input says.
class Rogue {
public:
    explicit Rogue(const SocketAddress& server)
        : server_(server),
          socket_(dial(server)),
          channel_(Fd::duplicate(socket_.get()), keyInWorkingDirectory) {
        while (channel_.receive(), !channel_.established())
            await();
    }

    /// Throws when the server has had enough.
    void act(FuzzedDataProvider& input, Victim& victim) {
        const std::vector<uint8_t> join =
            spoilt(input, Join{.latest = input.ConsumeBool(), .hold = 3, .providers = kTcpOrEncrypted});
        channel_.sendBytes(join);
        std::span<const uint8_t> answer;
        while ((answer = channel_.receive()).empty())
            await();
        if (decodeFront<Kind>(answer) == Kind::DataSetup && input.ConsumeBool())
            enter(decode<DataSetup>(answer));
        for (uint64_t ticket = 0; input.remaining_bytes() > 0; channel_.receive()) {
            const int step = input.ConsumeIntegralInRange(0, 7);
            if (step < 3)
                victim.serveOne();
            else if (step < 6)
                channel_.sendBytes(spoilt(input, Receipt{.ticket = ticket++}));
            else if (step == 6)
                sendRaw(socket_.get(), input.ConsumeBytes<uint8_t>(input.ConsumeIntegral<uint8_t>()));
            else
                closeData();
        }
    }

private:
    void await() {
        pollfd wanted = channel_.wanted();
        poll(&wanted, 1, -1);
    }
    void closeData() {
        endpoint_.reset();
        data_.reset();
    }
    void enter(const DataSetup& setup) {
        if (setup.provider == kEncrypted) {
            data_ = dial(server_);
            sendRaw(data_.get(), bytesOf(Hello{.data = 1, .token = setup.token}));
            Cancel().waitFor(data_.get(), POLLIN);
            return;
        }
        endpoint_.emplace(
            std::make_shared<Domain>(kTcp, loopbackAt(), server_.withPort(uint16_t(setup.port))),
            setup.token);
        for (std::vector<pollfd> fds; endpoint_->progress(), !endpoint_->connected(); fds.clear())
            if (endpoint_->watch(fds))
                poll(fds.data(), fds.size(), -1);
    }

    SocketAddress server_;
    Fd socket_;
    Channel channel_;
    std::optional<Endpoint> endpoint_;
    Fd data_;
};

template <bool Encrypt>
void fuzzServer(FuzzedDataProvider& input) {
    // Never destroyed: their threads run until the process ends.
    static Victim& victim = *new Victim(Encrypt);
    static SteppedPuller& bystander = *[] {
        auto* puller = new SteppedPuller(victim.address, {.hold = 4, .providers = kTcpOrEncrypted},
                                         keyInWorkingDirectory);
        while (!puller->session.step() && !puller->session.status().admitted)
            puller->session.wait(Cancel());
        return puller;
    }();

    if (input.ConsumeIntegralInRange(0, 3) == 3) {
        const Fd socket = dial(victim.address);
        sendRaw(socket.get(), spoilt(input, Hello{}));
        sendRaw(socket.get(), input.ConsumeRemainingBytes<uint8_t>());
        shutdown(socket.get(), SHUT_WR);
        size_t learnt = 0;
        std::array<char, 256> bytes{};
        for (ssize_t got = 1; got > 0; learnt += size_t(std::max<ssize_t>(got, 0))) {
            Cancel().waitFor(socket.get(), POLLIN);
            got = read(socket.get(), bytes.data(), bytes.size());
        }
        constexpr size_t kAlertBytes = 7;
        require(learnt <= sizeof(Hello) + kAlertBytes, "a stranger gets a greeting and a refusal at most");
    } else {
        try {
            Rogue(victim.address).act(input, victim);
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
            // The server may hang up on it.
        }
    }

    // The bystander's queue may be full of older frames, so it can take a few to get a new one through.
    for (const uint64_t before = victim.frames;;) {
        victim.serveOne();
        const Frame frame = bystander.next();
        require(bool(frame), "no puller can cut another off");
        if (frame.metadata().sequence > before)
            break;
    }
    require(victim.pool.size() <= 2 + 2 * 24, "the pool stays within the server's hold");
}

void fuzzServe(std::string_view text) {
    FuzzedDataProvider input = fuzz::choicesFrom(text);
    if (input.ConsumeBool())
        fuzzServer<true>(input);
    else
        fuzzServer<false>(input);
}

/// The mapping is far larger than a redzone, so the sanitizer would not see a row that lies beyond it.
void checkPulled(const Frame& frame) {
    const ReadView view = frame.read();
    const Buffer& buffer = *frame.buffers().front();
    for (int index = 0; index < view.planeCount(); ++index) {
        const std::span<const uint8_t> last = view.plane(index).row(view.plane(index).rows - 1);
        require(
            last.data() >= buffer.mapping() && last.data() + last.size() <= buffer.mapping() + buffer.size(),
            "a frame lies in its buffer");
    }
    frame.attachment("any");
    toString(frame.format());
}

void misserve(FuzzedDataProvider& input, ScriptedServer& server, SteppedPuller& puller) {
    server.greet(puller);
    Fd data;
    if (input.ConsumeBool()) {
        data = server.connectEncrypted(puller);
    } else {
        // The port is never spoilt, or the puller would dial one that is not ours.
        DataSetup setup = server.setup();
        if (input.ConsumeIntegralInRange(0, 15) == 15)
            setup = {.provider = uint16_t(input.ConsumeIntegral<uint8_t>() & ~kEncrypted),
                     .port = setup.port,
                     .recording = input.ConsumeIntegral<uint32_t>(),
                     .token = {}};
        if (input.ConsumeIntegralInRange(0, 15) != 15)
            server.channel->send(setup);
    }
    const auto send = [&](const std::vector<uint8_t>& bytes, std::span<const uint8_t> tail = {}) {
        if (bytes.empty() || bytes[0] != uint8_t(Kind::DataSetup))
            server.channel->sendBytes(bytes, tail);
    };

    send(spoilt(input, Admitted{}));
    const Frame picture =
        Frame::wrap(ScriptedServer::kFormat, Layout::packed(ScriptedServer::kFormat), server.memory);

    uint64_t offered = 0;
    uint64_t answers = 0;
    uint64_t delivered = 0;
    while (input.remaining_bytes() > 0 && !puller.session.outcome()) {
        const int step = input.ConsumeIntegralInRange(0, 9);
        if (step < 4) {
            const std::vector<uint8_t> offer = spoilt(input, server.offer(offered++));
            send(offer, input.ConsumeBytes<uint8_t>(step == 3 ? input.ConsumeIntegral<uint8_t>() : 0));
            if (data && step == 2)
                sendRaw(data.get(), input.ConsumeBytes<uint8_t>(input.ConsumeIntegral<uint8_t>()));
            else if (data && server.sender->idle())
                server.sender->start(picture, server.channel->tls());
        } else if (step < 8) {
            send(spoilt(input, Receipt{.kind = Kind::Kept, .ticket = answers++}));
        } else {
            send(step == 8 ? spoilt(input, End{}) : spoilt(input, toNotice(Kind::Evict, HangUp())));
            ++answers;
        }
        for (int turn = 0; turn < 6; ++turn) {
            if (const Frame frame = puller.session.step()) {
                checkPulled(frame);
                require(++delivered <= answers,
                        "no frame is delivered before the server says that it kept it");
            }
            try {
                server.turn();
            } catch (const Error&) {
                // The puller has hung up, or has asked for bytes that are not there.
                server.endpoint.reset();
            }
        }
    }
}

void fuzzPull(std::string_view text) {
    static ScriptedServer& server = *new ScriptedServer;
    FuzzedDataProvider input = fuzz::choicesFrom(text);
    SteppedPuller puller(server.address(), {.hold = 4, .providers = kTcpOrEncrypted}, always(Key()));
    if (input.ConsumeIntegralInRange(0, 7) == 7) {
        const Fd socket = server.accept();
        sendRaw(socket.get(), spoilt(input, Hello{}));
        sendRaw(socket.get(), input.ConsumeRemainingBytes<uint8_t>());
        shutdown(socket.get(), SHUT_WR);
        require(!puller.next() && !puller.session.status().provider,
                "a server without the key is not followed");
        return;
    }
    try {
        misserve(input, server, puller);
    } catch (const std::length_error&) {  // NOLINT(bugprone-empty-catch)
        // A frame that is well formed, and large.
    }
}

const bool kServeTarget =
    fuzz::add({.name = "serve", .run = fuzzServe, .briefRuns = 500, .longestInput = 128});
const bool kPullTarget = fuzz::add({.name = "pull", .run = fuzzPull, .briefRuns = 500, .longestInput = 256});

}  // namespace
}  // namespace framelane::fabric

// libfabric 1.17 loses 376 bytes when an endpoint is closed in the middle of its handshake.
extern "C" const char* __lsan_default_suppressions() {
    return "leak:libfabric.so";
}
