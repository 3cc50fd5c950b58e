#pragma once

#include <string>
#include <string_view>

namespace pybpfprof {

// The same bytes always give the same result.
std::string gzip(std::string_view bytes);

}  // namespace pybpfprof
