#include "os/watchdog.h"

#include <gtest/gtest.h>

#include <future>
#include <thread>

namespace pybpfprof {
namespace {

// Bans belong to a thread.
void on_a_new_thread(const std::function<void()>& test) { std::thread(test).join(); }

TEST(Watchdog, ACallThatHangsFailsAndItsJobGoesOn) {
  on_a_new_thread([] {
    std::promise<int> answer;
    const auto hang = [late = answer.get_future().share()] { return late.get(); };
    int attempts = 0;
    std::vector<int> results;
    run_watched([&] {
      ++attempts;
      results.push_back(unless_hung({Subject::process, 1}, hang));
      results.push_back(unless_hung({Subject::process, 2}, [] { return 2; }));
    });
    EXPECT_EQ(attempts, 2);
    EXPECT_TRUE(has_hung_calls());
    EXPECT_EQ(unless_hung({Subject::process, 1}, [] { return 1; }), 0);

    answer.set_value(1);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    EXPECT_EQ(results, (std::vector{0, 2}));
  });
}

TEST(Watchdog, ACallThatComputesIsNotHung) {
  on_a_new_thread([] {
    const auto compute = [] {
      const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(700);
      while (std::chrono::steady_clock::now() < end) continue;
      return true;
    };
    EXPECT_TRUE(unless_hung({Subject::snapshot, 0}, compute));
    EXPECT_FALSE(has_hung_calls());
  });
}

TEST(Watchdog, PassesAnExceptionOn) {
  EXPECT_THROW(run_watched([] { throw std::runtime_error("from the job"); }), std::runtime_error);
}

}  // namespace
}  // namespace pybpfprof
