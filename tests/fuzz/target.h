// SPDX-License-Identifier: MIT
// What a fuzz target is, and the few things that most of them need.
#pragma once

#include <framelane/error.h>
#include <framelane/fd.h>
#include <fuzzer/FuzzedDataProvider.h>

#include <string>
#include <vector>

#include <framelane/stage_context.h>
#include "base/cancel.h"

namespace framelane::fuzz {

using Texts = std::vector<std::string>;

struct Target {
    std::string_view name;
    /// Aborts if a promise is broken. It reaches nothing outside the process and its working directory.
    void (*run)(std::string_view input);
    int briefRuns;  ///< Inputs in the test suite: about two seconds' worth.
    size_t longestInput = 512;
    Texts (*seeds)() = nullptr;  ///< Good inputs to start from.
    Texts (*words)() = nullptr;  ///< Worth inserting.
};

/// `const bool kNameTarget = add({...});` in the target's own file.
bool add(const Target& target);

void require(bool holds, const char* promise);

/// False if `parse` refused its input, which it may do only as bad input, and with a cause.
template <class Parse>
bool accepts(Parse parse) {
    try {
        parse();
        return true;
    } catch (const Error& error) {
        if (error.code() != ErrorCode::BadInput || error.cause().empty())
            throw;
        return false;
    }
}

inline FuzzedDataProvider choicesFrom(std::string_view input) {
    return {reinterpret_cast<const uint8_t*>(input.data()), input.size()};
}

/// Gives a name in the working directory those contents, in memory. Returns the name.
std::string fileWith(const std::string& name, std::string_view contents);

class QuietContext : public StageContext {
public:
    void countCopy(Side /*side*/, size_t /*bytes*/, std::string_view /*reason*/) override {
        require(false, "no input can cause a copy");
    }
    void countIo(size_t /*bytes*/) override {}
    void countDropped(uint64_t /*frames*/) override {}
    void notify(EventKind /*kind*/, std::string /*message*/) override {}
    const Cancel& cancel() const override { return cancel_; }
    Workers& workers() override { std::abort(); }

private:
    Cancel cancel_;
};

}  // namespace framelane::fuzz
