#include "events/event.h"

#include <cstring>
#include <numeric>

#include "base/text.h"

namespace pybpfprof {
namespace {

template <typename Head>
const Head* head_of(std::span<const std::byte> record) {
  return record.size() < sizeof(Head) ? nullptr : reinterpret_cast<const Head*>(record.data());
}

template <typename Whole>
std::optional<Event> parse_whole(std::span<const std::byte> record) {
  const auto* whole = head_of<Whole>(record);
  return whole ? std::optional<Event>(*whole) : std::nullopt;
}

std::optional<Event> parse_code(std::span<const std::byte> record) {
  const auto* head = head_of<code_event>(record);
  if (!head) return std::nullopt;
  const auto parts = record.subspan(sizeof *head);
  if (std::accumulate(head->sizes, head->sizes + PART_COUNT, size_t{0}) > parts.size()) return std::nullopt;
  return CodeEvent{head, parts};
}

std::optional<Event> parse_sample(std::span<const std::byte> record) {
  const auto* head = head_of<sample_event>(record);
  if (!head || head->state >= STATE_COUNT) return std::nullopt;
  const auto body = record.subspan(sizeof *head);
  if (head->frame_count > body.size() / sizeof(frame_record)) return std::nullopt;
  const std::span frames(reinterpret_cast<const frame_record*>(body.data()), head->frame_count);
  const auto* native = head_of<native_part>(body.subspan(frames.size_bytes()));
  if (!native) return SampleEvent{head, frames};
  const auto rest = body.subspan(frames.size_bytes() + sizeof *native);
  if (native->stack_size % 8 || size_t{native->stack_size} + native->kernel_size > rest.size()) return std::nullopt;
  const std::span kernel(reinterpret_cast<const __u64*>(rest.data() + native->stack_size), native->kernel_size / 8);
  return SampleEvent{head, frames, native, rest.first(native->stack_size), kernel};
}

std::optional<Event> parse_wait(std::span<const std::byte> record) {
  const auto* wait = head_of<wait_event>(record);
  return wait && wait->state < STATE_COUNT ? std::optional<Event>(*wait) : std::nullopt;
}

}  // namespace

std::optional<Event> parse_event(std::span<const std::byte> record) {
  const auto* header = head_of<event_header>(record);
  if (!header) return std::nullopt;
  switch (header->kind) {
    case EVENT_SAMPLE:
      return parse_sample(record);
    case EVENT_WAIT:
      return parse_wait(record);
    case EVENT_CODE:
      return parse_code(record);
    case EVENT_PROCESS:
      return parse_whole<process_event>(record);
    case EVENT_EXIT:
      return parse_whole<exit_event>(record);
    case EVENT_THREAD_EXIT:
      return ThreadExit{*header};
    case EVENT_NEW_CODE_PAGES:
      return NewCodePages{};
    default:
      return std::nullopt;
  }
}

std::string task_name(const char (&name)[NAME_SIZE]) { return valid_utf8({name, strnlen(name, NAME_SIZE)}); }

}  // namespace pybpfprof
