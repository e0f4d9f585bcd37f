// SPDX-License-Identifier: MIT
// The properties that `serve` and `pull` have in common.
#pragma once

#include <framelane/address.h>
#include <framelane/plugin.h>
#include <framelane/stages.h>
#include "config.h"
#include "fabric/protocol.h"

#if FRAMELANE_HAVE_FABRIC
#include "fabric/link_options.h"
#endif

namespace framelane::stages {

inline PropertySpec keyFileProperty() {
    return {"key-file", value::text("FILE"), "",
            "A secret of 16 bytes or more that both hosts have; needed beyond loopback", FileUse::Reads};
}

inline PropertySpec providerProperty() {
    return {"provider",
            value::choice<stage::Provider>({{"auto", stage::Provider::Auto},
                                            {"verbs", stage::Provider::Verbs},
                                            {"tcp", stage::Provider::Tcp}}),
            "auto", "For unencrypted pixels; auto is verbs if both hosts have RDMA, and else tcp"};
}

inline PropertySpec encryptProperty() {
    return {"encrypt", value::flag(), "",
            "Whether pixels are encrypted; by default they are, except on loopback"};
}

#if FRAMELANE_HAVE_FABRIC

inline HostPort hostPortOf(const Properties& properties, std::string_view key) {
    const auto place = HostPort::parse(properties.required(key, "127.0.0.1:7400"));
    if (!place)
        throw properties.wrong(key, "HOST:PORT",
                               "for example 10.0.0.1:7400, camera.local:7400 or [::1]:7400");
    return *place;
}

inline fabric::LinkOptions linkOptionsOf(const Properties& properties) {
    using namespace fabric;
    const auto provider = properties.get<stage::Provider>("provider");
    const LinkOptions options{.keyFile = properties.find<std::string>("key-file"),
                              .providers = provider == stage::Provider::Auto    ? kOneSided
                                           : provider == stage::Provider::Verbs ? kVerbs
                                                                                : kTcp,
                              .encrypt = properties.find<bool>("encrypt"),
                              .timeout = properties.get<std::chrono::milliseconds>("timeout")};
    if (options.encrypt == true && options.providers == kVerbs)
        throw Error(ErrorCode::BadInput, "provider=verbs reads pixels in place, so it cannot encrypt them",
                    "leave `provider` out; or, on a network that you trust, set encrypt=false on both ends");
    return options;
}

#endif

}  // namespace framelane::stages
