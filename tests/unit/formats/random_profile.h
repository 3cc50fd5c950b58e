#pragma once

#include <random>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace pybpfprof {

// A profile with something of everything, and names that are awkward in some format.
inline Profile random_profile(uint32_t seed) {
  using namespace std::string_literals;
  static const std::vector<std::string> kNames = {"main",      "View.get", "<module>",     "a;b",        "line\nbreak",
                                                  "</script>", "\x1b[2J",  "q\"uo\\te",    "größe",      "関数",
                                                  "😀",        "# hash",   "f(int) const", "nul\0byte"s, "]]>&amp;"};
  std::mt19937 random(seed);
  const auto below = [&](size_t limit) { return static_cast<int>(random() % limit); };
  Profile profile;
  const auto name = [&](const std::string& ending = "") {
    return profile.intern(kNames[below(kNames.size())] + ending);
  };
  const auto library = [&] {
    return profile.intern(Library{profile.intern("/lib/libc.so.6"), profile.intern(below(2) ? "ab12" : "")});
  };

  std::vector<FrameId> frames = {profile.marker("[gc]"), profile.intern(Frame{FrameKind::kernel, name()})};
  for (int i = 0; i < 12; ++i) {
    const int first_line = 1 + below(3);
    frames.push_back(profile.intern(Frame{FrameKind::python, name(), name(".py"), first_line + below(4), first_line}));
  }
  frames.push_back(profile.intern(Frame{FrameKind::native, name(), name(".c"), 7, 5, library()}));
  frames.push_back(profile.intern(Frame{.kind = FrameKind::native, .library = library(), .offset = 1U + below(9999)}));

  std::vector<ThreadId> threads(1);
  for (int pid = 1, count = below(4); pid <= count; ++pid) {
    const ProcessId process = profile.add(
        Process{pid, 1 + below(999), name(), profile.intern("3.13.1"), below(2) ? name() : StringId{}, name(), name()});
    for (int i = 0; i < 2; ++i) threads.push_back(profile.add(Thread{process, pid * 10 + i, name()}));
  }

  profile.info = {.mode = static_cast<Mode>(below(4)),
                  .period = Duration(1 + below(20'000'000)),
                  .start = std::chrono::system_clock::from_time_t(below(2'000'000'000)),
                  .duration = Duration(random()),
                  .target = kNames[below(kNames.size())],
                  .samples_taken = random(),
                  .lost = {{"ring", 3}},
                  .degraded = {{"<deep>", 1}},
                  .skipped = {{9, "old\n", "too old"}},
                  .notes = {"a note"},
                  .blocked_loops = {{2, Duration(9), Duration(5), State::sleep, "7 <b>", {"f (a.py:1)", "g\n"}, 0}}};
  if (below(2)) profile.info.exact_cpu_time = Duration(below(3));
  Duration now{};
  for (int i = below(60); i > 0; --i) {
    SampleKey key{{}, threads[below(threads.size())], static_cast<State>(below(kStateCount))};
    for (int depth = below(8); depth > 0; --depth) key.stack = profile.push(key.stack, frames[below(frames.size())]);
    const Weight weight{1 + below(1000), below(3) == 0 ? below(50) : 0};
    profile.add(key, weight);
    profile.timeline.push_back({key, now, weight.periods * profile.info.period});
    now += profile.timeline.back().length + Duration(below(1000));
  }
  profile.sources["main.py"] = "\ndef main():\n  '</script>'\n";
  return profile;
}

}  // namespace pybpfprof
