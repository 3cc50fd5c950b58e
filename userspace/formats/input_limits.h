#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/error.h"
#include "profile/profile.h"

// What one input file may hold. docs/formats.md states the same numbers.
namespace pybpfprof {

constexpr size_t kMaxUnpackedBytes = size_t{256} << 20;  // Of a pprof file, and of anything gzipped.
constexpr size_t kMaxFoldedBytes = size_t{2} << 30;
constexpr size_t kMaxLineBytes = size_t{4} << 20;
constexpr size_t kMaxNameBytes = size_t{64} << 10;
constexpr size_t kMaxSummedNameBytes = size_t{512} << 20;
constexpr size_t kMaxStackDepth = 20'000;
constexpr size_t kMaxEntries = 5'000'000;  // Lines, or entries of any one table.
constexpr size_t kMaxNotes = 100'000;
constexpr size_t kMaxTreeNodes = 20'000'000;
constexpr size_t kMaxSummedDepth = 100'000'000;

// "more than `limit` `what`".
Error limit_error(size_t limit, std::string_view what);

inline void check_limit(size_t count, size_t limit, std::string_view what) {
  if (count > limit) throw limit_error(limit, what);
}

// Adds a file's samples to a profile, and holds them to the limits. The profile's period must be set.
class SampleLoader {
 public:
  explicit SampleLoader(Profile& profile) : profile_(profile) {}

  // `frames` is root first.
  StackId stack(const std::vector<FrameId>& frames);
  void add(const SampleKey& key, const Weight& weight);

 private:
  Profile& profile_;
  std::vector<StackId> previous_;  // Neighbours mostly share their outer frames, which then need no look-up.
  size_t summed_depth_ = 0;
};

}  // namespace pybpfprof
