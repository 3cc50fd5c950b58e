#include "resolve/native_frames.h"

#include <fstream>

#include "base/text.h"
#include "native/plumbing.h"

namespace pybpfprof {
namespace {

StringId intern_bytes(Profile& profile, std::string_view bytes) { return profile.intern(valid_utf8(bytes)); }

LibraryId intern_library(Profile& profile, const Mapping& mapping, std::string_view build_id) {
  constexpr std::string_view kDeleted = " (deleted)";
  std::string_view path = mapping.path;
  if (path.ends_with(kDeleted)) path.remove_suffix(kDeleted.size());
  return profile.intern(Library{intern_bytes(profile, path), profile.intern(build_id)});
}

}  // namespace

std::span<const NativeFrames::Named> NativeFrames::of(const NativeFrame& frame, Profile& profile) {
  if (frame.site) {
    const auto [entry, added] = sites_.try_emplace(frame.site);
    if (added) entry->second = describe(frame, profile);
    return entry->second;
  }
  if (!frame.region || frame.region->mapping.inode == 0) {
    without_site_.frame = profile.marker(frame.region ? "[generated code]" : "[unknown code]");
  } else {
    without_site_.frame = profile.intern(Frame{.kind = FrameKind::native,
                                               .library = intern_library(profile, frame.region->mapping, ""),
                                               .offset = frame.address - frame.region->load_bias});
  }
  return {&without_site_, 1};
}

std::vector<NativeFrames::Named> NativeFrames::describe(const NativeFrame& frame, Profile& profile) {
  Binary& binary = *frame.region->binary;
  const NativeFunction& function = *frame.function();
  // What CPython inlines is reference counting and the like, and its DWARF is large.
  auto sources =
      binary.is_interpreter() && !shows_plumbing_ ? std::vector<SourceFrame>() : binary.source_frames(*frame.site);
  if (sources.empty()) sources.emplace_back();
  if (!function.name.empty()) sources.front().function = function.name;

  const LibraryId library = library_of(*frame.region, profile);
  std::vector<Named> frames;
  for (const SourceFrame& source : sources) {
    const bool is_inlined = !frames.empty();
    if (is_inlined && (source.function.empty() || (!shows_plumbing_ && is_extension_plumbing(source.function))))
      continue;
    const ReadableName name = readable_name(source.function);
    const Frame named{FrameKind::native,
                      intern_bytes(profile, name.text),
                      intern_bytes(profile, source.file),
                      source.line,
                      source.first_line,
                      library,
                      name.text.empty() ? function.address : 0};
    frames.push_back({profile.intern(named), name.layer});
  }
  return frames;
}

LibraryId NativeFrames::library_of(const CodeRegion& region, Profile& profile) {
  const auto [entry, added] = libraries_.try_emplace(region.binary.get());
  if (added) entry->second = {intern_library(profile, region.mapping, region.binary->build_id()), region.binary};
  return entry->second.id;
}

FrameId NativeFrames::of_kernel(uint64_t address, Profile& profile) {
  const auto [entry, added] = kernel_frames_.try_emplace(address);
  if (!added) return entry->second;
  if (!kernel_symbols_) {
    std::ifstream list("/proc/kallsyms");
    kernel_symbols_.emplace(list);
  }
  const char* note = "Kernel frames have no names: that needs CAP_SYSLOG, and kernel.kptr_restrict below 2.";
  if (kernel_symbols_->is_hidden() && kernel_frames_.size() == 1) profile.info.notes.emplace_back(note);
  // Never the address, which would give the kernel's layout away to whoever gets the profile.
  const std::string_view name = kernel_symbols_->name_at(address);
  return entry->second = name.empty() ? profile.marker("[kernel]")
                                      : profile.intern(Frame{FrameKind::kernel, intern_bytes(profile, name)});
}

void NativeFrames::forget_profile() {
  sites_.clear();
  libraries_.clear();
  kernel_frames_.clear();
}

}  // namespace pybpfprof
