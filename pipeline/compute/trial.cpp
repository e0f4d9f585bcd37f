// SPDX-License-Identifier: MIT
#include "compute/trial.h"

#include <algorithm>

#include "base/system.h"
#include "compute/importer.h"

namespace framelane::compute {
namespace {

constexpr int kTrialRowWords = 1024;
constexpr int64_t kTrialNs = 50'000'000;

/// Unlike the probe's, neighbouring invocations touch neighbouring words, as a real kernel's do.
constexpr std::string_view kInvertSource = R"(
FL_FUNCTION void fl_main(fl_job job, int x, int y) {
    fl_write32(job, 0, x, y, ~fl_read32(job, 0, x, y));
})";

double inPlaceSpeed(Device& device, const Import& import) {
    constexpr size_t kRowBytes = 4 * kTrialRowWords;
    const size_t rows = std::min(import.size, device.capabilities().maxBindingBytes) / kRowBytes;
    const auto program = device.compile(
        {.text = std::string(kInvertSource), .buffers = 1, .written = 1, .gridWidth = kTrialRowWords});
    const Binding binding{import.memory.get(), import.start, rows * kRowBytes, kRowBytes};
    return bestSpeed(binding.length, [&] {
        device.submit({*program, {&binding, 1}, {}, {kTrialRowWords, int(rows)}}).wait();
    });
}

}  // namespace

double bestSpeed(size_t bytes, const std::function<void()>& pass) {
    pass();
    int64_t bestNs = INT64_MAX;
    const int64_t endNs = monotonicNs() + kTrialNs;
    do {
        const int64_t startNs = monotonicNs();
        pass();
        bestNs = std::min(bestNs, monotonicNs() - startNs);
    } while (monotonicNs() < endNs);
    return double(bytes) * 1e9 / double(std::max<int64_t>(bestNs, 1));
}

Trial tryImport(Device& device, const Buffer& buffer) {
    Importer importer(device);
    const Import* import = importer.find(buffer, {0, buffer.size()}, true);
    if (import)
        return {import->route->name, buffer.writable() ? inPlaceSpeed(device, *import) : 0};
    // The routes' own refusals are in brackets, and the remedy follows.
    const std::string& refusal = importer.refusal(buffer);
    const size_t end = refusal.rfind("); ");
    throw Error(ErrorCode::Failed, refusal.substr(0, end + 1), refusal.substr(end + 3));
}

}  // namespace framelane::compute
