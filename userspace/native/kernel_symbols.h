#pragma once

#include <cstdint>
#include <istream>
#include <string>
#include <string_view>
#include <vector>

namespace pybpfprof {

// The kernel's functions by address.
class KernelSymbols {
 public:
  // Reads the format of /proc/kallsyms.
  explicit KernelSymbols(std::istream& list);

  // Empty if the address is in no function.
  std::string_view name_at(uint64_t address) const;

  // The kernel shows all addresses as 0 to a reader without CAP_SYSLOG, and to all under kernel.kptr_restrict=2.
  bool is_hidden() const { return entries_.empty(); }

 private:
  struct Entry {
    uint64_t address;
    uint32_t name_offset;
    uint32_t name_size;  // 0 for what is not a function, and only ends the one before it.
  };

  std::vector<Entry> entries_;
  std::string names_;
};

}  // namespace pybpfprof
