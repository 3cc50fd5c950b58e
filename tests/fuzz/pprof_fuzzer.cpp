// The input is pprof data, not gzipped.

#include "base/error.h"
#include "every_format.h"
#include "formats/pprof.h"

using namespace pybpfprof;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string_view bytes(reinterpret_cast<const char*>(data), size);
  Profile profile;
  try {
    profile = decode_pprof(bytes);
  } catch (const Error&) {
    return 0;
  }
  check_every_format(profile);
  return 0;
}
