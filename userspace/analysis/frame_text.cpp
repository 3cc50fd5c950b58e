#include "analysis/frame_text.h"

#include <fmt/core.h>

#include <cctype>

namespace pybpfprof {
namespace {

constexpr size_t kNotFound = std::string_view::npos;

size_t end_of_package_folder(std::string_view path) {
  for (const std::string_view folder : {"site-packages/", "dist-packages/"}) {
    if (const size_t at = path.rfind(folder); at != kNotFound) return at + folder.size();
  }
  return kNotFound;
}

// Matches lib/python3.13/, lib64/python3.14t/ and the like.
size_t end_of_standard_library_folder(std::string_view path) {
  for (const std::string_view folder : {"/lib/python", "/lib64/python"}) {
    const size_t at = path.rfind(folder);
    if (at == kNotFound) continue;
    const std::string_view rest = path.substr(at + folder.size());
    const size_t slash = rest.find('/');
    if (slash != kNotFound && std::isdigit(static_cast<unsigned char>(rest[0]))) return at + folder.size() + slash + 1;
  }
  return kNotFound;
}

std::string numbered(int number, std::string_view name) {
  if (number == 0) return std::string(name);
  return name.empty() ? std::to_string(number) : fmt::format("{} {}", number, name);
}

}  // namespace

Category category_of(const Profile& profile, const Frame& frame) {
  if (frame.kind == FrameKind::native) return Category::native;
  if (frame.kind == FrameKind::kernel) return Category::kernel;
  if (frame.kind == FrameKind::marker) return Category::marker;
  const std::string_view path = profile[frame.file];
  if (end_of_package_folder(path) != kNotFound) return Category::third_party;
  const bool standard = path.starts_with("<frozen ") || end_of_standard_library_folder(path) != kNotFound;
  return standard ? Category::standard_library : Category::own;
}

std::string frame_name(const Profile& profile, const Frame& frame) {
  if (frame.name != StringId{}) return std::string(profile[frame.name]);
  if (frame.kind == FrameKind::marker) return std::string(kNoStack);
  return frame.offset != 0 ? fmt::format("{:#x}", frame.offset) : "[unknown]";
}

std::string frame_place(const Profile& profile, const Frame& frame) {
  if (frame.kind == FrameKind::kernel || frame.kind == FrameKind::marker) return "";
  if (const std::string_view library = profile[profile[frame.library].path]; !library.empty()) {
    return std::string(library.substr(library.rfind('/') + 1));
  }
  if (frame.line <= 0) return std::string(profile[frame.file]);
  return fmt::format("{}:{}", profile[frame.file], frame.line);
}

std::string frame_text(const Profile& profile, const Frame& frame) {
  const std::string name = frame_name(profile, frame);
  if (frame.kind == FrameKind::kernel) return name + "_[k]";
  const std::string place = frame_place(profile, frame);
  return place.empty() ? name : fmt::format("{} ({})", name, place);
}

std::string_view short_path(std::string_view path) {
  size_t start = end_of_package_folder(path);
  if (start == kNotFound) start = end_of_standard_library_folder(path);
  return start == kNotFound ? path : path.substr(start);
}

std::string short_frame_text(const Profile& profile, const Frame& frame) {
  const std::string place = frame_place(profile, frame);
  return place.empty() ? frame_text(profile, frame)
                       : fmt::format("{} ({})", frame_name(profile, frame), short_path(place));
}

std::string process_text(const Profile& profile, ProcessId id) {
  return numbered(profile[id].pid, profile[profile[id].name]);
}

std::string thread_text(const Profile& profile, ThreadId id) {
  return numbered(profile[id].tid, profile[profile[id].name]);
}

std::string container_text(const Profile& profile, ProcessId id) {
  const std::string_view container = profile[profile[id].container];
  const bool is_id = container.find_first_not_of("0123456789abcdef") == kNotFound;
  return std::string(is_id ? container.substr(0, 12) : container);
}

}  // namespace pybpfprof
