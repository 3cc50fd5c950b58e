#pragma once

#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

#include "base/unique_fd.h"

namespace pybpfprof {

// A file that is either written whole or left as it was. Under sudo it belongs to the invoking user.
// "-" is standard output. That, a pipe and a device such as /dev/null are streams, which are written in place.
class OutputFile {
 public:
  // Throws Error now if the file could not be written later. Leaves nothing on disk.
  // The folder stays open, so that nobody can swap it for another in the meantime.
  explicit OutputFile(std::string path);

  // Replaces the file, as often as wanted; a stream is appended to. Throws Error, and passes on what `write` throws.
  void commit(const std::function<void(std::ostream&)>& write) const;
  void commit(std::string_view content) const;

  const std::string& path() const { return path_; }

  // What went into a stream cannot be replaced, so it should get no checkpoints.
  bool is_stream() const { return static_cast<bool>(stream_); }

 private:
  void resolve();
  void open_stream(int flags);

  std::string path_;
  UniqueFd folder_;
  std::string name_;  // In folder_.
  UniqueFd stream_;
};

}  // namespace pybpfprof
