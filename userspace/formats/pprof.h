#pragma once

#include <string>
#include <string_view>

#include "profile/profile.h"

// pprof is the stored form. docs/formats.md lists its sample types and labels.
namespace pybpfprof {

enum class PprofContent {
  everything,  // For files: decode_pprof() gives the same profile back.
  standard,    // For servers: only what profile.proto defines, so no source text and no timeline.
};

// The message's bytes, not yet compressed; see gzip().
std::string encode_pprof(const Profile& profile, PprofContent content = PprofContent::everything);

// Reads ours and other tools'. Throws Error with the place of the damage.
Profile decode_pprof(std::string_view bytes);

}  // namespace pybpfprof
