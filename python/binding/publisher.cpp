// SPDX-License-Identifier: MIT
// The class Publisher.
#include <framelane/share.h>

#include "bindings.h"
#include "borrowed.h"
#include "timing.h"

namespace framelane::python {
namespace {

/// Python's calls take turns on it; see framelane._publisher.
class StreamWriter {
public:
    StreamWriter(const std::string& stream, const PublisherOptions& options, std::optional<bool> live,
                 Fraction rate, int hold, const RunOptions& run)
        : account(std::make_shared<Account>(run)),
          publisher(stream, options, run),
          live_(live),
          rate_(rate),
          hold_(hold) {}

    /// A frame of the stream's own pool, for the program to fill.
    std::shared_ptr<Lease> acquire(const VideoFormat& format) {
        hold_.check();
        Frame frame;
        {
            const GilReleased released;
            if (!pool_ || pool_->format() != format)
                pool_ = publisher.makePool(format, hold_.frames() + 1);
            frame = pool_->tryAcquire();
        }
        if (!frame)
            waitFor([&](const std::stop_token& stop) {
                if (frame = pool_->acquire(stop); !frame)
                    throw Error(ErrorCode::Failed,
                                "the publisher was closed while it waited for a free frame");
            });
        const GilReleased released;
        return makeShared<Lease>(std::move(frame), Terms{account, hold_.token(), Access::ReadWrite});
    }

    /// Without a `source`, this sends a frame of a data stream.
    void send(Lease* source, Lease* like, const Attachments& attachments) {
        Frame frame = source ? source->share() : Frame::withoutPixels();
        Lease* const origin = like ? like : source;
        const std::optional<bool> originLive = origin ? origin->live() : std::nullopt;
        const bool live = live_.value_or(originLive.value_or(true));
        if (like)
            takeTiming(frame, like->frame(), rate_);
        if (!originLive)
            stamper_.stamp(frame, sent_, rate_, live);
        attachAll(frame, attachments);

        const auto publish = [&](const std::stop_token& stop) {
            publisher.setLive(live);
            if (!publisher.publish(std::move(frame), stop))
                throw Error(ErrorCode::Failed, "the publisher was closed while it waited to send a frame");
        };
        // Once it has started, a live stream never waits.
        if (live && sent_ > 0) {
            const GilReleased released;
            publish({});
        } else {
            waitFor(publish);
        }
        ++sent_;
    }

    const std::shared_ptr<Account> account;
    Publisher publisher;
    /// Ends the wait of a thread that sends, so that another can close the stream.
    std::stop_source closing;

private:
    void waitFor(const std::function<void(const std::stop_token&)>& wait) {
        interruptibly([&](const std::stop_token& signal) {
            const std::stop_source either;
            const auto stop = [either] { either.request_stop(); };
            const std::stop_callback onSignal(signal, stop);
            const std::stop_callback onClose(closing.get_token(), stop);
            wait(either.get_token());
        });
    }

    std::optional<bool> live_;
    Fraction rate_;
    Hold hold_;
    std::optional<Pool> pool_;
    uint64_t sent_ = 0;
    Stamper stamper_;
};

using WriterHandle = Handle<StreamWriter>;

}  // namespace

void bindPublisher(py::module_& module) {
    py::class_<WriterHandle>(module, "Publisher")
        .def(py::init([](const std::string& stream, std::optional<bool> live,
                         std::pair<uint32_t, uint32_t> rate, std::optional<int> wait,
                         const std::vector<int>& editors, int hold, const RunOptions& run) {
            const PublisherOptions options{.live = live.value_or(true),
                                           .editors = editors,
                                           .wait = wait.value_or(0),
                                           .waitForReader = !wait};
            const GilReleased released;
            return WriterHandle(makeShared<StreamWriter>(stream, options, live,
                                                         Fraction{rate.first, rate.second}, hold, run));
        }))
        .def("acquire", [](const WriterHandle& self,
                           const FormatTuple& format) { return self.get()->acquire(toFormat(format)); })
        .def("send", [](const WriterHandle& self, Lease* source, Lease* like,
                        const Attachments& attachments) { self.get()->send(source, like, attachments); })
        .def("declare_copy",
             [](const WriterHandle& self, uint64_t bytes, const std::string& reason) {
                 self.get()->account->declareCopy(bytes, reason);
             })
        .def("report",
             [](const WriterHandle& self) {
                 return self.use(
                     [](StreamWriter& writer) { return writer.account->toJson(writer.publisher.report()); });
             })
        .def("interrupt",
             [](const WriterHandle& self) {
                 self.use([](StreamWriter& writer) { writer.closing.request_stop(); });
             })
        .def("close", [](WriterHandle& self, bool endsStream) {
            if (const std::shared_ptr<StreamWriter> writer = self.take(); writer && endsStream)
                interruptibly([&](const std::stop_token& stop) { writer->publisher.close(stop); });
        });
}

}  // namespace framelane::python
