#pragma once

#include <string>
#include <vector>

#include "formats/series.h"

namespace pybpfprof {

// `labels` are KEY=VALUE; the last value of a key counts. An empty `host` stands for this machine's name.
// Throws Error for what a server would refuse.
Origin make_origin(std::string host, const std::vector<std::string>& labels);

// Dots become underscores, so that queries need no quotes.
std::string pyroscope_label_name(std::string name);

}  // namespace pybpfprof
