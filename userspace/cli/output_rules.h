#pragma once

#include <fmt/core.h>

#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "os/output_file.h"

// What holds for the outputs of every command, whether they are profiles or verdicts.
namespace pybpfprof {

// -f (`asked`) settles the only output. Of several, it settles those whose names (`named`) do not.
template <typename AnyFormat>
AnyFormat choose_format(const std::string& path, bool is_only, std::optional<AnyFormat> asked,
                        std::optional<AnyFormat> named, AnyFormat for_streams, const std::string& choices) {
  if (asked && (is_only || !named)) return *asked;
  if (named) return *named;
  if (path == "-" || path.starts_with("/dev/")) return for_streams;
  throw Error(fmt::format("the name '{}' does not tell its format", path),
              fmt::format("Use one of these endings, or name the format with -f: {}.", choices));
}

// Throws Error if writing one of `outputs` would replace another, or one of `inputs`.
void refuse_clashes(const std::vector<const OutputFile*>& outputs, const std::vector<std::string>& inputs);

// Tries every output, so that one failure does not cost the others. Then throws the first Error, if any.
void write_each(const auto& outputs, const auto& write) {
  std::exception_ptr first_failure;
  for (const auto& output : outputs) {
    try {
      write(output);
    } catch (const Error&) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

}  // namespace pybpfprof
