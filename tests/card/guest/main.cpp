// SPDX-License-Identifier: MIT
// Reports in TAP, so that these cases are counted with the rest of their boot's.
#include <fmt/core.h>
#include <gtest/gtest.h>

namespace {

class TapPrinter : public testing::EmptyTestEventListener {
    void OnTestPartResult(const testing::TestPartResult& part) override {
        if (part.failed())
            fmt::print(stderr, "{}:{}: {}\n", part.file_name() ? part.file_name() : "", part.line_number(),
                       part.message());
    }

    void OnTestEnd(const testing::TestInfo& test) override {
        fmt::print("{} - {}.{} ({} ms)\n", test.result()->Passed() ? "ok" : "not ok", test.test_suite_name(),
                   test.name(), test.result()->elapsed_time());
        std::fflush(stdout);
    }
};

}  // namespace

int main(int argc, char** argv) {
    testing::InitGoogleTest(&argc, argv);
    testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new TapPrinter);
    return RUN_ALL_TESTS() || testing::UnitTest::GetInstance()->test_to_run_count() == 0;
}
