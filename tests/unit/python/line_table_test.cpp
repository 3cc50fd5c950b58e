#include "python/line_table.h"

#include <gtest/gtest.h>

#include "python/layout.h"
#include "tests/pythons.h"

namespace pybpfprof {
namespace {

class LineTableOfEachVersion : public testing::TestWithParam<TestPython> {};

std::string from_hex(std::string_view digits) {
  std::string bytes;
  for (size_t i = 0; i < digits.size(); i += 2) {
    bytes.push_back(static_cast<char>(std::stoi(std::string(digits.substr(i, 2)), nullptr, 16)));
  }
  return bytes;
}

TEST_P(LineTableOfEachVersion, AgreesWithTheInterpreterOnTheStandardLibrary) {
  const std::string& name = GetParam().version;
  const PythonVersion version{std::stoi(name), std::stoi(name.substr(2)), 0, name.ends_with('t')};
  const LineFormat format = layout_of(version, OffsetTable::of_series(version).at(0))->line_format;

  std::istringstream codes(output_of(GetParam().path + " '" TESTS_DIR "/targets/line_tables.py'"));
  int checked = 0;
  for (std::string code; std::getline(codes, code);) {
    std::istringstream fields(code);
    int first_line = 0;
    std::string digits;
    fields >> first_line >> digits;
    const std::string table = from_hex(digits.substr(1));
    for (int position = 0, line = 0; fields >> position >> line; ++checked) {
      ASSERT_EQ(line_at(format, table, first_line, position), line) << "at " << position << " of " << code;
    }
  }
  EXPECT_GT(checked, 5000);
}

INSTANTIATE_TEST_SUITE_P(Pythons, LineTableOfEachVersion, testing::ValuesIn(test_pythons()));

}  // namespace
}  // namespace pybpfprof
