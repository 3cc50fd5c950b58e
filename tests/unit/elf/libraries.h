#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include <fstream>
#include <sstream>
#include <string>

#include "elf/elf_file.h"

namespace pybpfprof {

// The path of a library built from tests/targets/native.
inline std::string library_path(const std::string& name) { return NATIVE_TARGETS_DIR "/" + name + ".so"; }

inline std::string library_bytes(const std::string& name) {
  std::ostringstream bytes;
  bytes << std::ifstream(library_path(name)).rdbuf();
  return bytes.str();
}

inline std::optional<ElfFile> elf_of_bytes(const std::string& bytes) {
  UniqueFd fd(memfd_create("elf", MFD_CLOEXEC));
  if (write(fd.get(), bytes.data(), bytes.size()) != static_cast<ssize_t>(bytes.size())) return std::nullopt;
  return ElfFile::open(std::move(fd));
}

inline std::string without_section_headers(std::string bytes) {
  auto* header = reinterpret_cast<Elf64_Ehdr*>(bytes.data());
  header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
  return bytes;
}

}  // namespace pybpfprof
