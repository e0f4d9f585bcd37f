// SPDX-License-Identifier: MIT
// Fuzzes what the viewer parses itself: a camera's JPEG headers, and the address to listen on.
#include <framelane/address.h>

#include "modules/view/mjpeg.h"
#include "tests/fuzz/target.h"

namespace framelane::fuzz {
namespace {

std::span<const uint8_t> jpegBytes(std::string_view text) {
    return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

void fuzzView(std::string_view input) {
    if (const auto address = HostPort::parse(input))
        require(address->host.find_first_of("/?# ") == std::string::npos, "a host can stand in a URL");

    const std::array<uint8_t, 5> tables = {0xFF, 0xC4, 0, 3, 42};
    view::Picture picture;
    if (!accepts([&] { view::copyJpeg(jpegBytes(input), tables, picture); }))
        return;
    const bool hadTables = !view::huffmanTablesOf(jpegBytes(input)).empty();
    require(hadTables ? picture.bytes() == input : picture.size == input.size() + tables.size(),
            "only missing tables are added");
    require(!view::huffmanTablesOf(jpegBytes(picture.bytes())).empty(), "the copy has tables");
}

Texts viewSeeds() {
    using namespace std::string_literals;
    return {"\xFF\xD8\xFF\xDB\x00\x03\x01\xFF\xFF\xDA\x00\x02\x55\xFF\xD9"s,
            "\xFF\xD8\xFF\xC4\x00\x03\x01\xFF\xDA\x00\x02\x55\xFF\xD9"s, "127.0.0.1:7480", "[::1]:0"};
}

const bool kViewTarget = add({.name = "view", .run = fuzzView, .briefRuns = 20000, .seeds = viewSeeds});

}  // namespace
}  // namespace framelane::fuzz
