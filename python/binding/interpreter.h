// SPDX-License-Identifier: MIT
// Living beside the interpreter: its lock (the GIL), its signals, its exit and its forks.
//
// No thread calls anything that may block in the library while it holds the GIL, and that includes releasing
// a frame. So the library's threads can take the GIL whatever locks they hold.
#pragma once

#include <pybind11/pybind11.h>

#include <framelane/error.h>

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>

namespace framelane::python {

namespace py = pybind11;

/// The longest that a wait goes on without running Python's signal handlers.
inline constexpr std::chrono::milliseconds kSignalInterval{100};

/// Releases the GIL for its scope, if this thread has it.
class GilReleased {
public:
    GilReleased() noexcept;
    GilReleased(const GilReleased&) = delete;
    GilReleased& operator=(const GilReleased&) = delete;
    ~GilReleased();

private:
    PyThreadState* saved_ = nullptr;
};

/// Holds the GIL for its scope, on any thread. Check Py_IsInitialized() first wherever the interpreter may be
/// exiting, as this then never returns.
class GilHeld {
public:
    GilHeld() noexcept;
    GilHeld(const GilHeld&) = delete;
    GilHeld& operator=(const GilHeld&) = delete;
    ~GilHeld();

private:
    PyGILState_STATE state_{};
};

/// Makes a thread of the library a Python thread until it ends, so that threading.local() lasts between
/// calls.
void adoptThread();

/// Calls `function` from a thread of the library, which holds the GIL. Throws py::error_already_set.
py::object callFromLibrary(const py::object& function, const py::tuple& arguments);

/// A reference that any thread may copy and drop, without the GIL.
std::shared_ptr<py::object> shareObject(py::object object);

/// Runs Python's signal handlers, and throws what they raise.
void checkSignals();

/// Runs `wait` on a thread of its own. If a signal handler raises meanwhile, this stops it and throws.
void interruptibly(const std::function<void(const std::stop_token&)>& wait);

/// Decodes a message of the library, which may quote a name that is not UTF-8.
py::str toText(std::string_view text);

/// Raises one of the classes in framelane._errors.
void setError(const char* type, const std::string& cause, const std::string& remedy);
void setError(const Error& error);

/// Counts the forks that led to this process.
int forkCount();

/// Throws if an object that was made at this forkCount() belongs to a parent process.
void checkProcess(int madeAt);

/// Makes an object whose destructor runs without the GIL. A forked child never destroys it, because the
/// object's threads do not exist there, and its sockets are still the parent's.
template <class T, class... Arguments>
std::shared_ptr<T> makeShared(Arguments&&... arguments) {
    return {new T(std::forward<Arguments>(arguments)...), [madeAt = forkCount()](T* object) {
                if (madeAt != forkCount())
                    return;
                const GilReleased released;
                delete object;
            }};
}

/// What a Python object has of a library object that can be closed. Use it with the GIL. Each call takes a
/// reference of its own, so another thread may close it meanwhile.
template <class T>
class Handle {
public:
    explicit Handle(std::shared_ptr<T> object) : object_(std::move(object)) {}

    std::shared_ptr<T> get() const {
        checkProcess(madeAt_);
        if (!object_)
            throw Error(ErrorCode::BadInput, "it has been closed", "make a new one");
        return object_;
    }

    bool closed() const { return !object_; }

    /// Calls `function(T&)` without the GIL.
    template <class Function>
    auto use(Function function) const {
        const std::shared_ptr<T> object = get();
        const GilReleased released;
        return function(*object);
    }

    /// Closes the handle. The result is null if it was closed, or belongs to a parent process.
    std::shared_ptr<T> take() { return madeAt_ == forkCount() ? std::exchange(object_, nullptr) : nullptr; }

private:
    std::shared_ptr<T> object_;
    int madeAt_ = forkCount();
};

}  // namespace framelane::python
