// SPDX-License-Identifier: MIT
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace framelane {

/// Threads that share the work on one frame. Any thread may use them. A caller that finds them busy does its
/// work alone.
class Workers {
public:
    /// `threads` includes the calling thread. 0 means one for each core, up to 8.
    explicit Workers(int threads);
    ~Workers();

    int threads() const noexcept { return threads_; }

    /// Calls `task(index)` for each index below `count`, and returns when all are done. `task` must not
    /// throw.
    template <class Task>
    void run(int count, const Task& task) {
        runErased(
            {count, &task, [](const void* self, int index) { (*static_cast<const Task*>(self))(index); }});
    }

private:
    struct Job {
        int count = 0;
        const void* task = nullptr;
        void (*call)(const void*, int) = nullptr;
    };

    void runErased(const Job& job);
    void help();
    void workOn(std::unique_lock<std::mutex>& lock);

    int threads_;
    std::mutex mutex_;
    std::condition_variable posted_;
    std::condition_variable finished_;
    Job job_;
    int next_ = 0;
    int unfinished_ = 0;
    bool busy_ = false;
    bool closing_ = false;
    std::vector<std::jthread> helpers_;  ///< Started by the first job that can use them.
};

}  // namespace framelane
