#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"

// Whether profiling works here, step by step, and why not.
namespace pybpfprof {

struct Check {
  enum class Grade { ok, limited, failed };

  Grade grade = Grade::ok;
  std::string subject;
  std::string text;  // May hold text from a target.
  std::string remedy;

  static Check ok(std::string subject, std::string text) { return {Grade::ok, std::move(subject), std::move(text)}; }
  static Check failed(std::string subject, const Error& error) {
    return {Grade::failed, std::move(subject), error.what(), error.remedy()};
  }
};

bool any_failed(const std::vector<Check>& checks);

// Loads the programs of each mode unless something is known to be wrong, and samples no other process.
std::vector<Check> diagnose_machine();

// Ends at the first step that fails. If `can_record`, the last step is a short recording.
std::vector<Check> diagnose_process(int pid, bool can_record);

}  // namespace pybpfprof
