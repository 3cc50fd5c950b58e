#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <vector>

#include "base/unique_fd.h"
#include "tui/screen.h"

namespace pybpfprof {

// The whole of the terminal on standard output, through ncurses. It is put back as it was by the destructor,
// and by any signal that would end the program without one. Only one may exist.
class Terminal {
 public:
  // Whether standard input and output are a terminal that can move its cursor.
  static bool is_available();

  // Throws Error.
  explicit Terminal(UniqueFd keyboard);
  ~Terminal();

  // Readable when a key was pressed or the size has changed.
  int events() const { return events_.get(); }

  // Never waits. Also takes note of a new size.
  std::optional<int> take_key();

  // Whether the terminal has gone away, as when a connection drops.
  bool is_closed() const;

  size_t height() const;
  void draw(const std::vector<ScreenLine>& lines);

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> keyboard_;
  UniqueFd resized_;
  UniqueFd events_;
};

}  // namespace pybpfprof
