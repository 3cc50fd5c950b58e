#include "base/time.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace pybpfprof {
using namespace std::chrono_literals;

TEST(Time, ParsesEachUnit) {
  EXPECT_EQ(parse_duration("30"), 30s);
  EXPECT_EQ(parse_duration("30s"), 30s);
  EXPECT_EQ(parse_duration("1.5m"), 90s);
  EXPECT_EQ(parse_duration("500 ms"), 500ms);
  EXPECT_EQ(parse_duration("7d"), 168h);
}

TEST(Time, RefusesWhatIsNoDuration) {
  for (const char* text : {"", "s", "0", "-1", "1,5s", "3x", "nan", "inf", "1e30"}) {
    EXPECT_THROW(parse_duration(text), Error) << text;
  }
}

TEST(Time, FormatsThreeDigits) {
  EXPECT_EQ(format_duration(3200ms), "3.20 s");
  EXPECT_EQ(format_duration(12500us), "12.5 ms");
  EXPECT_EQ(format_duration(840us), "840 us");
  EXPECT_EQ(format_duration(999'900us), "1.00 s");
}

}  // namespace pybpfprof
