#include "base/error.h"

#include <fmt/core.h>

#include <system_error>

namespace pybpfprof {

Error os_error(std::string_view action, std::string remedy, int code) {
  return {fmt::format("{}: {}", action, std::generic_category().message(code)), std::move(remedy)};
}

}  // namespace pybpfprof
