#include "python/offset_table.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace pybpfprof {
namespace {

struct StoredTable {
  PythonVersion release;
  std::initializer_list<OffsetTable::Row> rows;
};

const StoredTable kStoredTables[] = {
#include "offset_tables.inc"
};

#ifdef __aarch64__
constexpr auto kColumn = &OffsetTable::Row::aarch64;
#else
constexpr auto kColumn = &OffsetTable::Row::x86_64;
#endif

}  // namespace

OffsetTable::OffsetTable(PythonVersion release, std::initializer_list<Row> rows) : release_(release) {
  for (const Row& row : rows) values_[row.name] = row.*kColumn;
}

std::vector<OffsetTable> OffsetTable::of_series(const PythonVersion& version) {
  std::vector<OffsetTable> tables;
  for (const StoredTable& stored : kStoredTables) {
    if (stored.release.series() == version.series()) tables.emplace_back(stored.release, stored.rows);
  }
  return tables;
}

uint32_t OffsetTable::operator[](std::string_view name) const {
  const auto entry = values_.find(name);
  return entry == values_.end() ? 0 : entry->second;
}

uint32_t OffsetTable::first_of(std::initializer_list<std::string_view> names) const {
  const auto* found = std::ranges::find_if(names, [&](std::string_view name) { return has(name); });
  return found == names.end() ? 0 : (*this)[*found];
}

void OffsetTable::correct(std::string_view name, uint32_t value) {
  if (const auto entry = values_.find(name); entry != values_.end()) entry->second = value;
}

std::string supported_pythons() {
  std::set<std::tuple<int, int, std::string>> series;
  for (const auto& [release, rows] : kStoredTables)
    series.emplace(release.major, release.minor, release.series().text());
  std::string text;
  for (const auto& [major, minor, name] : series) text += (text.empty() ? "" : ", ") + name;
  return text;
}

}  // namespace pybpfprof
