#pragma once

#include <absl/container/flat_hash_map.h>

#include <tuple>

#include "python/runtime_file.h"
#include "resolve/inspector.h"

namespace pybpfprof {

// Finds CPython among the files that a process has mapped. Each file is examined once.
class RuntimeFinder {
 public:
  Inspection inspect(const InspectionRequest& request);

 private:
  struct Examined {
    RuntimeFile contents;
    std::optional<uint64_t> first_address;  // The link-time address of the mapping's start.
    bool is_program = false;
  };
  // Device, inode, change time, and the mapping's offset.
  using FileKey = std::tuple<uint64_t, uint64_t, int64_t, int64_t, uint64_t>;

  // Null if the file cannot be opened. Lasts until the next call.
  const Examined* examine(int pid, const Mapping& mapping);

  // The runtime's variables that the program has copies of. Empty if the program is not among `mappings`.
  std::optional<RuntimeVariables> copies_among(int pid, const std::vector<Mapping>& mappings);
  RuntimeVariables copies_for(const InspectionRequest& request, const std::vector<Mapping>& mappings);

  absl::flat_hash_map<FileKey, Examined> files_;
};

}  // namespace pybpfprof
