// SPDX-License-Identifier: MIT
#include "fabric/gcrypt.h"

#include "fabric/shared_library.h"

namespace framelane::fabric {
namespace {

Gcrypt loadGcrypt() {
    const SharedLibrary libgcrypt("libgcrypt.so.20", "libgcrypt20");
    Gcrypt loaded;
#define FRAMELANE_RESOLVE(name) libgcrypt.resolve(#name, loaded.name);
    FRAMELANE_GCRYPT_FUNCTIONS(FRAMELANE_RESOLVE)
#undef FRAMELANE_RESOLVE
    // This call initialises the library, and leaves its settings to the program.
    loaded.gcry_check_version(nullptr);
    return loaded;
}

}  // namespace

const Gcrypt& gcrypt() {
    static const Gcrypt loaded = loadGcrypt();
    return loaded;
}

void checkGcrypt(gcry_error_t result) {
    if (result != 0)
        throw Error(ErrorCode::Failed, fmt::format("the cipher for pixels, AES-128-OCB, failed: {}",
                                                   gcrypt().gcry_strerror(result)));
}

}  // namespace framelane::fabric
