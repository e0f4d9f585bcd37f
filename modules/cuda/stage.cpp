// SPDX-License-Identifier: MIT
// The `cuda` stage. It passes each frame on as it is, with a mirror through which CUDA code reaches the
// pixels.
#include <framelane/plugin.h>

#include <algorithm>

#include "slot.h"

namespace framelane::cuda {
namespace {

constexpr int kUploadsInFlight = 2;
/// More are added if the stages downstream hold more frames than this at once.
constexpr int kInitialSlots = 4;

class CudaStage : public graph::Filter {
public:
    explicit CudaStage(const Properties& properties) : ordinal_(properties.get<int>("device")) {}
    ~CudaStage() override {
        // The registrations must outlast the transfers.
        if (streams_)
            streams_->upload->drain();
    }

    void open(StageContext& context) override {
        stageContext_ = &context;
        streams_.emplace(std::make_shared<const Context>(ordinal_));
    }

    ExecutionInfo executionInfo() const override {
        return {.on = "cuda", .path = streams_ ? streams_->context->name() : ""};
    }

    graph::Contract negotiate(const VideoFormat& input) const override {
        // This throws for a format that has no rows.
        Layout::packed(input);
        const MemoryUse use{
            .kind = MemoryUse::Kind::Device, .uuid = streams_->context->uuid(), .exported = true};
        return {.output = input, .inputRequirements = {.memory = use}, .inFlight = kUploadsInFlight};
    }

    Routes prepare(const StreamConfig& input, const StreamConfig* /*output*/) override {
        slots_.clear();
        for (int count = 0; count < kInitialSlots; ++count)
            slots_.push_back(std::make_shared<Slot>(*streams_, input.format));

        if (input.buffers.front()->deviceMemory()) {
            for (const std::shared_ptr<Buffer>& buffer : input.buffers)
                importOf(*buffer);
            return {.input = {.name = "cuda-external-memory"}};
        }
        const std::string* refusal = registerAll(input.buffers);
        for (const std::shared_ptr<Slot>& slot : slots_)
            slot->allocate(refusal != nullptr);
        return {.input = refusal ? Route::copy(*refusal)
                                 : Route{.name = "dma", .note = "transfers use registered host memory"}};
    }

    Fence process(graph::Work& work) override {
        const Frame& frame = work.input;
        std::shared_ptr<Slot> slot = takeSlot(frame.format());
        const std::stop_token& stop = stageContext_->stopToken();
        if (!frame.fence().wait(stop) || !slot->waitUntilIdle(stop)) {
            work.output = {};
            return {};
        }
        Fence uploaded;
        if (frame.buffers().front()->deviceMemory())
            alias(frame, *slot);
        else
            uploaded = upload(frame, *slot);
        Mirror::attach(work.output, std::move(slot));
        return uploaded;
    }

private:
    /// The least recently used slot that no frame refers to.
    std::shared_ptr<Slot> takeSlot(const VideoFormat& format) {
        const auto unused = std::ranges::find(slots_, 1, &std::shared_ptr<Slot>::use_count);
        if (unused == slots_.end())
            slots_.push_back(std::make_shared<Slot>(*streams_, format));
        else
            std::rotate(unused, unused + 1, slots_.end());
        return slots_.back();
    }

    /// Returns why one of the buffers cannot be registered, or null.
    const std::string* registerAll(std::span<const std::shared_ptr<Buffer>> buffers) {
        for (const std::shared_ptr<Buffer>& buffer : buffers)
            if (const std::string& refusal = registrations_->add(*buffer, streams_->context);
                !refusal.empty())
                return &refusal;
        return nullptr;
    }

    const std::shared_ptr<const ImportedBuffer>& importOf(const Buffer& buffer) {
        return imports_.get(buffer, [&] {
            return std::make_shared<const ImportedBuffer>(*buffer.deviceMemory(), streams_->context);
        });
    }

    void alias(const Frame& frame, Slot& slot) {
        Slot::Imports imports;
        for (size_t index = 0; index < frame.buffers().size(); ++index)
            imports[index] = importOf(*frame.buffers()[index]);
        slot.alias(frame.layout(), std::move(imports));
    }

    Fence upload(const Frame& frame, Slot& slot) {
        // The view also waits for the fences that other APIs keep in a dma-buf.
        const ReadView pixels = frame.read();
        size_t bytes = 0;
        for (int index = 0; index < pixels.planeCount(); ++index)
            bytes += pixels.plane(index).rowBytes * size_t(pixels.plane(index).rows);
        const std::string* refusal = registerAll(frame.buffers());
        if (refusal)
            stageContext_->countCopy(Side::Input, bytes, *refusal);
        stageContext_->countDma(Side::Input, bytes);
        return slot.upload(pixels, refusal != nullptr);
    }

    int ordinal_;
    StageContext* stageContext_ = nullptr;
    std::optional<Streams> streams_;
    std::shared_ptr<Registrations> registrations_ = Registrations::shared();
    BufferCache<std::shared_ptr<const ImportedBuffer>> imports_;
    std::vector<std::shared_ptr<Slot>> slots_;
};

graph::StageType cudaType() {
    return {.name = "cuda",
            .summary = "Brings frames to an NVIDIA GPU, for the CUDA code of a C++ stage after it",
            .example = "pattern frames=60 ! cuda ! discard",
            .properties = {{"device", value::integer(0, 1023), "0", "The GPU, as CUDA numbers them"}},
            .make = graph::makeStage<CudaStage>};
}

}  // namespace
}  // namespace framelane::cuda

FRAMELANE_MODULE(framelane::cuda::cudaType());
