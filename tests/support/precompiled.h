// SPDX-License-Identifier: MIT
// The system headers that scripts/lib/compiler precompiles for the tests. No source file includes this one.
#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <fstream>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <span>
#include <sstream>
#include <thread>
#include <variant>
#include <vector>
