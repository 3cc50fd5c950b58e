#pragma once

#include <string>
#include <vector>

#include "profile/profile.h"

namespace pybpfprof {

// A sample is kept if it passes every list that is not empty, by matching any one of its entries.
struct Filter {
  // A number, or a name with the shell's wildcards.
  std::vector<std::string> processes;
  std::vector<std::string> threads;
  std::vector<std::string> containers;  // The start of a container's or pod's id, or a service's name.
  std::vector<std::string> states;      // Also "running" and "waiting", for all states of that kind.

  // Regular expressions in RE2's syntax, searched for in frames as folded stacks write them.
  std::vector<std::string> focus;   // Keeps the stacks that have such a frame.
  std::vector<std::string> ignore;  // Drops them.
  std::vector<std::string> hide;    // Drops only the frames, whose self time goes to their callers.

  // As options: "--state sleep --focus parse". Empty if the filter keeps everything.
  std::string describe() const;
};

// Throws Error for an unknown state or a malformed expression.
void check_filter(const Filter& filter);

Profile filtered(const Profile& profile, const Filter& filter);

// The expression that matches just this text.
std::string literal_pattern(std::string_view text);

}  // namespace pybpfprof
