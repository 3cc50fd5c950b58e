#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <protozero/pbf_reader.hpp>

#include "base/text.h"
#include "formats/foreign_frame.h"
#include "formats/input_limits.h"
#include "formats/pprof.h"
#include "formats/pprof_details.h"
#include "formats/pprof_fields.h"
#include "formats/pprof_wire.h"

namespace pybpfprof {
namespace pprof {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

// 0 for a unit that is no time.
int64_t nanoseconds_in(std::string_view unit) {
  if (unit == "nanoseconds" || unit == "ns") return 1;
  if (unit == "microseconds" || unit == "us") return 1'000;
  if (unit == "milliseconds" || unit == "ms") return 1'000'000;
  return unit == "seconds" || unit == "s" ? 1'000'000'000 : 0;
}

bool is_table(uint32_t tag) {
  return tag <= ProfileField::string_table || tag == ProfileField::period_type ||
         (tag >= ProfileField::info && tag <= ProfileField::timeline);
}

class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : bytes_(bytes) {}

  Profile decode() && {
    try {
      read_tables();
    } catch (const protozero::exception&) {
      throw at_place(damage("a field is cut short or malformed"));
    } catch (const Error& error) {
      throw at_place(error);
    }
    return std::move(profile_);
  }

 private:
  struct Mapping {
    LibraryId library{};
    uint64_t start = 0;
    uint64_t file_offset = 0;
  };

  Error at_place(const Error& error) const {
    return {fmt::format("{} at byte {} of the unpacked pprof data: {}", part_, place_ - bytes_.data(), error.what()),
            error.remedy()};
  }

  // Fields can come in any order, and refer to later ones. So they are first sorted by number.
  void read_tables() {
    for (pbf_reader field(bytes_.data(), bytes_.size()); place_ = field.data().data(), field.next();) {
      if (field.wire_type() == pbf_wire_type::varint && field.tag() < numbers_.size()) {
        const uint32_t tag = field.tag();
        if (tag <= ProfileField::string_table) expect_type(field, pbf_wire_type::length_delimited);
        if (tag == ProfileField::time_nanos && numbers_[tag] != 0) {
          throw Error("a second profile starts here", "pprof files cannot be joined. Name each of them instead.");
        }
        numbers_[tag] = field.get_uint64();
      } else if (field.wire_type() == pbf_wire_type::length_delimited && is_table(field.tag())) {
        std::vector<std::string_view>& table = tables_[field.tag()];
        table.push_back(take_bytes(field));
        check_limit(table.size(), kMaxEntries, "entries in one table");
      } else {
        field.skip();
      }
    }
    for_each(ProfileField::string_table, "string", &Decoder::read_string);
    for_each(ProfileField::sample_type, "sample type", &Decoder::read_sample_type);
    if (strings_.empty() || strings_[0] != StringId{}) throw damage("the string table is missing");
    if (sample_types_.empty()) throw damage("there is no sample type");
    for_each(ProfileField::mapping, "mapping", &Decoder::read_mapping);
    for_each(ProfileField::function, "function", &Decoder::read_function);
    for_each(ProfileField::location, "location", &Decoder::read_location);
    choose_values();
    for_each(ProfileField::info, "recording details", &Decoder::read_info);
    for_each(ProfileField::sample, "sample", &Decoder::read_sample);
    for_each(ProfileField::timeline, "timeline", &Decoder::read_timeline);
    for_each(ProfileField::source, "source", &Decoder::read_source);
  }

  void for_each(uint32_t field, std::string_view part, void (Decoder::*read)(std::string_view)) {
    part_ = part;
    for (const std::string_view message : tables_[field]) {
      place_ = message.data();
      (this->*read)(message);
    }
    part_ = "header";
    place_ = bytes_.data();
  }

  template <typename Table>
  static const auto& entry(const Table& table, uint64_t id, std::string_view kind) {
    const auto found = table.find(id);
    if (found == table.end()) throw damage(fmt::format("there is no {} {}", kind, id));
    return found->second;
  }

  StringId string(uint64_t index) const {
    if (index >= strings_.size()) throw damage(fmt::format("there is no string {}", index));
    return strings_[index];
  }
  std::string_view text(uint64_t index) const { return profile_[string(index)]; }

  // A file holds each name once, but views spell it out for every frame and thread that has it.
  void count_names(std::initializer_list<StringId> names) {
    for (const StringId name : names) name_bytes_ += profile_[name].size();
    check_limit(name_bytes_, kMaxSummedNameBytes, "bytes in the names of all frames and threads");
  }

  void read_string(std::string_view bytes) {
    check_limit(bytes.size(), kMaxNameBytes, "bytes in one name");
    strings_.push_back(profile_.intern(valid_utf8(bytes)));
  }

  void read_sample_type(std::string_view message) {
    const auto fields = small_fields(message);
    sample_types_.emplace_back(text(fields[ValueTypeField::type]), text(fields[ValueTypeField::unit]));
  }

  void read_mapping(std::string_view message) {
    const auto fields = small_fields(message);
    const Library library{string(fields[MappingField::filename]), string(fields[MappingField::build_id])};
    mappings_[fields[MappingField::id]] = {profile_.intern(library), fields[MappingField::memory_start],
                                           fields[MappingField::file_offset]};
  }

  void read_function(std::string_view message) {
    const auto fields = small_fields(message);
    const uint64_t name = fields[FunctionField::name];
    functions_[fields[FunctionField::id]] = {.name = string(name != 0 ? name : fields[FunctionField::system_name]),
                                             .file = string(fields[FunctionField::filename]),
                                             .first_line = static_cast<int32_t>(fields[FunctionField::start_line])};
  }

  void read_location(std::string_view message) {
    uint64_t id = 0;
    uint64_t address = 0;
    Mapping mapping;
    std::optional<uint64_t> kind;
    std::vector<Frame> frames;  // Inlined calls, innermost first.
    for (pbf_reader field(message.data(), message.size()); field.next();) {
      switch (field.tag()) {
        case LocationField::id:
          id = take_number(field);
          break;
        case LocationField::address:
          address = take_number(field);
          break;
        case LocationField::kind:
          kind = take_number(field);
          break;
        case LocationField::mapping_id:
          if (const uint64_t number = take_number(field)) mapping = entry(mappings_, number, "mapping");
          break;
        case LocationField::line: {
          const auto line = small_fields(take_bytes(field));
          frames.push_back(entry(functions_, line[LineField::function_id], "function"));
          frames.back().line = static_cast<int32_t>(line[LineField::line]);
          check_limit(frames.size(), kMaxStackDepth, "frames in one stack");
          break;
        }
        default:
          field.skip();
      }
    }
    if (kind > static_cast<uint64_t>(FrameKind::marker)) throw damage("a frame is of no known kind");
    if (frames.empty()) frames.emplace_back();
    locations_[id] = {location_frames_.size(), frames.size()};
    for (Frame& frame : frames) {
      frame.library = mapping.library;
      if (frame.name == StringId{}) frame.offset = address - mapping.start + mapping.file_offset;
      if (kind) {
        frame.kind = static_cast<FrameKind>(*kind);
      } else {
        adopt_foreign(frame);
      }
      count_names({frame.name, frame.file, profile_[frame.library].path});
      location_frames_.push_back(profile_.intern(frame));
    }
    check_limit(location_frames_.size(), kMaxEntries, "entries in one table");
  }

  void adopt_foreign(Frame& frame) const {
    const bool in_kernel = profile_[profile_[frame.library].path].starts_with("[kernel");
    frame.kind = in_kernel ? FrameKind::kernel : guess_frame_kind(profile_[frame.name], profile_[frame.file]);
    if (frame.file != StringId{}) frame.library = {};  // "main.go:12" tells more than the binary's name does.
  }

  // Picks the values to read, and a period of which they are all whole multiples.
  void choose_values() {
    RecordingInfo& info = profile_.info;
    info.start += checked_time(numbers_[ProfileField::time_nanos], 3 * kLongestTime);
    info.duration = checked_time(numbers_[ProfileField::duration_nanos]);
    const auto column = [&](std::string_view type) -> std::optional<size_t> {
      const auto found = std::ranges::find(sample_types_, type, &ValueType::first);
      return found == sample_types_.end() ? std::nullopt : std::optional<size_t>(found - sample_types_.begin());
    };
    main_column_ = column(text(numbers_[ProfileField::default_sample_type])).value_or(sample_types_.size() - 1);
    tasks_column_ = column(kTasks);
    blame_column_ = column(kGilBlame);
    const auto [type, unit] = sample_types_[main_column_];
    const int64_t unit_length = nanoseconds_in(unit);
    if (unit_length == 0) {
      if (type != "samples") info.notes.push_back(fmt::format("The counts are {} ({}), not samples.", type, unit));
      return;
    }
    const bool waits = type == "off_cpu" || type == "delay";
    info.mode = waits ? Mode::off_cpu : type.starts_with("wall") ? Mode::wall : mode_named(type).value_or(Mode::cpu);

    for (const std::string_view message : tables_[ProfileField::period_type]) {
      const bool same_unit = text(small_fields(message)[ValueTypeField::unit]) == unit;
      divisor_ = same_unit ? checked_time(numbers_[ProfileField::period]).count() : 0;
    }
    if (tables_[ProfileField::period_type].empty()) divisor_ = 0;
    for_each(ProfileField::sample, "sample", &Decoder::fit_period);
    divisor_ = std::max<int64_t>(divisor_, 1);
    info.period = checked_time(divisor_, kLongestTime / unit_length) * unit_length;
  }

  void fit_period(std::string_view message) {
    values_.clear();
    for (pbf_reader field(message.data(), message.size()); field.next(SampleField::value);) take_values(field);
    if (const int64_t time = value(main_column_); time > 0) divisor_ = std::gcd(divisor_, time);
  }

  void take_values(pbf_reader& field) { take_numbers(field, values_, sample_types_.size(), "values in a sample"); }

  int64_t value(std::optional<size_t> column) const {
    if (values_.size() != sample_types_.size()) throw damage("values are missing");
    return column ? static_cast<int64_t>(values_[*column]) : 0;
  }

  void read_label(std::string_view message, Process& process, Thread& thread, State& state) {
    const auto fields = small_fields(message);
    const std::string_view key = text(fields[LabelField::key]);
    const StringId words = string(fields[LabelField::str]);
    const auto number = static_cast<int64_t>(fields[LabelField::num]);
    if (key == kPid) process.pid = static_cast<int>(number);
    if (key == kProcessStart) process.start_time = number;
    if (key == kProcess) process.name = words;
    if (key == kPython) process.python_version = words;
    if (key == kContainer) process.container = words;
    if (key == kPod) process.pod = words;
    if (key == kService) process.service = words;
    if (key == kTid || key == "thread id") thread.tid = static_cast<int>(number);
    if (key == kThread || key == "thread name" || key == "thread_name") thread.name = words;
    if (key == kState) state = state_named(profile_[words]).value_or(State::unknown);
  }

  // `labels` is the rest of a sample, from its first label on. Few of them differ.
  SampleKey read_labels(std::string_view labels) {
    const auto [entry, added] = keys_by_labels_.try_emplace(labels);
    if (!added) return entry->second;
    Process process;
    Thread thread;
    for (pbf_reader field(labels.data(), labels.size()); field.next(SampleField::label);) {
      read_label(take_bytes(field), process, thread, entry->second.state);
    }
    count_names({process.name, process.python_version, process.container, process.pod, process.service, thread.name});
    thread.process = profile_.intern(process);
    entry->second.thread = profile_.intern(thread);
    return entry->second;
  }

  void read_sample(std::string_view message) {
    location_ids_.clear();
    values_.clear();
    const char* labels = message.end();
    pbf_reader field(message.data(), message.size());
    for (const char* start = message.begin(); field.next(); start = field.data().data()) {
      if (field.tag() == SampleField::location_id) {
        take_numbers(field, location_ids_, kMaxStackDepth, "frames in one stack");
      } else if (field.tag() == SampleField::value) {
        take_values(field);
      } else {
        labels = std::min(labels, start);
        field.skip();
      }
    }
    frames_.clear();
    for (auto id = location_ids_.rbegin(); id != location_ids_.rend() && frames_.size() <= kMaxStackDepth; ++id) {
      const auto [first, count] = entry(locations_, *id, "location");
      for (size_t i = count; i > 0; --i) frames_.push_back(location_frames_[first + i - 1]);
    }
    SampleKey key = read_labels({labels, message.end()});
    key.stack = loader_.stack(frames_);
    const int64_t time = value(key.state == State::task && tasks_column_ ? tasks_column_ : main_column_);
    loader_.add(key, {time < 0 ? time : time / divisor_, value(blame_column_) / divisor_});
    sample_keys_.push_back(key);
  }

  void read_timeline(std::string_view packed) {
    const size_t numbers = std::ranges::count_if(packed, [](char byte) { return (byte & 0x80) == 0; });
    check_limit(profile_.timeline.size() + numbers / 3, kMaxTreeNodes, "spans in the timeline");
    const char* next = packed.begin();
    const auto take = [&] {
      return static_cast<uint64_t>(protozero::decode_zigzag64(protozero::decode_varint(&next, packed.end())));
    };
    // A span can begin a little before the recording does.
    for (uint64_t shifted_start = kLongestTime / 2; next < packed.end();) {
      const uint64_t sample = take();
      if (sample >= sample_keys_.size()) throw damage(fmt::format("there is no sample {}", sample));
      const Duration start = checked_time(shifted_start += take()) - Duration(kLongestTime / 2);
      profile_.timeline.push_back({sample_keys_[sample], start, checked_time(take(), kLongestTime / 4)});
    }
  }

  void read_source(std::string_view message) { profile_.sources.insert(decode_source(message)); }
  void read_info(std::string_view message) { decode_info(message, profile_.info); }

  using ValueType = std::pair<std::string_view, std::string_view>;

  std::string_view bytes_;
  std::string_view part_ = "field";  // With place_, what is being read.
  const char* place_ = bytes_.data();
  Profile profile_;
  SampleLoader loader_{profile_};

  std::array<uint64_t, 16> numbers_{};
  std::map<uint32_t, std::vector<std::string_view>> tables_;
  std::vector<StringId> strings_;
  std::vector<ValueType> sample_types_;
  absl::flat_hash_map<uint64_t, Mapping> mappings_;
  absl::flat_hash_map<uint64_t, Frame> functions_;
  absl::flat_hash_map<uint64_t, std::pair<uint32_t, uint32_t>> locations_;  // Start and count in location_frames_.
  std::vector<FrameId> location_frames_;
  absl::flat_hash_map<std::string_view, SampleKey> keys_by_labels_;
  std::vector<SampleKey> sample_keys_;
  size_t name_bytes_ = 0;

  size_t main_column_ = 0;
  std::optional<size_t> tasks_column_;
  std::optional<size_t> blame_column_;
  int64_t divisor_ = 1;  // The period, in the unit of the values.

  // Of the sample being read.
  std::vector<uint64_t> location_ids_;
  std::vector<uint64_t> values_;
  std::vector<FrameId> frames_;
};

}  // namespace
}  // namespace pprof

Profile decode_pprof(std::string_view bytes) { return pprof::Decoder(bytes).decode(); }

}  // namespace pybpfprof
