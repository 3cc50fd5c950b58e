#pragma once

#include <fmt/core.h>

#include <string>

namespace pybpfprof {

struct PythonVersion {
  static constexpr int kUnknownPatch = -1;  // Before 3.11 a file does not tell.

  int major = 0;
  int minor = 0;
  int patch = kUnknownPatch;
  bool free_threaded = false;

  // The minor version and the flavour: what has one layout, but for small moves.
  PythonVersion series() const { return {major, minor, kUnknownPatch, free_threaded}; }

  // "3.9", "3.13.2", "3.14.0t".
  std::string text() const {
    const std::string patch_text = patch == kUnknownPatch ? "" : fmt::format(".{}", patch);
    return fmt::format("{}.{}{}{}", major, minor, patch_text, free_threaded ? "t" : "");
  }

  bool operator==(const PythonVersion&) const = default;
};

}  // namespace pybpfprof
