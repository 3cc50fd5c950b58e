#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "formats/format.h"
#include "formats/view_options.h"
#include "os/output_file.h"
#include "profile/profile.h"

namespace pybpfprof {

// A place for a profile. Making one checks that it can be written, and throws Error if not.
struct Output {
  Output(std::string path, Format format) : file(std::move(path)), format(format) {}

  const std::string& path() const { return file.path(); }

  OutputFile file;
  Format format;
};

// Outputs in the current folder that are named after this moment, and replace nothing.
std::vector<Output> new_outputs(const std::vector<Format>& formats);

// Writes the file whole, or throws Error and leaves it as it was. May be repeated.
void write_output(const Profile& profile, const Output& output, const ViewOptions& view = {});

void write_format(std::ostream& out, const Profile& profile, Format format, const ViewOptions& view = {});

}  // namespace pybpfprof
