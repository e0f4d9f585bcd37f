// SPDX-License-Identifier: MIT
#include "interpreter.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <future>
#include <thread>

namespace framelane::python {
namespace {

/// Once the interpreter is exiting, it ends any other thread that takes the GIL by unwinding its stack. That
/// would abort the process in a C++ destructor, so the thread sleeps until the exit instead.
template <class Call>
auto outlastingExit(Call call) noexcept {
    try {
        return call();
    } catch (...) {
        for (;;)
            pause();
    }
}

class AdoptedThread {
public:
    AdoptedThread() {
        // The library's threads block signals, and a subprocess would inherit that.
        sigset_t none;
        sigemptyset(&none);
        pthread_sigmask(SIG_SETMASK, &none, nullptr);
        outlastingExit(PyGILState_Ensure);
        state_ = PyEval_SaveThread();
    }
    AdoptedThread(const AdoptedThread&) = delete;
    AdoptedThread& operator=(const AdoptedThread&) = delete;
    ~AdoptedThread() {
        if (Py_IsInitialized())
            outlastingExit([this] {
                PyEval_RestoreThread(state_);
                PyGILState_Release(PyGILState_UNLOCKED);
            });
    }

private:
    PyThreadState* state_ = nullptr;
};

}  // namespace

GilReleased::GilReleased() noexcept {
    if (Py_IsInitialized() && PyGILState_Check())
        saved_ = PyEval_SaveThread();
}

GilReleased::~GilReleased() {
    if (saved_)
        outlastingExit([this] { PyEval_RestoreThread(saved_); });
}

GilHeld::GilHeld() noexcept : state_(outlastingExit(PyGILState_Ensure)) {}

GilHeld::~GilHeld() {
    PyGILState_Release(state_);
}

void adoptThread() {
    static thread_local const AdoptedThread kAdopted;
}

py::object callFromLibrary(const py::object& function, const py::tuple& arguments) {
    PyObject* result = outlastingExit([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
    if (!result)
        throw py::error_already_set();
    return py::reinterpret_steal<py::object>(result);
}

std::shared_ptr<py::object> shareObject(py::object object) {
    return {new py::object(std::move(object)), [](py::object* shared) {
                if (!Py_IsInitialized())
                    return;
                const GilHeld held;
                delete shared;
            }};
}

void checkSignals() {
    if (PyErr_CheckSignals() != 0)
        throw py::error_already_set();
}

void interruptibly(const std::function<void(const std::stop_token&)>& wait) {
    const GilReleased released;
    std::packaged_task<void(const std::stop_token&)> task(std::cref(wait));
    std::future<void> result = task.get_future();
    // If a handler raises, the destructor stops the thread and joins it.
    const std::jthread thread([&](const std::stop_token& stop) { task(stop); });
    while (result.wait_for(kSignalInterval) != std::future_status::ready) {
        const GilHeld held;
        checkSignals();
    }
    result.get();
}

py::str toText(std::string_view text) {
    return py::reinterpret_steal<py::str>(
        PyUnicode_DecodeUTF8(text.data(), Py_ssize_t(text.size()), "replace"));
}

void setError(const char* type, const std::string& cause, const std::string& remedy) {
    const py::object kind = py::module_::import("framelane._errors").attr(type);
    PyErr_SetObject(kind.ptr(), kind(toText(cause), toText(remedy)).ptr());
}

void setError(const Error& error) {
    setError(error.code() == ErrorCode::BadInput        ? "BadInputError"
             : error.code() == ErrorCode::CopyForbidden ? "CopyForbiddenError"
                                                        : "Error",
             error.cause(), error.remedy());
}

int forkCount() {
    static std::atomic<int> forks = pthread_atfork(nullptr, nullptr, [] { ++forks; });
    return forks.load(std::memory_order_relaxed);
}

void checkProcess(int madeAt) {
    if (madeAt != forkCount())
        throw Error(ErrorCode::BadInput, "this object belongs to the process that this one was forked from",
                    "subscribe or open it in this process, or pass a copy of the pixels: np.array(frame)");
}

}  // namespace framelane::python
