// SPDX-License-Identifier: MIT
// The one interface to OpenCL and Vulkan. Its public functions check their arguments; back ends do not.
#pragma once

#include <framelane/error.h>
#include <framelane/frame.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace framelane::compute {

/// With these limits, a program's arguments fit the 1024 bytes that every OpenCL device accepts.
inline constexpr int kMaxBuffers = 32;
inline constexpr int kMaxValues = 48;

/// What a route hands to the driver.
enum class ImportKind : uint8_t { DmaBuf, HostPointer };

struct ImportRoute {
    std::string_view name;
    ImportKind kind = ImportKind::DmaBuf;
    size_t alignment = 1;   ///< Required of a host pointer and its size, besides page alignment.
    size_t spareBytes = 0;  ///< How much larger the memory must be than what is imported of it.
    size_t maxBytes = SIZE_MAX;
    /// The driver pins host pointers for writing, even if it only reads them.
    bool needsWritableMapping = false;
    /// The driver may keep a copy of one buffer, although it shares another of the same kind.
    bool mayCopySilently = false;
};

struct Capabilities {
    std::string_view api;  ///< "opencl" or "vulkan".
    std::string name;
    bool gpu = false;
    /// True if the device has its own memory, and reaches host memory only across a bus.
    bool discrete = false;
    DeviceUuid uuid{};
    /// True if the device can allocate MemoryKind::Exported.
    bool exports = false;
    bool exportsDmaBufs = false;
    /// The routes that the driver claims to support, best first. A probe decides which are used.
    std::vector<ImportRoute> routes{};
    size_t maxBindingBytes = 0;
    int maxBuffers = kMaxBuffers;
    std::string problem{};  ///< Why the device cannot be used. Empty if it can.

    bool imports(ImportKind kind) const { return std::ranges::count(routes, kind, &ImportRoute::kind) > 0; }
};

enum class MemoryKind : uint8_t {
    Device,    ///< The fastest for jobs. It starts as zeros.
    Exported,  ///< The same, and other APIs can import it.
    /// Host memory that the CPU is quick to write. On a discrete device only transfers may use it.
    Upload,
    Download,  ///< The same, and the CPU is also quick to read it.
};

/// Work on one queue runs in the order of its submission. Different queues may run at the same time.
enum class Queue : uint8_t { Compute, Upload, Download };
inline constexpr size_t kQueueCount = 3;

/// Memory that a device can reach. It must not outlive its Device, nor be destroyed while a job uses it.
class Memory {
public:
    explicit Memory(size_t size) : size_(size) {}
    Memory(const Memory&) = delete;
    Memory& operator=(const Memory&) = delete;
    virtual ~Memory() = default;

    size_t size() const { return size_; }
    /// Describes the memory for other APIs to import. It is empty unless this is a MemoryKind::Exported.
    virtual DeviceMemory exported() const { return {}; }

private:
    size_t size_;
};

/// The memory that a back end is to import: whole pages, as either a dma-buf or a host pointer.
struct ImportRange {
    int dmaBuf = -1;
    uint8_t* pointer = nullptr;
    size_t size = 0;
    Access access = Access::Read;
};

/// A Buffer as a device sees it.
struct Import {
    std::unique_ptr<Memory> memory;
    const ImportRoute* route = nullptr;
    size_t start = 0;  ///< Where in `memory` the buffer begins.
    size_t size = 0;   ///< How much of the buffer is there.
};

/// One plane or table of a job.
struct Binding {
    const Memory* memory = nullptr;
    size_t offset = 0;
    size_t length = 0;
    size_t stride = 0;
};

/// A copy of one plane's rows that the device makes. It touches nothing between the rows.
struct PlaneTransfer {
    Binding from;
    Binding to;
    size_t rowBytes = 0;
    int rows = 0;

    bool contiguous() const { return rows == 1 || (from.stride == rowBytes && to.stride == rowBytes); }
};

/// Text in the language that the preludes under kernels/ define, which defines fl_main().
struct Source {
    std::string text;
    int buffers = 0;
    uint32_t written = 0;   ///< A bit for each buffer that the program may write.
    std::string defines{};  ///< Goes before the prelude.
    int gridWidth = 0;      ///< The width of every job, if known. The program gets no x beyond it.
    /// A CPU device should make several consecutive calls in each work item, after one of fl_prefetch().
    bool prefetches = false;
};

/// A compiled Source. It must not outlive its Device, nor be destroyed while a job uses it.
class Program {
public:
    explicit Program(int buffers) : buffers_(buffers) {}
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;
    virtual ~Program() = default;

    int buffers() const { return buffers_; }

private:
    int buffers_;
};

/// fl_main() is called for each y below `height`, and for each x below `width` and perhaps some more.
/// An empty grid launches the program and calls nothing.
struct Grid {
    int width = 0;
    int height = 0;
};

struct Job {
    const Program& program;
    std::span<const Binding> bindings;
    std::span<const uint32_t> values;
    Grid grid;
};

/// Its cause() is the compiler's log.
class CompileError : public Error {
public:
    explicit CompileError(const std::string& log) : Error(ErrorCode::BadInput, log) {}
};

/// A device with a queue for jobs, and one for transfers in each direction. Any thread may use it.
class Device {
public:
    Device(const Device&) = delete;
    Device& operator=(const Device&) = delete;
    virtual ~Device() = default;

    const Capabilities& capabilities() const { return capabilities_; }

    /// Throws, with the reason, if the route cannot take this buffer. Only a probe shows that it aliases.
    Import import(const ImportRoute& route, const Buffer& buffer);
    /// Returns the import that trust() stored for this buffer, or null. It lives as long as the buffer.
    const Import* trusted(const Buffer& buffer);
    /// Keeps the result of `make`, unless the buffer has an import by now or `make` gives none.
    const Import* trust(const Buffer& buffer, const std::function<std::optional<Import>()>& make);

    std::unique_ptr<Memory> allocate(size_t size, MemoryKind kind = MemoryKind::Device);
    /// Allocates a frame's buffer in device memory, for which trusted() returns an import. The buffer loses
    /// its memory when the device is destroyed.
    std::shared_ptr<Buffer> allocateBuffer(size_t size, bool exported);
    /// Zeroed, cached host memory from the driver, as a mapped dma-buf. It may outlive the device.
    std::shared_ptr<Buffer> allocateDmaBuf(size_t size);
    /// Blocking copies by the CPU, to and from allocated memory that nothing else is using.
    void upload(const Binding& to, const Plane<const uint8_t>& from);
    void download(const Binding& from, const Plane<uint8_t>& to);

    /// Throws CompileError. The same source gives the same program again.
    std::shared_ptr<const Program> compile(const Source& source);
    /// Acquires the imported memory, runs the program and releases the memory. If it throws, nothing runs.
    Fence submit(const Job& job);
    /// Queues the transfers, at most one for each plane of a frame. Otherwise as submit().
    Fence transfer(Queue queue, std::span<const PlaneTransfer> transfers);

    /// If the fence is this device's, makes all that is submitted to `queue` from now on run after it.
    /// Returns false for any other fence, which the caller must then wait for.
    virtual bool follow(Queue queue, const Fence& fence) = 0;
    /// Returns true if a job has failed, in which case all later ones will fail too.
    virtual bool lost() const = 0;

protected:
    explicit Device(Capabilities capabilities) : capabilities_(std::move(capabilities)) {}
    /// A back end's destructor calls this while its handles are still valid.
    void dropCaches();

private:
    virtual std::unique_ptr<Memory> doImport(const ImportRoute& route, const ImportRange& region) = 0;
    virtual std::unique_ptr<Memory> doAllocate(size_t size, MemoryKind kind) = 0;
    virtual Fd doAllocateDmaBuf(size_t /*size*/) { return {}; }
    virtual void doUpload(const Binding& to, const Plane<const uint8_t>& from) = 0;
    virtual void doDownload(const Binding& from, const Plane<uint8_t>& to) = 0;
    /// `source.defines` already includes the description of the buffers.
    virtual std::unique_ptr<Program> doCompile(const Source& source) = 0;
    virtual Fence doSubmit(const Job& job) = 0;
    virtual Fence doTransfer(Queue queue, std::span<const PlaneTransfer> transfers) = 0;

    Capabilities capabilities_;
    /// Held while probing, which is slow. Each frame takes only `importsMutex_`.
    std::mutex trustMutex_;
    std::mutex importsMutex_;
    BufferCache<Import> imports_;
    std::mutex programsMutex_;
    std::map<std::string, std::shared_ptr<const Program>> programs_;
};

/// Both ends of some transfers, for a back end that must acquire them.
class TransferBindings {
public:
    explicit TransferBindings(std::span<const PlaneTransfer> transfers);

    std::span<const Binding> all() const { return std::span(bindings_).first(count_); }

private:
    std::array<Binding, size_t{2} * kMaxPlanes> bindings_;
    size_t count_ = 0;
};

/// Copies each row to mapped memory whose rows are `stride` bytes apart.
void copyRows(const Plane<const uint8_t>& from, uint8_t* to, size_t stride);

/// A job's arguments, as both preludes lay them out.
class Arguments {
public:
    /// The bindings' offsets are given relative to a multiple of `baseAlignment`, or to 0 if that is 0.
    Arguments(const Job& job, size_t baseAlignment);

    std::span<const std::byte> bytes() const { return std::as_bytes(std::span(words_).first(count_)); }

    static constexpr size_t kMaxWords = 4 + 4 * kMaxBuffers + kMaxValues;

private:
    std::array<uint32_t, kMaxWords> words_{};
    size_t count_ = 0;
};

}  // namespace framelane::compute
