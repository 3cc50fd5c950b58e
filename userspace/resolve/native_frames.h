#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <span>
#include <vector>

#include "native/kernel_symbols.h"
#include "native/symbol_names.h"
#include "native/unwinder.h"
#include "profile/profile.h"

namespace pybpfprof {

// Makes a profile's frames of native and kernel addresses, each address once.
class NativeFrames {
 public:
  struct Named {
    FrameId frame;
    CythonLayer layer = CythonLayer::none;
  };

  explicit NativeFrames(bool shows_plumbing) : shows_plumbing_(shows_plumbing) {}

  // The frame's own function, then those inlined at the address, outermost first. Lasts until the next call.
  std::span<const Named> of(const NativeFrame& frame, Profile& profile);

  FrameId of_kernel(uint64_t address, Profile& profile);

  // Before another profile is passed in.
  void forget_profile();

 private:
  struct KnownLibrary {
    LibraryId id;
    std::shared_ptr<Binary> binary;  // Keeps its sites, which are keys here, from being freed.
  };

  std::vector<Named> describe(const NativeFrame& frame, Profile& profile);
  LibraryId library_of(const CodeRegion& region, Profile& profile);

  bool shows_plumbing_;
  absl::flat_hash_map<const Binary*, KnownLibrary> libraries_;
  absl::flat_hash_map<const CodeSite*, std::vector<Named>> sites_;
  absl::flat_hash_map<uint64_t, FrameId> kernel_frames_;
  std::optional<KernelSymbols> kernel_symbols_;
  Named without_site_{};
};

}  // namespace pybpfprof
