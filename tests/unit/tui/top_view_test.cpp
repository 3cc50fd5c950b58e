#include "tui/top_view.h"

#include <gmock/gmock.h>

#include "../analysis/sketch.h"
#include "tui/rolling_window.h"

namespace pybpfprof {
namespace {

using testing::HasSubstr;
using testing::Not;

// One second at 100 Hz, so a period is one percent.
Profile two_containers(int64_t parse_periods = 60) {
  Sketch sketch;
  sketch.add("main parse", parse_periods, State::cpu, sketch.thread(10, 10, "MainThread", "web"));
  sketch.add("main parse", 30, State::gil_wait, sketch.thread(10, 11, "\x1b[2Jworker", "web"));
  sketch.add("main digest", 20, State::cpu_no_gil, sketch.thread(20, 20, "MainThread"));
  sketch.add("main idle", 50, State::sleep, sketch.thread(20, 20, "MainThread"));
  sketch.add("fetch", 900, State::task, sketch.thread(20, 20, "MainThread"));
  return std::move(sketch.profile);
}

class Top : public testing::Test {
 protected:
  Top() { view.update(two_containers()); }

  // The screen after these keys, with runs of blanks as one and ">" before the cursor's row.
  std::string after(std::initializer_list<int> keys, size_t height = 12) {
    for (const int key : keys) EXPECT_TRUE(view.press(key));
    std::string text;
    for (const ScreenLine& line : view.screen(height)) {
      text += (line.style == ScreenLine::Style::cursor ? ">" : "") + line.text + line.detail + '\n';
    }
    text.erase(std::unique(text.begin(), text.end(), [](char a, char b) { return a == ' ' && b == ' '; }), text.end());
    return text;
  }

  TopView view{TopPage::functions};
};

TEST_F(Top, ShowsSharesOfElapsedTimeByState) {
  const std::string screen = after({});
  EXPECT_THAT(screen, HasSubstr("CPU 80% GIL 60% Wait 50% GILwait 30%"));
  EXPECT_THAT(
      screen,
      HasSubstr("*Self Total CPU GIL Wait GILwait Function\n> 90.0% 90.0% 60.0% 60.0% 0.0% 30.0% parse parse.py:1\n"));
  EXPECT_THAT(screen, Not(HasSubstr("fetch")));
  EXPECT_THAT(after({'s'}), HasSubstr("> 0.0% 160.0% 80.0% 60.0% 50.0% 30.0% main"));
}

TEST_F(Top, DrillsFromAContainerToAProcessAndBack) {
  EXPECT_THAT(after({'4'}),
              HasSubstr("> 60.0% 60.0% 0.0% 30.0% web mostly parse\n 20.0% 0.0% 50.0% 0.0% no container mostly idle"));
  EXPECT_THAT(after({kKeyDown, kKeyEnter}), HasSubstr("> 20.0% 0.0% 50.0% 0.0% 20 python"));
  EXPECT_THAT(after({kKeyEnter}),
              AllOf(HasSubstr("in no container > 20 python"), HasSubstr("digest"), Not(HasSubstr("parse"))));
  EXPECT_THAT(after({kKeyEscape, kKeyEscape}), HasSubstr("> 20.0% 0.0% 50.0% 0.0% no container"));
}

TEST_F(Top, OpensAFunctionAsTheStacksThroughIt) {
  EXPECT_THAT(after({kKeyEnter, '3'}), AllOf(HasSubstr("11 \\x1b[2Jworker of 10 python"), Not(HasSubstr("20 python"))));
}

TEST_F(Top, FiltersAsOneTypesAndTakesQAsALetterThen) {
  EXPECT_THAT(after({'/', 'D', 'i', 'q'}), HasSubstr("Nothing in this window matches"));
  EXPECT_THAT(after({kKeyBackspace, kKeyEnter}), AllOf(HasSubstr("digest"), Not(HasSubstr("parse"))));
  EXPECT_FALSE(view.press('q'));
}

TEST_F(Top, KeepsItsFiguresWhilePausedAndItsCursorOnARow) {
  after({kKeyDown, 'p'});
  view.update(two_containers(5));
  EXPECT_THAT(after({}), HasSubstr("CPU 80% GIL 60% Wait 50% GILwait 30% Tasks 900% PAUSED"));
  EXPECT_THAT(after({'p'}), HasSubstr("Function\n> 50.0% 50.0% 0.0% 0.0% 50.0% 0.0% idle"));
}

TEST_F(Top, FitsAnyHeight) {
  for (size_t height = 0; height < 9; ++height) EXPECT_EQ(view.screen(height).size(), height);
  EXPECT_THAT(after({kKeyEnd}, 6), HasSubstr("> 0.0% 160.0%"));
}

TEST(RollingWindows, ForgetWhatIsOlderThanTheirLength) {
  RollingWindow window(std::chrono::seconds(3));
  for (int second = 1; second <= 10; ++second) {
    Sketch sketch;
    sketch.add("main", second);
    window.add(std::move(sketch.profile));
  }
  EXPECT_EQ(window.merged().total_periods(), 8 + 9 + 10);
  EXPECT_EQ(window.merged().info.duration, std::chrono::seconds(3));
}

}  // namespace
}  // namespace pybpfprof
