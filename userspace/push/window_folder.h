#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "base/unique_fd.h"
#include "push/wall_time.h"

namespace pybpfprof {

// The time that a window covers, which is also its file's name: "20270104T104003.120Z-10000ms.pb.gz".
struct WindowSpan {
  WallTime start;
  WallTime end;

  std::string file_name() const;
  static std::optional<WindowSpan> from_file_name(const std::string& name);

  bool operator<(const WindowSpan& other) const { return std::tie(start, end) < std::tie(other.start, other.end); }
};

struct Retention {
  uint64_t max_bytes = 512 << 20;
  Duration max_age = std::chrono::days(3);
};

// Keeps the newest windows. It deletes no file that is not named as a window.
class WindowFolder {
 public:
  // Throws Error, also if another agent is using the folder.
  WindowFolder(std::filesystem::path path, Retention retention);

  // Throws Error.
  void add(const WindowSpan& span, std::string_view content);

 private:
  void remember(const WindowSpan& span, uint64_t bytes);

  std::filesystem::path path_;
  Retention retention_;
  UniqueFd lock_;
  std::map<WindowSpan, uint64_t> sizes_;
  uint64_t bytes_ = 0;
};

// The windows in a folder that overlap the time from `since` to `until`, oldest first. Throws Error if there is none.
std::vector<std::string> windows_between(const std::filesystem::path& folder, WallTime since, WallTime until);

}  // namespace pybpfprof
