#include "cli/output_rules.h"

#include <filesystem>
#include <set>

namespace pybpfprof {

void refuse_clashes(const std::vector<const OutputFile*>& outputs, const std::vector<std::string>& inputs) {
  namespace fs = std::filesystem;
  std::set<fs::path> places;
  for (const OutputFile* output : outputs) {
    const std::string& path = output->path();
    if (output->is_stream() && path != "-") continue;
    std::error_code missing;
    const fs::path place = fs::weakly_canonical(fs::absolute(path, missing), missing);
    if (!places.insert(missing ? fs::path(path) : place).second) {
      throw Error(fmt::format("the output {} is given twice", path), "Give each output a name of its own.");
    }
    for (const std::string& input : inputs) {
      if (output->is_stream() || !fs::equivalent(input, path, missing)) continue;
      throw Error(fmt::format("{} is both an input and an output", path), "Give the output another name or folder.");
    }
  }
}

}  // namespace pybpfprof
