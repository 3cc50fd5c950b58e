#include "push/window_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <cinttypes>
#include <ctime>
#include <set>

#include "base/error.h"
#include "push/spool.h"

namespace pybpfprof {
namespace {

constexpr const char* kNameTimeFormat = "%Y%m%dT%H%M%S";

// Small files take whole blocks.
uint64_t space_on_disk(uint64_t bytes) { return (bytes + 4095) / 4096 * 4096; }

}  // namespace

std::string WindowSpan::file_name() const {
  return fmt::format("{}.{:03}Z-{}ms.pb.gz", format_time(start, kNameTimeFormat, gmtime_r),
                     (start - wall_time(whole_seconds(start))).count(), (end - start).count());
}

std::optional<WindowSpan> WindowSpan::from_file_name(const std::string& name) {
  std::tm fields{};
  const char* rest = strptime(name.c_str(), kNameTimeFormat, &fields);
  unsigned milliseconds = 0;
  uint64_t length = 0;
  if (!rest || std::sscanf(rest, ".%3uZ-%12" SCNu64, &milliseconds, &length) != 2) return std::nullopt;
  const WallTime start = wall_time(timegm(&fields)) + std::chrono::milliseconds(milliseconds);
  const WindowSpan span{start, start + std::chrono::milliseconds(length)};
  return span.file_name() == name ? std::optional(span) : std::nullopt;
}

WindowFolder::WindowFolder(std::filesystem::path path, Retention retention)
    : path_(std::move(path)), retention_(retention) {
  create_spool(path_);
  lock_ = UniqueFd(open(path_.c_str(), O_DIRECTORY | O_CLOEXEC));
  if (!lock_) throw os_error("cannot open the folder " + path_.string(), "Choose a folder that you may write.");
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw Error("another agent is writing to " + path_.string(), "Stop it, or choose another folder.");
  }
  for (const SpoolFile& file : open_spool(path_)) {
    if (const auto span = WindowSpan::from_file_name(file.name)) remember(*span, file.bytes);
  }
}

void WindowFolder::remember(const WindowSpan& span, uint64_t bytes) {
  bytes_ += space_on_disk(bytes) - std::exchange(sizes_[span], space_on_disk(bytes));
}

void WindowFolder::add(const WindowSpan& span, std::string_view content) {
  const WallTime cutoff = span.end - std::chrono::floor<std::chrono::milliseconds>(retention_.max_age);
  while (!sizes_.empty() &&
         (bytes_ + space_on_disk(content.size()) > retention_.max_bytes || sizes_.begin()->first.end < cutoff)) {
    const auto oldest = sizes_.extract(sizes_.begin());
    unlink((path_ / oldest.key().file_name()).c_str());
    bytes_ -= oldest.mapped();
  }
  write_to_spool(path_ / span.file_name(), content);
  remember(span, content.size());
}

std::vector<std::string> windows_between(const std::filesystem::path& folder, WallTime since, WallTime until) {
  std::error_code failure;
  std::set<WindowSpan> spans;
  for (const auto& entry : std::filesystem::directory_iterator(folder, failure)) {
    if (const auto span = WindowSpan::from_file_name(entry.path().filename())) spans.insert(*span);
  }
  const char* const remedy = "--since and --until choose among the windows in an agent's --output-dir.";
  if (failure) throw os_error("cannot list " + folder.string(), remedy, failure.value());
  if (spans.empty()) throw Error(folder.string() + " holds no windows", remedy);

  std::vector<std::string> paths;
  for (const WindowSpan& span : spans) {
    if (span.end > since && span.start < until) paths.push_back(folder / span.file_name());
  }
  if (paths.empty()) {
    const auto local = [](WallTime time) { return format_time(time, "%F %T %z", localtime_r); };
    throw Error(folder.string() + " holds no window of that time",
                fmt::format("Its windows run from {} to {}.", local(spans.begin()->start), local(spans.rbegin()->end)));
  }
  return paths;
}

}  // namespace pybpfprof
