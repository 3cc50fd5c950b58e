#include "formats/pstats.h"

#include <algorithm>
#include <bit>
#include <ostream>

#include "base/text.h"

namespace pybpfprof {
namespace {

// The few types of Python's marshal format that pstats needs.
struct Marshal {
  static_assert(std::endian::native == std::endian::little);

  template <typename T>
  void raw(T value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void begin_dict() { bytes += '{'; }
  void end_dict() { bytes += '0'; }
  void begin_tuple(uint8_t size) {
    bytes += ')';
    raw(size);
  }
  void integer(int64_t value) {
    bytes += 'i';
    raw(static_cast<int32_t>(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX)));
  }
  void real(double value) {
    bytes += 'g';
    raw(value);
  }
  void text(std::string_view value) {
    bytes += 'u';
    raw(static_cast<uint32_t>(value.size()));
    bytes += value;
  }

  // A value that is written once with remember() can be repeated by its number, in the order of remembering.
  void remember(size_t start) { bytes[start] = static_cast<char>(bytes[start] | 0x80); }
  void repeat(uint32_t number) {
    bytes += 'r';
    raw(number);
  }

  std::string bytes;
};

// The time of a function, or of a function under one caller.
struct CallTime {
  uint32_t caller = 0;
  uint32_t last_path = UINT32_MAX;  // So that recursion counts once in each sample.
  int64_t self = 0;
  int64_t total = 0;
};

class PstatsWriter {
 public:
  PstatsWriter(const Profile& profile, const CallPaths& paths)
      : profile_(profile),
        paths_(paths),
        functions_(paths.frames().size()),
        key_numbers_(functions_.size(), UINT32_MAX) {}

  void write(std::ostream& out, Measure measure) {
    const std::vector<std::vector<Call>> calls = calls_by_callee(measure);
    marshal_.begin_dict();
    for (uint32_t callee = 0; callee < calls.size(); ++callee) {
      add_entry(callee, functions_[callee], 5);
      marshal_.begin_dict();
      for (auto call = calls[callee].begin(); call != calls[callee].end();) {
        CallTime time{call->caller};
        for (; call != calls[callee].end() && call->caller == time.caller; ++call) add(time, *call, measure);
        add_entry(time.caller, time, 4);
      }
      marshal_.end_dict();
      out << std::exchange(marshal_.bytes, "");
    }
    marshal_.end_dict();
    out << marshal_.bytes;
  }

 private:
  struct Call {
    uint32_t caller;
    uint32_t path : 31;
    uint32_t innermost : 1;
  };

  void add(CallTime& time, const Call& call, Measure measure) const {
    const int64_t weight = weight_of(*paths_.paths()[call.path].sample, measure);
    if (std::exchange(time.last_path, uint32_t{call.path}) != call.path) time.total += weight;
    if (call.innermost) time.self += weight;
  }

  // Also sums up functions_.
  std::vector<std::vector<Call>> calls_by_callee(Measure measure) {
    std::vector<std::vector<Call>> calls(functions_.size());
    for (uint32_t path = 0; path < paths_.paths().size(); ++path) {
      const std::span<const uint32_t> frames = paths_.paths()[path].frames;
      for (size_t depth = 0; depth < frames.size(); ++depth) {
        const Call call{depth == 0 ? 0 : frames[depth - 1], path, depth + 1 == frames.size()};
        add(functions_[frames[depth]], call, measure);
        if (depth != 0) calls[frames[depth]].push_back(call);
      }
    }
    for (std::vector<Call>& list : calls) std::ranges::stable_sort(list, {}, &Call::caller);
    return calls;
  }

  // (file, line, name). "~" is what cProfile gives code that has no file.
  void add_key(uint32_t index) {
    if (key_numbers_[index] != UINT32_MAX) return marshal_.repeat(key_numbers_[index]);
    key_numbers_[index] = keys_written_++;
    const PathFrame& shown = paths_.frames()[index];
    const bool has_file = shown.frame.kind == FrameKind::python && shown.frame.file != StringId{};
    const size_t start = marshal_.bytes.size();
    marshal_.begin_tuple(3);
    marshal_.remember(start);
    marshal_.text(has_file ? printable(profile_[shown.frame.file]) : "~");
    marshal_.integer(has_file ? shown.frame.line : 0);
    marshal_.text(printable(has_file ? shown.name : shown.text));  // pstats prints them as they are.
  }

  void add_entry(uint32_t function, const CallTime& time, uint8_t tuple_size) {
    const double period = profile_.info.period == Duration{} ? 1 : to_seconds(profile_.info.period);
    add_key(function);
    marshal_.begin_tuple(tuple_size);
    marshal_.integer(time.total);
    marshal_.integer(time.total);
    marshal_.real(time.self * period);
    marshal_.real(time.total * period);
  }

  const Profile& profile_;
  const CallPaths& paths_;
  std::vector<CallTime> functions_;
  std::vector<uint32_t> key_numbers_;
  uint32_t keys_written_ = 0;
  Marshal marshal_;
};

}  // namespace

void write_pstats(std::ostream& out, const Profile& profile, const ViewOptions& view) {
  const Measure measure = view.measures(profile).front();
  const CallPaths paths(profile, {measure, view.by.value_or(std::vector<Group>{}),
                                  view.granularity.value_or(Granularity::function), false});
  PstatsWriter(profile, paths).write(out, measure);
}

}  // namespace pybpfprof
