// SPDX-License-Identifier: MIT
#include "share/protocol.h"

namespace framelane::share {

std::optional<Policy> policyOf(Role role) {
    if (role == Role::Automatic)
        return std::nullopt;
    return role == Role::Latest ? Policy::Latest : Policy::Queue;
}

Notice toNotice(Kind kind, const Error& reason, int hold) {
    return {.kind = kind,
            .hold = uint32_t(hold),
            .cause = decltype(Notice::cause)::of(reason.cause()),
            .remedy = decltype(Notice::remedy)::of(reason.remedy())};
}

}  // namespace framelane::share
