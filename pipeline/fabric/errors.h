// SPDX-License-Identifier: MIT
// The failures of a connection that need handling of their own.
#pragma once

#include <framelane/error.h>

namespace framelane::fabric {

/// The two ends do not fit together, and trying again will not change that.
class Refusal : public Error {
public:
    using Error::Error;
};

/// The other end has closed the connection, or its process has ended.
class HangUp : public Error {
public:
    HangUp() : Error(ErrorCode::Failed, "it hung up") {}
};

/// A frame or a message has failed authentication.
class Tampering : public Error {
public:
    explicit Tampering(const std::string& what)
        : Error(ErrorCode::Failed, what + " failed authentication: it was changed on its way",
                "check the network between the hosts") {}
};

/// An RDMA device would not register memory that is of the right kind.
class RegistrationFailure : public Error {
public:
    explicit RegistrationFailure(const Error& error) : Error(error) {}
};

}  // namespace framelane::fabric
