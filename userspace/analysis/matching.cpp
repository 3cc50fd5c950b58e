#include "analysis/matching.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/dynamic_bitset.hpp>
#include <map>
#include <numeric>
#include <tuple>

#include "analysis/call_paths.h"
#include "base/child_index.h"
#include "base/error.h"

namespace pybpfprof {
namespace {

constexpr uint32_t kLeftOut = UINT32_MAX;
constexpr size_t kMostFunctionRuns = 20'000'000;  // Each takes some 100 bytes.
constexpr int kLongestSuffix = 12;                // In path components.

// Empty if the path has fewer.
std::string_view last_components(std::string_view path, int count) {
  size_t start = path.size();
  for (int found = 0; found < count; ++found) {
    if (start == 0 || start == std::string_view::npos) return {};
    start = path.rfind('/', start - 1);
  }
  return count == 0 ? "" : path.substr(start + 1);  // One past npos is 0.
}

// A function under one spelling of its file. Those that turn out to be the same function are joined.
struct Spelling {
  MatchedFunction function;
  boost::dynamic_bitset<> runs;  // That have it, or one that was joined to it.
  uint32_t joined_to;
  boost::dynamic_bitset<> file_runs;  // Likewise for any function of its file.
};

class FunctionMatcher {
 public:
  FunctionMatcher(size_t base_count, size_t run_count) : base_count_(base_count), run_count_(run_count) {}

  uint32_t add(const Profile& profile, const Frame& frame, size_t run) {
    const bool by_library = frame.kind != FrameKind::python;
    const std::string_view file = profile[by_library ? profile[frame.library].path : frame.file];
    const std::string_view name = frame.name == StringId{} ? "[unnamed]" : profile[frame.name];
    const auto [entry, added] = indexes_.try_emplace({frame.kind, name, file}, spellings_.size());
    if (added) {
      spellings_.push_back(
          {{frame.kind, std::string(name), std::string(file)}, boost::dynamic_bitset<>(run_count_), entry->second});
    }
    Spelling& spelling = spellings_[entry->second];
    const int line = by_library ? 0 : frame.first_line != 0 ? frame.first_line : frame.line;
    if (!spelling.runs.test_set(run) || line < spelling.function.line) spelling.function.line = line;
    return entry->second;
  }

  // Appends the functions, and returns each spelling's index among them.
  std::vector<uint32_t> match(std::vector<MatchedFunction>& functions) {
    note_runs_of_files();
    for (int components = kLongestSuffix; components >= 0; --components) join_by_suffix(components);
    std::vector<uint32_t> by_root(spellings_.size(), kLeftOut);
    std::vector<uint32_t> indexes;
    for (uint32_t index = 0; index < spellings_.size(); ++index) {
      uint32_t root = index;
      while (spellings_[root].joined_to != root) root = spellings_[root].joined_to;
      if (by_root[root] == kLeftOut) {
        by_root[root] = functions.size();
        functions.emplace_back();
      }
      functions[indexes.emplace_back(by_root[root])] = spellings_[index].function;
    }
    return indexes;
  }

 private:
  using Key = std::tuple<FrameKind, std::string_view, std::string_view>;

  void note_runs_of_files() {
    absl::flat_hash_map<std::string_view, boost::dynamic_bitset<>> files;
    for (const Spelling& spelling : spellings_) {
      files.try_emplace(spelling.function.file, run_count_).first->second |= spelling.runs;
    }
    for (Spelling& spelling : spellings_) spelling.file_runs = files[spelling.function.file];
  }

  // Those in the most runs choose first, or a namesake that is seldom sampled would take their match.
  std::vector<uint32_t> commonest_first() const {
    std::vector<uint32_t> order(spellings_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, [&](uint32_t index) { return spellings_[index].runs.count(); });
    return order;
  }

  // Two spellings are one function if their names and the ends of their paths agree, and no run has both files.
  // With no components the name alone counts, which follows a function into another file.
  void join_by_suffix(int components) {
    const auto seen_in = components == 0 ? &Spelling::runs : &Spelling::file_runs;
    absl::flat_hash_map<Key, std::vector<uint32_t>> groups;
    for (const uint32_t index : commonest_first()) {
      Spelling& spelling = spellings_[index];
      if (spelling.joined_to != index) continue;
      const std::string_view suffix = last_components(spelling.function.file, components);
      if (components == 0 ? !is_typical_of_one_side(spelling) : suffix.empty()) continue;
      std::vector<uint32_t>& group = groups[Key{spelling.function.kind, spelling.function.name, suffix}];
      const auto apart = std::ranges::find_if(
          group, [&](uint32_t other) { return !(spellings_[other].*seen_in).intersects(spelling.*seen_in); });
      if (apart != group.end()) {
        spelling.joined_to = *apart;
        spellings_[*apart].runs |= spelling.runs;
        spellings_[*apart].file_runs |= spelling.file_runs;
      } else if (group.size() < kLargestGroup) {
        group.push_back(index);
      }
    }
  }

  // A function that is seldom sampled is missing from the other side by chance, and not because it moved.
  bool is_typical_of_one_side(const Spelling& spelling) const {
    const size_t in_head = (spelling.runs >> base_count_).count();
    const size_t in_base = spelling.runs.count() - in_head;
    return in_head == 0 ? 2 * in_base > base_count_ : in_base == 0 && 2 * in_head > run_count_ - base_count_;
  }

  static constexpr size_t kLargestGroup = 256;  // Keeps the search linear whatever a file holds.

  size_t base_count_;
  size_t run_count_;
  absl::flat_hash_map<Key, uint32_t> indexes_;
  std::vector<Spelling> spellings_;
};

// Each frame's spelling. Frames that no sample uses must not count as seen.
std::vector<uint32_t> add_sampled_frames(FunctionMatcher& matcher, const Profile& profile, size_t run,
                                         const MatchOptions& options) {
  std::vector<uint32_t> spellings(profile.frames().size(), kLeftOut);
  std::vector<bool> visited(profile.stacks().size());
  for (const Sample& sample : profile.samples()) {
    if (weight_of(sample, Measure::threads) <= 0) continue;
    for (StackId id = sample.key.stack; id != StackId{} && !visited[index_of(id)]; id = profile[id].caller) {
      visited[index_of(id)] = true;
      const Frame& frame = profile[profile[id].frame];
      if (frame.kind == FrameKind::native && !options.native) continue;
      if (frame.kind == FrameKind::kernel && !options.kernel) continue;
      uint32_t& spelling = spellings[index_of(profile[id].frame)];
      if (spelling == kLeftOut) spelling = matcher.add(profile, frame, run);
    }
  }
  return spellings;
}

class RunBuilder {
 public:
  explicit RunBuilder(MatchedRuns& matched) : matched_(matched) {}

  void add(const Profile& profile, const std::vector<uint32_t>& frame_functions, bool exact_total) {
    std::vector<uint32_t> paths(profile.stacks().size());
    for (size_t index = 1; index < paths.size(); ++index) {
      const Stack& stack = profile.stacks()[index];
      const uint32_t caller = paths[index_of(stack.caller)];
      const uint32_t function = frame_functions[index_of(stack.frame)];
      paths[index] = function == kLeftOut ? caller : path_to(caller, function);
    }

    const RecordingInfo& info = profile.info;
    MatchedRun& run = matched_.runs.emplace_back();
    run.period = info.period == Duration{} ? 1 : to_seconds(info.period);
    double sampled = 0;
    for (const Sample& sample : profile.samples()) {
      if (weight_of(sample, Measure::threads) <= 0) continue;
      const uint32_t path = paths[index_of(sample.key.stack)];
      const double time = sample.weight.periods * run.period;
      run.times.push_back({path != 0 ? path : marker_path(kNoStack), time, is_on_cpu(sample.key.state)});
      sampled += time;
    }
    run.total = info.mode == Mode::wall && info.duration > Duration{} ? to_seconds(info.duration) : sampled;
    if (exact_total) fit_to_exact_total(run, to_seconds(*info.exact_cpu_time));
  }

 private:
  // Time without samples is kept apart. Spread over the functions, it would pass for a slower machine.
  void fit_to_exact_total(MatchedRun& run, double exact) {
    if (exact > run.total) {
      run.times.push_back({marker_path(kUnsampledName), exact - run.total, true});
    } else {
      // The sampling timer runs on while a hypervisor has taken the CPU away.
      for (MatchedRun::PathTime& entry : run.times) entry.time *= exact / run.total;
    }
    run.total = exact;
  }

  uint32_t path_to(uint32_t caller, uint32_t function) {
    const auto [path, added] = paths_.child(caller, function);
    if (added) matched_.paths.push_back({caller, function});
    return path;
  }

  uint32_t marker_path(std::string_view name) {
    const auto [entry, added] = markers_.try_emplace(name, matched_.functions.size());
    if (added) matched_.functions.push_back({FrameKind::marker, std::string(name)});
    return path_to(0, entry->second);
  }

  MatchedRuns& matched_;
  ChildIndex paths_;
  std::map<std::string_view, uint32_t> markers_;
};

}  // namespace

MatchedRuns match_runs(std::span<const Profile> base, std::span<const Profile> head, const MatchOptions& options) {
  const size_t run_count = base.size() + head.size();
  const auto profile_of = [&](size_t run) -> const Profile& {
    return run < base.size() ? base[run] : head[run - base.size()];
  };
  FunctionMatcher matcher(base.size(), run_count);
  std::vector<std::vector<uint32_t>> frames(run_count);
  for (size_t run = 0; run < run_count; ++run) frames[run] = add_sampled_frames(matcher, profile_of(run), run, options);

  MatchedRuns matched{.base_count = base.size()};
  const std::vector<uint32_t> functions = matcher.match(matched.functions);
  if (matched.functions.size() * run_count > kMostFunctionRuns) {
    throw Error(
        fmt::format("{} functions in {} runs are too many to compare", matched.functions.size(), run_count),
        fmt::format("Their product may be {}. Use fewer runs, or narrow them with `report`.", kMostFunctionRuns));
  }
  RunBuilder builder(matched);
  for (size_t run = 0; run < run_count; ++run) {
    for (uint32_t& frame : frames[run]) frame = frame == kLeftOut ? kLeftOut : functions[frame];
    builder.add(profile_of(run), frames[run], options.exact_totals);
  }
  return matched;
}

}  // namespace pybpfprof
