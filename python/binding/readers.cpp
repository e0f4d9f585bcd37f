// SPDX-License-Identifier: MIT
// The class Reader, and the reader of one stream.
#include <framelane/share.h>

#include <cmath>

#include "bindings.h"
#include "reader.h"

namespace framelane::python {
namespace {

/// Takes frames on the caller's thread.
class StreamReader : public Reader {
public:
    StreamReader(const std::string& stream, const SubscriberOptions& options, const RunOptions& run)
        : Reader(std::make_shared<Account>(run), options.hold),
          subscriber_(stream, withSpareFrame(options), run) {}

    Frames take(std::chrono::nanoseconds timeout) override {
        const std::unique_lock lock(mutex_, timeout);
        Frame frame = lock ? subscriber_.next(timeout, closed_.get_token()) : Frame();
        if (!frame)
            return {};
        return {makeShared<Lease>(std::move(frame),
                                  Terms{account, hold.token(), Access::Read, subscriber_.live()})};
    }

    bool ended() const override { return subscriber_.ended() || closed_.stop_requested(); }

    int fd() override {
        const std::lock_guard lock(mutex_);
        return subscriber_.fd();
    }

    void close() override { closed_.request_stop(); }

    std::string report() const { return account->toJson(subscriber_.report()); }

private:
    /// The program may ask for a frame while it keeps all that it may.
    static SubscriberOptions withSpareFrame(SubscriberOptions options) {
        ++options.hold;
        return options;
    }

    std::timed_mutex mutex_;
    std::stop_source closed_;
    Subscriber subscriber_;
};

/// Returns a frame or a tuple of frames; or None after `timeout` seconds, and at the end.
py::object nextFrames(const Handle<Reader>& handle, std::optional<double> timeout) {
    using Clock = std::chrono::steady_clock;
    using Seconds = std::chrono::duration<double>;
    if (handle.closed())
        return py::none();
    const std::shared_ptr<Reader> reader = handle.get();
    reader->account->settle();
    reader->hold.check(reader->inputs);
    const Clock::time_point start = timeout ? Clock::now() : Clock::time_point();
    for (Seconds left(timeout.value_or(HUGE_VAL));;) {
        Reader::Frames frames;
        {
            const GilReleased released;
            frames = reader->take(
                std::chrono::ceil<std::chrono::nanoseconds>(std::min<Seconds>(left, kSignalInterval)));
        }
        if (!frames.empty())
            return reader->givesTuples ? py::tuple(py::cast(frames)) : py::cast(frames.front());
        checkSignals();
        if (timeout)
            left = Seconds(*timeout) - (Clock::now() - start);
        if (reader->ended() || left <= Seconds::zero())
            return py::none();
    }
}

}  // namespace

void bindReaders(py::module_& module) {
    py::class_<Handle<Reader>>(module, "Reader")
        .def("next", nextFrames)
        .def("ended", [](const Handle<Reader>& self) { return self.closed() || self.get()->ended(); })
        .def("give_tuples", [](const Handle<Reader>& self) { self.get()->givesTuples = true; })
        .def("fd", [](const Handle<Reader>& self) { return self.use(std::mem_fn(&Reader::fd)); })
        .def("stream_report",
             [](const Handle<Reader>& self) {
                 return self.use([](Reader& reader) { return dynamic_cast<StreamReader&>(reader).report(); });
             })
        .def("close", [](Handle<Reader>& self) {
            if (const std::shared_ptr<Reader> reader = self.take()) {
                {
                    const GilReleased released;
                    reader->close();
                }
                reader->account->settle();
            }
        });

    module.def("subscribe", [](const std::string& stream, int hold, std::optional<bool> inOrder,
                               bool reconnect, const std::string& name, const RunOptions& run) {
        SubscriberOptions options{.hold = hold, .reconnect = reconnect, .name = name};
        if (inOrder)
            options.policy = *inOrder ? Policy::Queue : Policy::Latest;
        const GilReleased released;
        return Handle<Reader>(makeShared<StreamReader>(stream, options, run));
    });
}

}  // namespace framelane::python
