// SPDX-License-Identifier: MIT
#include "buffers.h"

#include <fmt/core.h>
#include <framelane/error.h>

namespace framelane::cuda {

std::shared_ptr<Registrations> Registrations::shared() {
    struct Users {
        std::mutex mutex;
        int count = 0;
        Registrations registrations;
    };
    // Never destroyed, as a pipeline in a static variable may outlive it.
    static auto* const kUsers = new Users;
    const std::lock_guard lock(kUsers->mutex);
    ++kUsers->count;
    // Clearing under the lock keeps a new stage from registering a range that is still being unregistered.
    return {&kUsers->registrations, [](Registrations* registrations) {
                const std::lock_guard leaving(kUsers->mutex);
                if (--kUsers->count == 0)
                    registrations->buffers_.clear();
            }};
}

const std::string& Registrations::add(const Buffer& buffer, const std::shared_ptr<const Context>& context) {
    const std::lock_guard lock(mutex_);
    return buffers_.get(buffer, [&] { return Registration(buffer, context); }).refusal;
}

Registrations::Registration::Registration(const Buffer& buffer, const std::shared_ptr<const Context>& context)
    : range(context) {
    if (!buffer.pinnable()) {
        refusal = "CUDA cannot pin this memory; have the source use a memfd or udmabuf (v4l2 memory=import)";
        return;
    }
    if (!buffer.writable() && !context->registersReadOnlyMemory()) {
        refusal = context->name() + " cannot register read-only memory; use `cuda` where the frames are made";
        return;
    }
    const Context::Scope scope(*context);
    const unsigned flags = kHostRegisterPortable | (buffer.writable() ? 0 : kHostRegisterReadOnly);
    const Result result = driver().memHostRegister.attempt(buffer.mapping(), buffer.size(), flags);
    if (result == kSuccess)
        *range.put() = buffer.mapping();
    else
        refusal = fmt::format("CUDA cannot register this memory ({}); `framelane doctor` shows what it can",
                              errorName(result));
}

ImportedBuffer::ImportedBuffer(const DeviceMemory& memory, const std::shared_ptr<const Context>& context)
    : memory_(context), mapping_(context), offset_(memory.offset) {
    const char* const remedy = "give the stage before `cuda` access=alias, which keeps frames in host memory";
    if (memory.uuid != context->uuid() || memory.fd < 0)
        throw Error(ErrorCode::BadInput, "the frame is in GPU memory that was not made for this device",
                    remedy);

    const Context::Scope scope(*context);
    Fd fd = Fd::duplicate(memory.fd);
    const ExternalMemoryDescription description{.type = kExternalMemoryOpaqueFd,
                                                .fd = fd.get(),
                                                .size = memory.allocationSize,
                                                .flags = memory.dedicated ? kExternalMemoryDedicated : 0};
    if (const Result result = driver().importExternalMemory.attempt(memory_.put(), &description);
        result != kSuccess)
        throw Error(ErrorCode::Failed, "CUDA cannot import Vulkan's memory: " + errorName(result), remedy);
    // The driver owns the fd after a successful import.
    static_cast<void>(fd.release());
    const ExternalBufferDescription whole{.size = memory.allocationSize};
    driver().externalMemoryGetMappedBuffer(mapping_.put(), memory_.get(), &whole);
}

}  // namespace framelane::cuda
