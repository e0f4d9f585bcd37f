// SPDX-License-Identifier: MIT
// What the shared library exports.
#pragma once

/// Marks what the shared library exports. Everything else is hidden.
#define FRAMELANE_API __attribute__((visibility("default")))
/// Marks a private part of an exported class.
#define FRAMELANE_HIDDEN __attribute__((visibility("hidden")))

namespace framelane {

/// Gives the library access to the private parts of the public classes.
struct Internals;

}  // namespace framelane
