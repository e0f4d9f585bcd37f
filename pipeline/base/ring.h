// SPDX-License-Identifier: MIT
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace framelane {

/// A first-in, first-out queue that allocates only when it is made. It does no locking.
template <class T>
class Ring {
public:
    explicit Ring(size_t capacity) : items_(capacity) {}

    size_t size() const noexcept { return size_; }
    bool empty() const noexcept { return size_ == 0; }
    bool full() const noexcept { return size_ == items_.size(); }

    /// The ring must not be full.
    void push(T item) { items_[(first_ + size_++) % items_.size()] = std::move(item); }
    /// The ring must not be empty.
    T& front() { return items_[first_]; }
    /// `index` counts from the front.
    const T& at(size_t index) const { return items_[(first_ + index) % items_.size()]; }
    /// The ring must not be empty.
    T pop() {
        T item = std::exchange(front(), T{});
        first_ = (first_ + 1) % items_.size();
        --size_;
        return item;
    }

private:
    std::vector<T> items_;
    size_t first_ = 0;
    size_t size_ = 0;
};

}  // namespace framelane
