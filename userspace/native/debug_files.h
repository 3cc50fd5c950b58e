#pragma once

#include <optional>
#include <string>

#include "elf/elf_file.h"

namespace pybpfprof {

struct DebugFiles {
  std::optional<ElfFile> separate;    // What was stripped from the file.
  std::optional<ElfFile> supplement;  // What dwz moved out of its DWARF.
};

// Looks where gdb does, by build id and by debug link: inside the process's `root`, then in our
// /usr/lib/debug. Only what the file's owner may read is opened.
// A candidate counts only if its build id or checksum is right.
DebugFiles find_debug_files(const ElfFile& file, const std::string& path, const UniqueFd& root);

// The compressed symbol table that Fedora and RHEL leave in stripped files (.gnu_debugdata).
std::optional<ElfFile> unpack_mini_debug_info(const ElfFile& file);

// A file that exists only in memory.
std::optional<ElfFile> elf_file_of(std::string_view bytes);

}  // namespace pybpfprof
