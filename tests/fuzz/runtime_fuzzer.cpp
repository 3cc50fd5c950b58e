// The input is an ELF file that may claim to hold CPython.

#include <sys/mman.h>

#include "python/runtime_file.h"

using namespace pybpfprof;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  UniqueFd fd(memfd_create("fuzzed", MFD_CLOEXEC));
  if (write(fd.get(), data, size) < 0) return 0;
  const auto file = ElfFile::open(std::move(fd));
  if (!file) return 0;
  const RuntimeFile found = RuntimeFile::inspect(*file);
  if (found.layout) found.locate(0x10000, {});
  return 0;
}
