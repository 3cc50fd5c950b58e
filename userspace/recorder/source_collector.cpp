#include "recorder/source_collector.h"

#include <algorithm>
#include <set>

namespace pybpfprof {

// Rights count only if they were seen after the sample, or cannot have shrunk since.
void SourceCollector::look_at(const Process& process, KnownProcess& known) {
  constexpr size_t kMostViews = 128;  // Each holds two descriptors.
  if (known.access && !known.access->second.is_privileged()) return;
  const std::optional<FileAccess> now = file_access_of(process.pid, TimePoint(Duration(process.start_time)));
  known.is_stale = !now || (views_.size() == kMostViews && !views_.contains(now->view->identity));
  if (known.is_stale) return;
  views_.try_emplace(now->view->identity, now->view);
  known.access = {now->view->identity, now->credentials};
}

void SourceCollector::note(const Profile& profile) {
  busy_ = samples_noted_ < profile.samples().size();
  std::set<ProcessId> seen;
  for (; samples_noted_ < profile.samples().size(); ++samples_noted_) {
    const ProcessId process = profile[profile.samples()[samples_noted_].key.thread].process;
    KnownProcess& known = processes_[process];
    if (seen.insert(process).second) look_at(profile[process], known);
    if (!known.access) continue;
    if (known.is_stale) samples_[*known.access].late.push_back(samples_noted_);
    samples_[known.is_stale ? AccessKey{known.access->first, {}} : *known.access].vouched.push_back(samples_noted_);
  }
}

std::vector<SampledFile> SourceCollector::files_of(const Profile& profile, const Samples& samples) {
  const auto files_in = [&](const std::vector<uint32_t>& indexes) {
    std::vector<Sample> chosen;
    chosen.reserve(indexes.size());
    for (const uint32_t index : indexes) chosen.push_back(profile.samples()[index]);
    return sampled_files(profile, chosen);
  };
  std::vector<SampledFile> files = files_in(samples.vouched);
  for (SampledFile& late : files_in(samples.late)) {
    const auto known = std::ranges::find(files, late.path, &SampledFile::path);
    if (known != files.end()) known->lines.merge(late.lines);
  }
  return files;
}

void SourceCollector::add_sources(Profile& profile) {
  constexpr size_t kMostBytesRead = 32 << 20;
  constexpr size_t kMostBytesKept = 400 << 10;  // About 90 KB in a page.
  const TimePoint deadline = Clock::now() + std::chrono::seconds(2);
  note(profile);
  std::map<std::string, std::string> excerpts;
  for (const auto& [key, samples] : samples_) {
    if (Clock::now() > deadline) break;
    const std::vector<SampledFile> files = files_of(profile, samples);
    std::vector<std::string> paths;
    paths.reserve(files.size());
    for (const SampledFile& file : files) paths.push_back(file.path);
    const auto texts = read_source_files({views_.at(key.first), key.second}, paths, kMostBytesRead, deadline);
    for (size_t i = 0; i < files.size(); ++i) {
      if (texts[i]) excerpts[paths[i]] = merge_excerpts(excerpts[paths[i]], excerpt(*texts[i], files[i]));
    }
  }

  size_t kept = 0;
  for (const SampledFile& file : sampled_files(profile, profile.samples())) {
    auto entry = excerpts.extract(file.path);
    if (entry.empty() || entry.mapped().empty() || kept + entry.mapped().size() > kMostBytesKept) continue;
    kept += entry.mapped().size();
    profile.sources.insert(std::move(entry));
  }
}

}  // namespace pybpfprof
