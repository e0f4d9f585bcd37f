// SPDX-License-Identifier: MIT
#include "base/whole_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"

namespace framelane {

std::string readWholeFile(const std::string& path, std::string_view what, size_t limitMiB,
                          const std::string& remedyIfAbsent) {
    const auto unreadable = [&](int number) {
        return systemError(ErrorCode::BadInput, fmt::format("cannot read the {} {}", what, quote(path)),
                           number, number == ENOENT || number == EISDIR ? remedyIfAbsent : "");
    };
    // Without O_NONBLOCK, opening a FIFO that has no writer would wait for ever.
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!file || fcntl(file.get(), F_SETFL, 0) != 0)
        throw unreadable(errno);

    constexpr size_t kStep = 65536;
    for (std::string bytes; bytes.size() <= limitMiB << 20;) {
        const size_t have = bytes.size();
        bytes.resize(have + kStep);
        const ssize_t got = retryInterrupted([&] { return read(file.get(), &bytes[have], kStep); });
        if (got < 0)
            throw unreadable(errno);
        bytes.resize(have + size_t(got));
        if (got == 0)
            return bytes;
    }
    throw Error(ErrorCode::BadInput, fmt::format("the {} {} is too large", what, quote(path)),
                fmt::format("the limit is {} MiB", limitMiB));
}

std::string readTextFile(const std::string& path, std::string_view what, size_t limitMiB,
                         const std::string& remedyIfAbsent) {
    const std::string text = readWholeFile(path, what, limitMiB, remedyIfAbsent);
    // C interfaces would take a zero byte for the end of the text.
    if (text.find('\0') != std::string::npos)
        throw Error(ErrorCode::BadInput, fmt::format("the {} {} is not text in UTF-8", what, quote(path)),
                    "give its source and not a compiled form, and save it as UTF-8");
    return text.starts_with("\uFEFF") ? text.substr(3) : text;
}

}  // namespace framelane
