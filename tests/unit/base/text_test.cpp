#include "base/text.h"

#include <gtest/gtest.h>

namespace pybpfprof {

TEST(Text, KeepsValidUtf8) { EXPECT_EQ(valid_utf8("aé漢𝒳\n"), "aé漢𝒳\n"); }

TEST(Text, EscapesBytesThatAreNotUtf8) {
  EXPECT_EQ(valid_utf8("caf\xe9.py"), "caf\\xe9.py");
  EXPECT_EQ(valid_utf8("\xc0\xaf"), "\\xc0\\xaf");           // Overlong.
  EXPECT_EQ(valid_utf8("\xed\xa0\x80"), "\\xed\\xa0\\x80");  // A surrogate.
  EXPECT_EQ(valid_utf8("\xe6\xbc"), "\\xe6\\xbc");           // Cut short.
}

TEST(Text, PrintableDisarmsTerminalEscapes) { EXPECT_EQ(printable("\x1b[2Jé\n\u009b"), "\\x1b[2Jé\\x0a\\x9b"); }

TEST(Text, SurrogateEscapesShowTheRawByte) {
  std::string text;
  append_utf8(text, 0xDCE9);
  EXPECT_EQ(text, "\\xe9");
}

}  // namespace pybpfprof
