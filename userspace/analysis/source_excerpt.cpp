#include "analysis/source_excerpt.h"

#include <algorithm>

#include "analysis/frame_text.h"
#include "base/text.h"

namespace pybpfprof {
namespace {

// Python ends a line at LF, CRLF or a lone CR.
std::vector<std::string_view> source_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lines.push_back(text.substr(0, end));
    text.remove_prefix(end);
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
  }
  return lines;
}

// npos for a blank line.
size_t indent_of(std::string_view line) { return line.find_first_not_of(" \t"); }

}  // namespace

std::vector<SampledFile> sampled_files(const Profile& profile, std::span<const Sample> samples) {
  struct Usage {
    SampledFile file;
    bool own = false;
    int64_t self = 0;
    int64_t calls = 0;  // Sampled stacks that pass through it.
  };
  absl::flat_hash_map<StringId, Usage> usages;
  std::vector<bool> seen(profile.stacks().size());
  for (const auto& [key, weight] : samples) {
    int64_t self = weight.periods + weight.gil_blame;  // Goes to the innermost Python frame.
    for (StackId stack = key.stack; stack != StackId{}; stack = profile[stack].caller) {
      if (seen[index_of(stack)] && self == 0) break;
      seen[index_of(stack)] = true;
      const Frame& frame = profile[profile[stack].frame];
      if (frame.kind != FrameKind::python || frame.line <= 0) continue;
      Usage& usage = usages[frame.file];
      if (usage.file.lines.empty()) {
        usage.file.path = profile[frame.file];
        usage.own = category_of(profile, frame) == Category::own;
      }
      usage.file.lines[frame.line] = profile[frame.name] == "<module>" ? 0 : frame.first_line;
      usage.self += std::exchange(self, 0);
      ++usage.calls;
    }
  }
  std::vector<Usage*> order;
  order.reserve(usages.size());
  for (auto& [file, usage] : usages) order.push_back(&usage);
  std::ranges::sort(order, std::greater{},
                    [](const Usage* u) { return std::tie(u->own, u->self, u->calls, u->file.path); });
  std::vector<SampledFile> files;
  files.reserve(order.size());
  for (Usage* usage : order) files.push_back(std::move(usage->file));
  return files;
}

std::string excerpt(std::string_view text, const SampledFile& file) {
  constexpr int64_t kContext = 3;
  constexpr int64_t kLongestGap = 30;  // From a function's head to a sampled line, for all between to be kept.
  constexpr size_t kLongestLine = 300;
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const std::vector<std::string_view> lines = source_lines(text);
  std::vector<bool> kept(lines.size());
  const auto keep = [&](int64_t first, int64_t last) {
    for (int64_t line = std::max<int64_t>(first, 1); line <= std::min(last, std::ssize(lines)); ++line) {
      kept[line - 1] = true;
    }
  };
  for (const auto& [line, first_line] : file.lines) {
    if (line > std::ssize(lines)) break;
    keep(line, line);
    // What lies outside functions may be settings, and is no help.
    if (first_line <= 0 || first_line > line) continue;
    keep(std::max<int64_t>(line - kContext, first_line), line);
    for (int64_t after = line + 1; after <= std::min(line + kContext, std::ssize(lines)); ++after) {
      const size_t indent = indent_of(lines[after - 1]);
      if (indent <= indent_of(lines[first_line - 1])) break;
      if (indent != std::string_view::npos) keep(line, after);
    }
    keep(first_line, int64_t{line} - first_line <= kLongestGap ? line : first_line + int64_t{1});
  }
  while (!kept.empty() && !kept.back()) kept.pop_back();
  std::string result;
  for (size_t i = 0; i < kept.size(); ++i) {
    if (kept[i]) result += lines[i].empty() ? " " : valid_utf8(lines[i].substr(0, kLongestLine));
    result += '\n';
  }
  return result;
}

std::string merge_excerpts(std::string_view first, std::string_view second) {
  std::vector<std::string_view> lines = source_lines(first);
  const std::vector<std::string_view> others = source_lines(second);
  lines.resize(std::max(lines.size(), others.size()));
  for (size_t i = 0; i < others.size(); ++i) {
    if (lines[i].empty()) lines[i] = others[i];
    if (!others[i].empty() && lines[i] != others[i]) return std::string(first);
  }
  std::string result;
  for (const std::string_view line : lines) result.append(line) += '\n';
  return result;
}

void drop_unsampled_sources(Profile& profile) {
  if (profile.sources.empty()) return;
  std::map<std::string, std::string> kept;
  for (const SampledFile& file : sampled_files(profile, profile.samples()))
    kept.insert(profile.sources.extract(file.path));
  profile.sources = std::move(kept);
}

}  // namespace pybpfprof
