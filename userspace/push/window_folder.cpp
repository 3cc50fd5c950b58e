#include "push/window_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <charconv>
#include <cinttypes>
#include <ctime>
#include <set>

#include "base/error.h"
#include "push/spool.h"

namespace pybpfprof {
namespace {

constexpr const char* kNameTimeFormat = "%Y%m%dT%H%M%S";

time_t whole_seconds(WallTime time) {
  return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}
WallTime wall_time(time_t seconds) { return WallTime(std::chrono::seconds(seconds)); }

std::string format_time(WallTime time, const char* format, decltype(gmtime_r)* break_down) {
  const time_t seconds = whole_seconds(time);
  std::tm fields{};
  char text[64];
  return {text, break_down(&seconds, &fields) ? std::strftime(text, sizeof text, format, &fields) : 0};
}

// Small files take whole blocks.
uint64_t space_on_disk(uint64_t bytes) { return (bytes + 4095) / 4096 * 4096; }

// `fields` gives what the format leaves out.
std::optional<WallTime> read_moment(const std::string& text, const char* format, std::tm fields) {
  const char* rest = strptime(text.c_str(), format, &fields);
  if (!rest) return std::nullopt;
  using namespace std::chrono;
  const year_month_day date = year(fields.tm_year + 1900) / (fields.tm_mon + 1) / fields.tm_mday;
  if (!date.ok() || date.year() < year(1970)) return std::nullopt;  // 04-01-27 is ambiguous.
  double fraction = 0;
  if (*rest == '.' && std::string_view(format).ends_with("%T")) {
    rest = std::from_chars(rest, text.c_str() + text.size(), fraction, std::chars_format::fixed).ptr;
  }
  const auto extra = round<milliseconds>(duration<double>(fraction));
  fields.tm_isdst = -1;
  if (!*rest) return wall_time(std::mktime(&fields)) + extra;
  std::tm zone{};
  rest = strptime(rest, " %z", &zone);
  if (!rest || *rest) return std::nullopt;
  return wall_time(timegm(&fields) - zone.tm_gmtoff) + extra;
}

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

WallTime parse_moment(const std::string& text, WallTime now) {
  if (text.find_first_of(":-") == std::string::npos) {
    return now - std::chrono::floor<std::chrono::milliseconds>(parse_duration(text));
  }
  for (const char* format : {"%F %T", "%FT%T", "%F %R", "%FT%R", "%F"}) {
    if (const auto moment = read_moment(text, format, {})) return *moment;
  }
  // Tomorrow too, since a time in another zone can have a later date than ours.
  for (const int days_ago : {-1, 0, 1, 2}) {
    const time_t then = whole_seconds(now - std::chrono::days(days_ago));
    std::tm day{};
    localtime_r(&then, &day);
    day.tm_sec = 0;
    for (const char* format : {"%T", "%R"}) {
      if (const auto moment = read_moment(text, format, day); moment && *moment <= now) return *moment;
    }
  }
  throw Error(fmt::format("'{}' is not a time", text), "Write it like 10m (ago), 14:30 or 2027-01-04T14:30:00Z.");
}

}  // namespace pybpfprof
