#include "formats/gzip.h"

#include <zlib.h>

#include <memory>

#include "base/error.h"

namespace pybpfprof {

std::string gzip(std::string_view bytes) {
  constexpr int kGzipWindow = 15 + 16;
  constexpr size_t kLarge = 2 << 20;  // From here on the time matters more than the last tenth of the size.
  const int level = bytes.size() < kLarge ? Z_DEFAULT_COMPRESSION : Z_BEST_SPEED;
  z_stream stream{};
  if (deflateInit2(&stream, level, Z_DEFLATED, kGzipWindow, 8, Z_DEFAULT_STRATEGY) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, deflateEnd);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  if (packed.size() > UINT32_MAX || deflate(&stream, Z_FINISH) != Z_STREAM_END) {
    throw Error("the profile is too large to compress", "Record for a shorter time.");
  }
  packed.resize(stream.total_out);
  return packed;
}

}  // namespace pybpfprof
