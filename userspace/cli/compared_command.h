#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "profile/profile.h"
#include "recorder/record_options.h"

namespace pybpfprof {

class Interrupted : public Error {
 public:
  Interrupted() : Error("the comparison was interrupted", "--max-time and --runs make it end sooner by itself.") {}
};

// One side of `compare`: a shell command and its recordings so far.
class ComparedCommand {
 public:
  // Recordings are also written to `save_folder`/`side`, unless `save_folder` is empty.
  ComparedCommand(std::string side, const std::string& command, RecordOptions sampling, const std::string& save_folder);

  // Each runs the command once. They throw Error if it fails or runs no Python, and Interrupted on a signal.
  void warm_up() const { record(); }
  void measure();

  const std::vector<Profile>& runs() const { return runs_; }

 private:
  Profile record() const;

  std::string side_;
  RecordOptions options_;
  std::string folder_;
  std::vector<Profile> runs_;
};

}  // namespace pybpfprof
