#include "formats/pprof_details.h"

#include "base/text.h"
#include "formats/input_limits.h"
#include "formats/pprof_fields.h"
#include "formats/pprof_wire.h"

namespace pybpfprof::pprof {
namespace {

using protozero::pbf_reader;
using protozero::pbf_writer;

void add_text(pbf_writer& message, uint32_t field, std::string_view text) {
  message.add_string(field, text.data(), text.size());
}

void add_pair(pbf_writer& parent, uint32_t field, std::string_view name, uint64_t number, std::string_view text = "") {
  pbf_writer pair(parent, field);
  add_text(pair, PairField::name, name);
  pair.add_uint64(PairField::number, number);
  add_text(pair, PairField::text, text);
}

void add_blocked_loop(pbf_writer& info, const BlockedLoop& loop) {
  pbf_writer fields(info, InfoField::blocked_loop);
  fields.add_uint64(BlockedLoopField::count, loop.count);
  fields.add_int64(BlockedLoopField::total_nanos, loop.total.count());
  fields.add_int64(BlockedLoopField::longest_nanos, loop.longest.count());
  add_text(fields, BlockedLoopField::state, name_of(loop.state));
  add_text(fields, BlockedLoopField::thread, loop.thread);
  for (const std::string& frame : loop.frames) add_text(fields, BlockedLoopField::frame, frame);
  if (loop.own_frame) fields.add_uint64(BlockedLoopField::own_frame, *loop.own_frame);
}

struct Pair {
  explicit Pair(std::string_view message) {
    for (pbf_reader field(message.data(), message.size()); field.next();) {
      switch (field.tag()) {
        case PairField::name:
          name = valid_utf8(take_bytes(field));
          break;
        case PairField::number:
          number = take_number(field);
          break;
        case PairField::text:
          text = valid_utf8(take_bytes(field));
          break;
        default:
          field.skip();
      }
    }
  }

  std::string name;
  uint64_t number = 0;
  std::string text;
};

BlockedLoop read_blocked_loop(std::string_view message) {
  BlockedLoop loop;
  for (pbf_reader field(message.data(), message.size()); field.next();) {
    switch (const uint32_t tag = field.tag()) {
      case BlockedLoopField::count:
        loop.count = take_number(field);
        break;
      case BlockedLoopField::total_nanos:
      case BlockedLoopField::longest_nanos:
        (tag == BlockedLoopField::total_nanos ? loop.total : loop.longest) = checked_time(take_number(field));
        break;
      case BlockedLoopField::state:
        loop.state = state_named(take_bytes(field)).value_or(State::unknown);
        break;
      case BlockedLoopField::thread:
        loop.thread = valid_utf8(take_bytes(field));
        break;
      case BlockedLoopField::frame:
        loop.frames.push_back(valid_utf8(take_bytes(field)));
        check_limit(loop.frames.size(), BlockedLoop::kMostFrames, "frames of a blocked loop");
        break;
      case BlockedLoopField::own_frame:
        loop.own_frame = take_number(field);
        break;
      default:
        field.skip();
    }
  }
  return loop;
}

}  // namespace

void add_info(pbf_writer& profile, const RecordingInfo& info) {
  pbf_writer fields(profile, ProfileField::info);
  add_text(fields, InfoField::mode, name_of(info.mode));
  add_text(fields, InfoField::target, info.target);
  if (info.exact_cpu_time) fields.add_int64(InfoField::exact_cpu_nanos, info.exact_cpu_time->count());
  fields.add_uint64(InfoField::samples_taken, info.samples_taken);
  for (const auto& [reason, count] : info.lost) add_pair(fields, InfoField::lost, reason, count);
  for (const auto& [reason, count] : info.degraded) add_pair(fields, InfoField::degraded, reason, count);
  for (const auto& [pid, name, reason] : info.skipped) add_pair(fields, InfoField::skipped, name, pid, reason);
  for (const std::string& note : info.notes) add_text(fields, InfoField::note, note);
  for (const BlockedLoop& loop : info.blocked_loops) add_blocked_loop(fields, loop);
}

void add_source(pbf_writer& profile, const std::string& file, const std::string& text) {
  add_pair(profile, ProfileField::source, file, 0, text);
}

void decode_info(std::string_view message, RecordingInfo& info) {
  for (pbf_reader field(message.data(), message.size()); field.next();) {
    switch (const uint32_t tag = field.tag()) {
      case InfoField::mode:
        info.mode = mode_named(take_bytes(field)).value_or(info.mode);
        break;
      case InfoField::target:
        info.target = valid_utf8(take_bytes(field));
        break;
      case InfoField::exact_cpu_nanos:
        info.exact_cpu_time = checked_time(take_number(field));
        break;
      case InfoField::samples_taken:
        info.samples_taken = take_number(field);
        break;
      case InfoField::note:
        info.notes.push_back(valid_utf8(take_bytes(field)));
        break;
      case InfoField::blocked_loop:
        info.blocked_loops.push_back(read_blocked_loop(take_bytes(field)));
        check_limit(info.blocked_loops.size(), BlockedLoop::kMostKept, "blocked loops");
        break;
      case InfoField::lost:
      case InfoField::degraded: {
        const Pair pair(take_bytes(field));
        (tag == InfoField::lost ? info.lost : info.degraded)[pair.name] = pair.number;
        break;
      }
      case InfoField::skipped: {
        const Pair pair(take_bytes(field));
        info.skipped.push_back({static_cast<int>(pair.number), pair.name, pair.text});
        break;
      }
      default:
        field.skip();
    }
    check_limit(info.notes.size() + info.skipped.size() + info.lost.size() + info.degraded.size(), kMaxNotes, "notes");
  }
}

std::pair<std::string, std::string> decode_source(std::string_view message) {
  Pair source(message);
  return {std::move(source.name), std::move(source.text)};
}

}  // namespace pybpfprof::pprof
