#pragma once

#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>
#include <utility>

#include "profile/recording_info.h"

// Our own fields for what profile.proto has no place for: a recording's details, and source text.
namespace pybpfprof::pprof {

void add_info(protozero::pbf_writer& profile, const RecordingInfo& info);
void add_source(protozero::pbf_writer& profile, const std::string& file, const std::string& text);

// These throw as the functions of pprof_wire.h do.
void decode_info(std::string_view message, RecordingInfo& info);
std::pair<std::string, std::string> decode_source(std::string_view message);

}  // namespace pybpfprof::pprof
