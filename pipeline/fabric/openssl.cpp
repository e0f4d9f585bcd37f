// SPDX-License-Identifier: MIT
#include "fabric/openssl.h"

#include "fabric/shared_library.h"

namespace framelane::fabric {
namespace {

OpenSsl loadOpenSsl() {
    const SharedLibrary libssl("libssl.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION), "libssl3");
    OpenSsl loaded;
#define FRAMELANE_RESOLVE(name) libssl.resolve(#name, loaded.name);
    FRAMELANE_OPENSSL_FUNCTIONS(FRAMELANE_RESOLVE)
#undef FRAMELANE_RESOLVE
    // A pipeline's threads may still be running when the program's exit handlers are called.
    if (loaded.OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr) != 1)
        throw Error(ErrorCode::Failed, "OpenSSL cannot start", "check its configuration, openssl.cnf");
    return loaded;
}

}  // namespace

const OpenSsl& openSsl() {
    static const OpenSsl loaded = loadOpenSsl();
    return loaded;
}

Error openSslError(std::string_view what) {
    const char* reason = openSsl().ERR_reason_error_string(openSsl().ERR_peek_error());
    openSsl().ERR_clear_error();
    return {ErrorCode::Failed, reason ? fmt::format("{}: {}", what, reason) : std::string(what)};
}

void checkOpenSsl(bool succeeded, std::string_view what) {
    if (!succeeded)
        throw openSslError(what);
}

}  // namespace framelane::fabric
