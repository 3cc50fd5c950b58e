#pragma once

#include <memory>
#include <string>

#include "elf/elf_file.h"
#include "python/layout.h"

namespace pybpfprof {

// The exported variables that the walker starts from; 0 for one that the file does not define. An executable that
// uses one of libpython's has a copy of its own, and that is the live one.
struct RuntimeVariables {
  uint64_t runtime = 0;
  uint64_t code_type = 0;
  uint64_t current_thread = 0;  // Before 3.7.

  static RuntimeVariables of(const ElfFile& file);
  RuntimeVariables loaded_at(uint64_t bias) const;
  bool any() const { return runtime || code_type || current_thread; }
};

// What a file holds of CPython, judged by its contents alone. Addresses are link-time addresses.
struct RuntimeFile {
  // Takes a few reads of a file that has nothing to do with Python.
  static RuntimeFile inspect(const ElfFile& file);

  bool is_python() const { return layout || !refusal.empty(); }

  // For a process that has the file at `bias`. `copies` are those of its executable, as loaded.
  interpreter locate(uint64_t bias, const RuntimeVariables& copies) const;

  std::shared_ptr<const Layout> layout;  // Null unless it is a CPython that can be profiled.
  std::string refusal;                   // Why it is one that cannot.
  RuntimeVariables variables;

  // Variables that are not exported, as far as they were found.
  uint64_t interpreter_list = 0;  // Before 3.7, as are the next three.
  uint64_t collecting = 0;
  place gil{};
  uint32_t gil_size = 0;
  uint64_t code_counter = 0;  // On 3.12.
};

}  // namespace pybpfprof
