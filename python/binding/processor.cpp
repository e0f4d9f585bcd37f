// SPDX-License-Identifier: MIT
// The class Processor.
#include <framelane/adapter.h>
#include <framelane/processor.h>

#include "bindings.h"
#include "borrowed.h"
#include "timing.h"

namespace framelane::python {
namespace {

/// Lets one thread at a time use the stage.
struct LockedProcessor {
    LockedProcessor(const std::string& description, const RunOptions& options)
        : account(std::make_shared<Account>(options)), processor(description, options) {}

    std::shared_ptr<Account> account;
    std::mutex mutex;
    Processor processor;
    /// How many frames a sink has been given. The GIL guards it, and the stamper.
    uint64_t sent = 0;
    Stamper stamper;
};

using ProcessorHandle = Handle<LockedProcessor>;

template <class Function>
auto useProcessor(const ProcessorHandle& self, Function function) {
    return self.use([&](LockedProcessor& locked) {
        locked.account->settle();
        const std::lock_guard lock(locked.mutex);
        return function(locked.processor);
    });
}

/// If the result `standsIn` for its input, it counts towards the hold of the input's reader.
std::shared_ptr<Lease> processFrame(const ProcessorHandle& self, Lease& input, const Attachments& attachments,
                                    bool standsIn) {
    Terms terms{.account = self.get()->account,
                .holdToken = standsIn ? input.holdToken() : nullptr,
                .live = input.live()};
    Frame frame = input.reference();
    attachAll(frame, attachments);
    return useProcessor(self, [&](Processor& processor) -> std::shared_ptr<Lease> {
        Frame result = processor.process(std::move(frame));
        if (!result)
            return nullptr;
        terms.access = widestAccess(result);
        return makeShared<Lease>(std::move(result), terms);
    });
}

void sendFrame(const ProcessorHandle& self, Lease& input, Lease* like, std::pair<uint32_t, uint32_t> rate,
               const Attachments& attachments) {
    Frame frame = input.reference();
    attachAll(frame, attachments);
    const uint64_t sequence = self.get()->sent++;
    if (like)
        takeTiming(frame, like->frame(), {rate.first, rate.second});
    if (!(like ? *like : input).live())
        self.get()->stamper.stamp(frame, sequence, {rate.first, rate.second}, false);
    useProcessor(self, [&](Processor& processor) { processor.process(std::move(frame)); });
}

/// `output` is the memory of `input`, opened for writing.
Frame processInPlace(Processor& processor, const Frame& input, Frame output) {
    if (processor.makesNewFrames(input.format()))
        throw Error(ErrorCode::BadInput, "the stage makes new frames, so it cannot write them over its input",
                    "leave out out=, or pass other memory");
    output.reinterpret(input.format(), output.layout());
    copyDescription(input, output);
    return processor.process(std::move(output));
}

std::shared_ptr<Lease> processInto(const ProcessorHandle& self, Lease& input, const Attachments& attachments,
                                   const FormatTuple& format, const py::sequence& planes, bool inPlace) {
    const Terms terms{.account = self.get()->account, .access = Access::ReadWrite, .live = input.live()};
    Frame frame = input.reference();
    attachAll(frame, attachments);
    Frame output = borrowFrame(toFormat(format), planes, Access::ReadWrite);
    return useProcessor(self, [&](Processor& processor) {
        if (const Frame source = std::move(frame); inPlace)
            output = processInPlace(processor, source, std::move(output));
        else
            processor.process(source, output);
        return output ? makeShared<Lease>(std::move(output), terms) : nullptr;
    });
}

}  // namespace

void bindProcessor(py::module_& module) {
    py::class_<ProcessorHandle>(module, "Processor")
        .def(py::init([](const std::string& description, const RunOptions& options) {
            const GilReleased released;
            return ProcessorHandle(makeShared<LockedProcessor>(description, options));
        }))
        .def("process", processFrame)
        .def("process_into", processInto)
        .def("send", sendFrame)
        .def("output_format",
             [](const ProcessorHandle& self, Lease& input) {
                 const VideoFormat given = input.frame().format();
                 const VideoFormat format = useProcessor(
                     self, [&](const Processor& processor) { return processor.outputFormat(given); });
                 return FormatTuple(toString(format.pixels), format.width, format.height);
             })
        .def("declare_copy",
             [](const ProcessorHandle& self, uint64_t bytes, const std::string& reason) {
                 self.get()->account->declareCopy(bytes, reason);
             })
        .def("set",
             [](const ProcessorHandle& self, const std::string& key, const std::string& value) {
                 useProcessor(self, [&](Processor& processor) { processor.set(key, value); });
             })
        .def("report",
             [](const ProcessorHandle& self) {
                 return self.use([](LockedProcessor& locked) {
                     return locked.account->toJson(locked.processor.report());
                 });
             })
        .def("finish",
             [](const ProcessorHandle& self) { useProcessor(self, std::mem_fn(&Processor::finish)); });
}

}  // namespace framelane::python
