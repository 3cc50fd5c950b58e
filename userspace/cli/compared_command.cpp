#include "cli/compared_command.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <filesystem>
#include <sstream>

#include "base/text.h"
#include "cli/tell.h"
#include "formats/output.h"
#include "push/spool.h"
#include "recorder/recorder.h"

namespace pybpfprof {
namespace {

// Holds a command's output, which matters only if it fails.
class CommandLog {
 public:
  CommandLog()
      : file_(open(std::filesystem::temp_directory_path().c_str(), O_TMPFILE | O_RDWR | O_APPEND | O_CLOEXEC, 0600)) {
    if (!file_) throw os_error("cannot make a temporary file", "Set TMPDIR to a folder that you may write.");
  }

  int fd() const { return file_.get(); }

  void print_end() const {
    constexpr off_t kShownBytes = 4000;
    const off_t start = std::max<off_t>(lseek(fd(), 0, SEEK_END) - kShownBytes, 0);
    std::string text(kShownBytes, '\0');
    text.resize(std::max<ssize_t>(pread(fd(), text.data(), text.size(), start), 0));
    if (start > 0) text.replace(0, text.find('\n') + 1, "...\n");
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) tell("| {}\n", printable(line));
  }

 private:
  UniqueFd file_;
};

}  // namespace

ComparedCommand::ComparedCommand(std::string side, const std::string& command, RecordOptions sampling,
                                 const std::string& save_folder)
    : side_(std::move(side)), options_(std::move(sampling)) {
  // Input that the first run used up would make the later ones do less.
  options_.target.command = {"/bin/sh", "-c", "exec </dev/null; " + command};
  if (save_folder.empty()) return;
  folder_ = std::filesystem::path(save_folder) / side_;
  create_spool(folder_);
  if (!std::filesystem::is_empty(folder_)) {
    throw Error(fmt::format("{} is not empty", folder_),
                "Old runs would be mixed with the new. Remove it, or --save elsewhere.");
  }
}

void ComparedCommand::measure() {
  runs_.push_back(record());
  if (folder_.empty()) return;
  write_output(runs_.back(), Output(fmt::format("{}/{:04}.pb.gz", folder_, runs_.size()), Format::pprof));
}

Profile ComparedCommand::record() const {
  const CommandLog log;
  RecordOptions options = options_;
  options.command_output = log.fd();
  Recorder recorder(options);
  if (recorder.run_until(TimePoint::max()) == Recorder::Stop::signal) throw Interrupted();
  Profile profile = recorder.finish();

  constexpr int kNotFound = 127;
  const int status = recorder.command_status().value_or(-1);
  if (status != 0) {
    if (isatty(STDERR_FILENO) != 0) tell("\033[K");  // Progress may be showing.
    log.print_end();
    throw Error(fmt::format("the {} command failed with status {}", side_, status),
                status == kNotFound
                    ? "sudo resets PATH, so give a virtualenv's programs by their path, as in .venv/bin/pytest."
                    : "A run that fails says nothing about speed. Make it pass on both sides.");
  }
  if (recorder.python_processes_seen() == 0) {
    const std::vector<SkippedProcess>& skipped = profile.info.skipped;
    throw Error(fmt::format("the {} command ran no Python that could be profiled", side_),
                skipped.empty() ? "Python must descend from the command, which it does not under docker run or ssh."
                                : skipped.front().reason);
  }
  return profile;
}

}  // namespace pybpfprof
