#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "analysis/measure.h"
#include "formats/pprof.h"
#include "formats/pprof_details.h"
#include "formats/pprof_fields.h"

namespace pybpfprof {
namespace pprof {
namespace {

using protozero::pbf_writer;

// Every table is numbered in the order of first use, so the bytes do not depend on the profile's ids.
class Encoder {
 public:
  Encoder(const Profile& profile, PprofContent content)
      : profile_(profile), complete_(content == PprofContent::everything), location_ids_(profile.frames().size()) {
    string_id("");
    for (const Measure measure : {Measure::tasks, Measure::gil_blame}) {
      if (total_of(profile, measure) != 0) extra_measures_.push_back(measure);
    }
  }

  std::string encode() && {
    add_header();
    for (const Sample& sample : profile_.samples()) add_sample(sample);
    if (complete_) {
      add_timeline();
      add_info(message_, profile_.info);
      for (const auto& [file, text] : profile_.sources) add_source(message_, file, text);
    }
    for (size_t i = 0; i < locations_.size(); ++i) add_location(i + 1, profile_[locations_[i]]);
    for (const std::string_view text : strings_)
      message_.add_string(ProfileField::string_table, text.data(), text.size());
    return std::move(bytes_);
  }

 private:
  int64_t string_id(std::string_view text) {
    const auto [entry, added] = string_ids_.try_emplace(text, strings_.size());
    if (added) strings_.push_back(text);
    return entry->second;
  }

  void add_value_type(uint32_t field, std::string_view type, std::string_view unit) {
    pbf_writer value_type(message_, field);
    value_type.add_int64(ValueTypeField::type, string_id(type));
    value_type.add_int64(ValueTypeField::unit, string_id(unit));
  }

  bool is_timed() const { return profile_.info.period != Duration{}; }

  void add_header() {
    const RecordingInfo& info = profile_.info;
    const std::string_view type = is_timed() ? sample_type_of(info.mode) : "samples";
    const std::string_view unit = is_timed() ? "nanoseconds" : "count";
    if (is_timed()) add_value_type(ProfileField::sample_type, "samples", "count");
    add_value_type(ProfileField::sample_type, type, unit);
    for (const Measure measure : extra_measures_) {
      add_value_type(ProfileField::sample_type, measure == Measure::tasks ? kTasks : kGilBlame, unit);
    }
    message_.add_int64(ProfileField::default_sample_type, string_id(type));
    add_value_type(ProfileField::period_type, type, unit);
    message_.add_int64(ProfileField::period, info.period.count());
    message_.add_int64(ProfileField::time_nanos, Duration(info.start.time_since_epoch()).count());
    message_.add_int64(ProfileField::duration_nanos, info.duration.count());
  }

  // Encoded fields of a sample, ready to be appended.
  const std::string& labels(const SampleKey& key) {
    const auto [entry, added] = labels_.try_emplace(SampleKey{{}, key.thread, key.state});
    if (!added) return entry->second;
    pbf_writer sample(entry->second);
    const auto add = [&](std::string_view name, uint32_t field, int64_t value) {
      if (value == 0) return;
      pbf_writer label(sample, SampleField::label);
      label.add_int64(LabelField::key, string_id(name));
      label.add_int64(field, value);
    };
    const Thread& thread = profile_[key.thread];
    const Process& process = profile_[thread.process];
    add(kPid, LabelField::num, process.pid);
    add(kProcessStart, LabelField::num, process.start_time);
    add(kTid, LabelField::num, thread.tid);
    for (const auto& [name, text] : {std::pair(kProcess, process.name),
                                     {kPython, process.python_version},
                                     {kContainer, process.container},
                                     {kPod, process.pod},
                                     {kService, process.service},
                                     {kThread, thread.name}}) {
      add(name, LabelField::str, string_id(profile_[text]));
    }
    add(kState, LabelField::str, string_id(name_of(key.state)));
    return entry->second;
  }

  void add_sample(const Sample& sample) {
    scratch_.clear();
    pbf_writer fields(scratch_);
    {
      protozero::packed_field_uint64 ids(fields, SampleField::location_id);
      for (StackId stack = sample.key.stack; stack != StackId{}; stack = profile_[stack].caller) {
        uint32_t& id = location_ids_[index_of(profile_[stack].frame)];
        if (id == 0) {
          locations_.push_back(profile_[stack].frame);
          id = locations_.size();
        }
        ids.add_element(id);
      }
    }
    {
      protozero::packed_field_int64 values(fields, SampleField::value);
      const int64_t unit = std::max<int64_t>(profile_.info.period.count(), 1);
      if (is_timed()) values.add_element(weight_of(sample, Measure::threads));
      values.add_element(weight_of(sample, Measure::threads) * unit);
      for (const Measure measure : extra_measures_) values.add_element(weight_of(sample, measure) * unit);
    }
    message_.add_message(ProfileField::sample, scratch_ += labels(sample.key));
  }

  void add_timeline() {
    if (profile_.timeline.empty()) return;
    absl::flat_hash_map<SampleKey, int64_t> indexes;
    for (const Sample& sample : profile_.samples()) indexes.try_emplace(sample.key, indexes.size());
    for (const TimelineSpan& span : profile_.timeline) {
      if (indexes.try_emplace(span.key, indexes.size()).second) add_sample({span.key});
    }
    protozero::packed_field_sint64 numbers(message_, ProfileField::timeline);
    Duration last{};
    for (const TimelineSpan& span : profile_.timeline) {
      numbers.add_element(indexes[span.key]);
      numbers.add_element((span.start - std::exchange(last, span.start)).count());
      numbers.add_element(span.length.count());
    }
  }

  uint64_t function_id(const Frame& frame) {
    const auto [entry, added] =
        functions_.try_emplace({frame.name, frame.file, frame.first_line}, functions_.size() + 1);
    if (added) {
      // No system_name: given one, `go tool pprof` takes "<module>" for a C++ template and strips it to nothing.
      pbf_writer function(message_, ProfileField::function);
      function.add_uint64(FunctionField::id, entry->second);
      function.add_int64(FunctionField::name, string_id(profile_[frame.name]));
      function.add_int64(FunctionField::filename, string_id(profile_[frame.file]));
      function.add_int64(FunctionField::start_line, frame.first_line);
    }
    return entry->second;
  }

  // Frames with no library share a nameless mapping, whose has_functions keeps readers from looking for a binary.
  uint64_t mapping_id(LibraryId library) {
    const auto [entry, added] = mappings_.try_emplace(library, mappings_.size() + 1);
    if (added) {
      pbf_writer mapping(message_, ProfileField::mapping);
      mapping.add_uint64(MappingField::id, entry->second);
      mapping.add_uint64(MappingField::memory_limit, uint64_t{1} << 47);
      mapping.add_int64(MappingField::filename, string_id(profile_[profile_[library].path]));
      mapping.add_int64(MappingField::build_id, string_id(profile_[profile_[library].build_id]));
      mapping.add_bool(MappingField::has_functions, true);
    }
    return entry->second;
  }

  void add_location(uint64_t id, const Frame& frame) {
    const uint64_t mapping = mapping_id(frame.library);
    const uint64_t function = frame.name == StringId{} && frame.file == StringId{} ? 0 : function_id(frame);
    pbf_writer location(message_, ProfileField::location);
    location.add_uint64(LocationField::id, id);
    location.add_uint64(LocationField::mapping_id, mapping);
    if (frame.offset != 0) location.add_uint64(LocationField::address, frame.offset);
    if (complete_) location.add_uint32(LocationField::kind, static_cast<uint32_t>(frame.kind));
    if (function == 0) return;
    pbf_writer line(location, LocationField::line);
    line.add_uint64(LineField::function_id, function);
    line.add_int64(LineField::line, frame.line);
  }

  const Profile& profile_;
  bool complete_;
  std::vector<Measure> extra_measures_;
  std::string bytes_;
  pbf_writer message_{bytes_};
  std::string scratch_;
  std::vector<std::string_view> strings_;
  absl::flat_hash_map<std::string_view, int64_t> string_ids_;
  std::vector<uint32_t> location_ids_;  // By frame id; 0 until it is used.
  std::vector<FrameId> locations_;
  absl::flat_hash_map<std::tuple<StringId, StringId, int32_t>, uint64_t> functions_;
  absl::flat_hash_map<LibraryId, uint64_t> mappings_;
  absl::flat_hash_map<SampleKey, std::string> labels_;
};

}  // namespace
}  // namespace pprof

std::string encode_pprof(const Profile& profile, PprofContent content) {
  return pprof::Encoder(profile, content).encode();
}

}  // namespace pybpfprof
