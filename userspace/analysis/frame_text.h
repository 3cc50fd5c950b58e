#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "profile/profile.h"

// How frames and labels read in every view. The text is raw: each writer escapes it in its own way.
namespace pybpfprof {

enum class Granularity : uint8_t { function, line };

// At function granularity all lines of a function become one frame, whose line is the function's first.
inline Frame at_granularity(Frame frame, Granularity granularity) {
  if (granularity == Granularity::function) frame.line = frame.first_line;
  return frame;
}

// What a flame graph's colours tell apart.
enum class Category : uint8_t { own, third_party, standard_library, native, kernel, waiting, marker };
Category category_of(const Profile& profile, const Frame& frame);

// Stands for the frames of a sample that has none. A marker without a name is called so.
constexpr std::string_view kNoStack = "[no stack]";

// The frame's name, or the offset of native code that has none.
std::string frame_name(const Profile& profile, const Frame& frame);

// "/srv/app.py:12" or "libc.so.6". Empty for kernel frames and markers.
std::string frame_place(const Profile& profile, const Frame& frame);

// As in folded stacks: "View.get (/srv/app.py:12)", "memcpy (libc.so.6)", "schedule_[k]", "[truncated]".
std::string frame_text(const Profile& profile, const Frame& frame);

// Without the folder that packages or the standard library are installed in: "django/urls/base.py".
std::string_view short_path(std::string_view path);
std::string short_frame_text(const Profile& profile, const Frame& frame);

// "12 gunicorn", "14 MainThread", and the first 12 digits of a container's id. Empty where nothing is known.
std::string process_text(const Profile& profile, ProcessId id);
std::string thread_text(const Profile& profile, ThreadId id);
std::string container_text(const Profile& profile, ProcessId id);

inline bool is_waiting(State state) { return state != State::unknown && !is_on_cpu(state); }

}  // namespace pybpfprof
