// The input is a file of folded stacks.

#include "base/error.h"
#include "every_format.h"
#include "formats/folded.h"

using namespace pybpfprof;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string_view bytes(reinterpret_cast<const char*>(data), size);
  Profile profile;
  try {
    profile = read_folded(
        [&] { return std::exchange(bytes, bytes.substr(std::min<size_t>(bytes.size(), 61))).substr(0, 61); });
  } catch (const Error&) {
    return 0;
  }
  check_every_format(profile);
  return 0;
}
