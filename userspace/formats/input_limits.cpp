#include "formats/input_limits.h"

#include <fmt/core.h>

#include "analysis/merge.h"

namespace pybpfprof {

Error limit_error(size_t limit, std::string_view what) {
  return {fmt::format("more than {} {}", limit, what),
          "That is over the limit for one input. Record for a shorter time, or in several files."};
}

StackId SampleLoader::stack(const std::vector<FrameId>& frames) {
  check_limit(frames.size(), kMaxStackDepth, "frames in one stack");
  check_limit(summed_depth_ += frames.size(), kMaxSummedDepth, "frames in all stacks together");
  size_t depth = 0;
  while (depth < frames.size() && depth < previous_.size() && profile_[previous_[depth]].frame == frames[depth])
    ++depth;
  previous_.resize(depth);
  StackId stack = previous_.empty() ? StackId{} : previous_.back();
  for (; depth < frames.size(); ++depth) previous_.push_back(stack = profile_.push(stack, frames[depth]));
  check_limit(profile_.stacks().size(), kMaxTreeNodes, "nodes in the call tree");
  return stack;
}

void SampleLoader::add(const SampleKey& key, const Weight& weight) {
  if (weight.periods < 0 || weight.gil_blame < 0) {
    throw Error("a weight is negative", "To see the difference of two profiles, give both to `pybpfprof diff`.");
  }
  const int64_t most = max_total_periods(profile_.info.period);
  if (weight.periods > most - profile_.total_periods() || weight.gil_blame > most - profile_.total_gil_blame()) {
    throw limit_error(most, "samples");
  }
  if (weight.periods != 0 || weight.gil_blame != 0) profile_.add(key, weight);
}

}  // namespace pybpfprof
