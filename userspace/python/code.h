#pragma once

#include <optional>
#include <string>

#include "base/memory_reader.h"
#include "python/layout.h"

namespace pybpfprof {

// What a profile needs of a code object. Positions are as in a frame_record.
struct Code {
  std::string name;  // Qualified from 3.11.
  std::string file;
  std::optional<std::string> line_table;  // Empty if it could not be read.
  LineFormat line_format{};
  int first_line = 0;
  int first_traceable = 0;  // These two are 0 before 3.11.
  int size = 0;
  bool is_coroutine = false;

  // 0 if there is no table.
  int line_at(int position) const;

  bool holds(int position) const;

  // CPython hides a function's frame until it is set up, and its own shims for good.
  bool is_started_at(int position) const { return size == 0 || position >= first_traceable; }

  bool operator==(const Code&) const = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Code& code) {
    return H::combine(std::move(hash), code.name, code.file, code.line_table, code.first_line);
  }
};

// Empty if the object, its name or its file name cannot be read. The caller has checked its type.
std::optional<Code> read_code(const MemoryReader& memory, const Layout& layout, uint64_t address);

}  // namespace pybpfprof
