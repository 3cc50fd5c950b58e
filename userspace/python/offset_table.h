#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "python/version.h"

namespace pybpfprof {

// One file of offsets/, for this architecture. tools/offset-fields.txt explains the names.
class OffsetTable {
 public:
  struct Row {
    std::string_view name;
    uint32_t x86_64;
    uint32_t aarch64;
  };

  OffsetTable(PythonVersion release, std::initializer_list<Row> rows);

  // The tables of a series, oldest first: one for each patch release that moved something.
  static std::vector<OffsetTable> of_series(const PythonVersion& version);

  const PythonVersion& release() const { return release_; }
  bool has(std::string_view name) const { return values_.contains(name); }

  // 0 if this version has no such member.
  uint32_t operator[](std::string_view name) const;

  // For a member that was renamed or moved between versions.
  uint32_t first_of(std::initializer_list<std::string_view> names) const;

  // These change only a member that the table has.
  void correct(std::string_view name, uint32_t value);
  void forget(std::string_view name) { values_.erase(name); }

 private:
  PythonVersion release_;
  absl::flat_hash_map<std::string_view, uint32_t> values_;
};

// "2.7, 3.6, ..., 3.13, 3.13t, ...".
std::string supported_pythons();

}  // namespace pybpfprof
