#pragma once

#include <sstream>
#include <string>

#include "profile/profile.h"

namespace pybpfprof {

// Builds small profiles by hand. A stack is written "main work", root first; each function has its own file.
struct Sketch {
  explicit Sketch(Duration period = std::chrono::milliseconds(10), Mode mode = Mode::wall) {
    profile.info = {.mode = mode, .period = period, .duration = std::chrono::seconds(1), .target = "pid 1"};
  }

  ThreadId thread(int pid, int tid, std::string_view name, std::string_view container = "") {
    const Process process{pid, 1000 + pid, profile.intern("python"), {}, profile.intern(container)};
    return profile.add(Thread{profile.add(process), tid, profile.intern(name)});
  }

  SampleKey add(const std::string& names, int64_t periods, State state = State::cpu, ThreadId thread = {},
                int line = 2) {
    SampleKey key{{}, thread, state};
    std::istringstream words(names);
    for (std::string name; words >> name;) {
      const Frame frame{FrameKind::python, profile.intern(name), profile.intern(name + ".py"), line, 1};
      key.stack = profile.push(key.stack, profile.intern(frame));
    }
    profile.add(key, {periods});
    return key;
  }

  Profile profile;
};

}  // namespace pybpfprof
