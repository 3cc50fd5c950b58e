#include "profile/profile.h"

#include <algorithm>

namespace pybpfprof {

Profile::Profile() { intern(""); }

StringId Profile::intern(std::string_view text) {
  if (const auto known = string_ids_.find(text); known != string_ids_.end()) return known->second;
  const auto id = static_cast<StringId>(strings_.size());
  string_ids_.emplace(strings_.emplace_back(text), id);
  return id;
}

ProcessId Profile::add(const Process& process) {
  processes_.push_back(process);
  return static_cast<ProcessId>(processes_.size() - 1);
}

ThreadId Profile::add(const Thread& thread) {
  threads_.push_back(thread);
  return static_cast<ThreadId>(threads_.size() - 1);
}

void Profile::add(const SampleKey& key, const Weight& weight) {
  const auto [entry, added] = sample_indexes_.try_emplace(key, samples_.size());
  if (added) samples_.push_back({key});
  samples_[entry->second].weight += weight;
}

int64_t Profile::total_periods() const {
  int64_t total = 0;
  for (const Sample& sample : samples_) total += sample.weight.periods;
  return total;
}

std::vector<FrameId> Profile::frames_of(StackId stack) const {
  std::vector<FrameId> frames;
  for (; stack != StackId{}; stack = stacks_[stack].caller) frames.push_back(stacks_[stack].frame);
  std::ranges::reverse(frames);
  return frames;
}

}  // namespace pybpfprof
