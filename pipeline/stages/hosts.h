// SPDX-License-Identifier: MIT
// The properties that `serve` and `pull` have in common.
#pragma once

#include "config.h"
#include "graph/stage.h"

#if FRAMELANE_HAVE_FABRIC
#include "fabric/address.h"
#include "fabric/link_options.h"
#endif

namespace framelane::stages {

inline constexpr graph::PropertySpec kKeyFileProperty{
    "key-file", "FILE", "", "A secret of 16 bytes or more that both hosts have; needed beyond loopback",
    graph::FileUse::Reads};
inline constexpr graph::PropertySpec kProviderProperty{
    "provider", "auto|verbs|tcp", "auto",
    "For unencrypted pixels; auto is verbs if both hosts have RDMA, and else tcp"};
inline constexpr graph::PropertySpec kEncryptProperty{
    "encrypt", "true|false", "", "Whether pixels are encrypted; by default they are, except on loopback"};

#if FRAMELANE_HAVE_FABRIC

inline fabric::HostPort hostPortOf(const graph::Properties& properties, std::string_view key) {
    const auto place = fabric::HostPort::parse(properties.required(key, "127.0.0.1:7400"));
    if (!place)
        throw properties.wrong(key, "HOST:PORT",
                               "for example 10.0.0.1:7400, camera.local:7400 or [::1]:7400");
    return *place;
}

inline fabric::LinkOptions linkOptionsOf(const graph::Properties& properties) {
    using namespace fabric;
    const LinkOptions options{
        .keyFile = properties.text("key-file"),
        .providers =
            properties.choice<uint32_t>("provider", {{"auto", kOneSided}, {"verbs", kVerbs}, {"tcp", kTcp}})
                .value_or(kOneSided),
        .encrypt = properties.flag("encrypt"),
        .timeout = properties.duration("timeout").value_or(LinkOptions{}.timeout)};
    if (options.encrypt == true && options.providers == kVerbs)
        throw Error(ErrorCode::BadInput, "provider=verbs reads pixels in place, so it cannot encrypt them",
                    "leave `provider` out; or, on a network that you trust, set encrypt=false on both ends");
    return options;
}

#endif

}  // namespace framelane::stages
