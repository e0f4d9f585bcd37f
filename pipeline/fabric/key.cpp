// SPDX-License-Identifier: MIT
#include "fabric/key.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <framelane/stage_context.h>
#include "base/system.h"
#include "base/text.h"
#include "fabric/openssl.h"

namespace framelane::fabric {

Key Key::derive(std::string_view secret) {
    const OpenSsl& lib = openSsl();
    Key key;
    checkOpenSsl(lib.EVP_Digest(secret.data(), secret.size(), key.bytes.data(), nullptr, lib.EVP_sha256(),
                                nullptr) == 1,
                 "cannot hash the key");
    return key;
}

Key Key::load(const std::string& path, StageContext* context) {
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::array<char, kMaxFileBytes + 1> contents{};
    size_t size = 0;
    for (ssize_t got = 1; got > 0 && size < contents.size(); size += size_t(got)) {
        const auto more = [&] { return read(file.get(), contents.data() + size, contents.size() - size); };
        got = file ? retryInterrupted(more) : -1;
        if (const int number = errno; got < 0)
            throw systemError(ErrorCode::BadInput, "cannot read the key file " + quote(path), number,
                              kKeyFileRemedy);
    }

    const std::string_view secret = trim(std::string_view(contents.data(), size));
    if (secret.size() < kMinFileBytes || size > kMaxFileBytes)
        throw Error(ErrorCode::BadInput,
                    fmt::format("the key file {} must have from {} to {} bytes", quote(path), kMinFileBytes,
                                kMaxFileBytes),
                    kKeyFileRemedy);
    if (struct stat status{}; context && fstat(file.get(), &status) == 0 && (status.st_mode & S_IROTH) != 0)
        context->notify(EventKind::Warning,
                        fmt::format("every user of this host can read the key file {}, and so the frames; "
                                    "protect it with chmod o-r",
                                    quote(path)));
    const Key key = derive(secret);
    openSsl().OPENSSL_cleanse(contents.data(), contents.size());
    return key;
}

void fillRandom(std::span<uint8_t> bytes) {
    while (!bytes.empty()) {
        const ssize_t got = retryInterrupted([&] { return getrandom(bytes.data(), bytes.size(), 0); });
        if (const int number = errno; got < 0)
            throw systemError(ErrorCode::Failed, "cannot get random numbers", number);
        bytes = bytes.subspan(size_t(got));
    }
}

bool sameToken(const Token& left, const Token& right) {
    return openSsl().CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

}  // namespace framelane::fabric
