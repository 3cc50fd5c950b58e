#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/child_index.h"
#include "base/intern_table.h"
#include "profile/recording_info.h"
#include "profile/state.h"

namespace pybpfprof {

// Id 0 of each kind means "none": the empty string, the empty stack, an unnamed thread of an unnamed process.
enum class StringId : uint32_t {};
enum class LibraryId : uint32_t {};
enum class FrameId : uint32_t {};
enum class StackId : uint32_t {};
enum class ProcessId : uint32_t {};
enum class ThreadId : uint32_t {};

enum class FrameKind : uint8_t { python, native, kernel, marker };
std::string_view name_of(FrameKind kind);

struct Library {
  StringId path{};
  StringId build_id{};  // In hexadecimal.

  bool operator==(const Library&) const = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Library& library) {
    return H::combine(std::move(hash), library.path, library.build_id);
  }
};

struct Frame {
  FrameKind kind = FrameKind::python;
  StringId name{};  // A marker's includes its brackets. Empty for native code outside every symbol.
  StringId file{};  // The source file. Native frames have one only where there is debug information.
  int32_t line = 0;
  int32_t first_line = 0;  // Where the function starts.
  LibraryId library{};
  uint64_t offset = 0;  // In the library; set only where there is no name.

  bool operator==(const Frame&) const = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Frame& f) {
    return H::combine(std::move(hash), f.kind, f.name, f.file, f.line, f.first_line, f.library, f.offset);
  }
};

// A stack is its innermost frame and the stack of its callers, whose id is always the smaller one.
struct Stack {
  StackId caller{};
  FrameId frame{};
};

struct Process {
  int pid = 0;
  int64_t start_time = 0;  // Nanoseconds after boot of its fork or exec. Tells apart processes with one pid.
  StringId name{};
  StringId python_version{};
  StringId container{};
  StringId pod{};
  StringId service{};
};

struct Thread {
  ProcessId process{};
  int tid = 0;
  StringId name{};
};

// In sampling periods.
struct Weight {
  int64_t periods = 0;
  int64_t gil_blame = 0;  // How long other threads waited for the GIL while this stack held it.

  Weight& operator+=(const Weight& other) {
    periods += other.periods;
    gil_blame += other.gil_blame;
    return *this;
  }
};

struct SampleKey {
  StackId stack{};
  ThreadId thread{};
  State state = State::unknown;

  bool operator==(const SampleKey&) const = default;
  template <typename H>
  friend H AbslHashValue(H hash, const SampleKey& key) {
    return H::combine(std::move(hash), key.stack, key.thread, key.state);
  }
};

struct Sample {
  SampleKey key;
  Weight weight;
};

// A stretch of one thread's time, counted from the start of the recording.
struct TimelineSpan {
  SampleKey key;
  Duration start{};
  Duration length{};
};

// The one model behind every view. Process, thread, container and state are labels; only a writer makes frames of them.
class Profile {
 public:
  Profile();
  Profile(Profile&&) = default;
  Profile& operator=(Profile&&) = default;

  // The text must be valid UTF-8; see valid_utf8(). It may hold any character, so each writer escapes it.
  StringId intern(std::string_view text);
  LibraryId intern(const Library& library) { return libraries_.intern(library); }
  FrameId intern(const Frame& frame) { return frames_.intern(frame); }
  FrameId marker(std::string_view bracketed) { return intern(Frame{FrameKind::marker, intern(bracketed)}); }
  StackId push(StackId caller, FrameId frame) {
    const auto [stack, added] = stack_ids_.child(index_of(caller), index_of(frame));
    if (added) stacks_.push_back({caller, frame});
    return static_cast<StackId>(stack);
  }

  // A process with a known start can rename itself, so the labels that it is given last count.
  ProcessId intern(const Process& process);
  ThreadId intern(const Thread& thread);

  // Always a new one, for a recording, which can learn a name after the samples.
  ProcessId add(const Process& process);
  ThreadId add(const Thread& thread);

  void add(const SampleKey& key, const Weight& weight);

  std::string_view operator[](StringId id) const { return strings_[index_of(id)]; }
  const Library& operator[](LibraryId id) const { return libraries_[id]; }
  const Frame& operator[](FrameId id) const { return frames_[id]; }
  const Stack& operator[](StackId id) const { return stacks_[index_of(id)]; }
  const Process& operator[](ProcessId id) const { return processes_[index_of(id)]; }
  const Thread& operator[](ThreadId id) const { return threads_[index_of(id)]; }
  Process& operator[](ProcessId id) { return processes_[index_of(id)]; }
  Thread& operator[](ThreadId id) { return threads_[index_of(id)]; }

  // Indexed by id. They can hold entries that no sample uses.
  const std::deque<std::string>& strings() const { return strings_; }
  const std::vector<Frame>& frames() const { return frames_.values(); }
  const std::vector<Stack>& stacks() const { return stacks_; }
  const std::vector<Process>& processes() const { return processes_; }
  const std::vector<Thread>& threads() const { return threads_; }

  // One for each key, in the order of their first appearance.
  const std::vector<Sample>& samples() const { return samples_; }
  int64_t total_periods() const { return total_.periods; }
  int64_t task_periods() const { return task_periods_; }  // A part of the total.
  int64_t total_gil_blame() const { return total_.gil_blame; }

  // Root first.
  std::vector<FrameId> frames_of(StackId stack) const;

  RecordingInfo info;
  std::vector<TimelineSpan> timeline;          // Kept only on request.
  std::map<std::string, std::string> sources;  // File name to text, for the files whose source may be shown.

 private:
  using ProcessKey = std::tuple<int, int64_t, StringId, StringId, StringId, StringId, StringId>;
  static ProcessKey key_of(const Process& process);

  std::deque<std::string> strings_;  // A deque, so that the views in string_ids_ stay valid.
  absl::flat_hash_map<std::string_view, StringId> string_ids_;
  InternTable<LibraryId, Library> libraries_;
  InternTable<FrameId, Frame> frames_;
  std::vector<Stack> stacks_{1};
  ChildIndex stack_ids_;
  std::vector<Process> processes_{1};
  std::vector<Thread> threads_{1};
  absl::flat_hash_map<ProcessKey, ProcessId> process_ids_;  // These two are filled only by intern().
  absl::flat_hash_map<std::tuple<ProcessId, int, StringId>, ThreadId> thread_ids_;
  size_t indexed_processes_ = 0;
  size_t indexed_threads_ = 0;
  std::vector<Sample> samples_;
  absl::flat_hash_map<SampleKey, uint32_t> sample_indexes_;
  Weight total_;
  int64_t task_periods_ = 0;
};

}  // namespace pybpfprof
