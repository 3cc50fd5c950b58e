#pragma once

#include <string>
#include <vector>

#include "analysis/comparison.h"
#include "formats/diff_report.h"
#include "os/output_file.h"

namespace CLI {
class App;
}

namespace pybpfprof {

// What `diff` and `compare` share, as typed.
struct JudgingOptions {
  std::string fail_above = "5%";
  std::vector<std::string> budgets;
  std::vector<std::string> outputs;
  std::string format;

  // Throws Error.
  ComparisonOptions parse() const;
};

// Adds --fail-above, --budget, --config, -o and -f. `options` must outlive `command`.
void add_judging_options(CLI::App& command, JudgingOptions& options);

// Where a verdict goes.
class VerdictOutputs {
 public:
  // Throws Error now for a name with no known format, or a file that cannot be written or is one of `inputs`.
  VerdictOutputs(const JudgingOptions& options, const std::vector<std::string>& inputs);

  // Writes them all, and returns the exit status.
  int report(const Comparison& comparison) const;

 private:
  std::vector<std::pair<OutputFile, DiffFormat>> outputs_;
};

}  // namespace pybpfprof
