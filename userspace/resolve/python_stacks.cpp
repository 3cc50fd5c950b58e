#include "resolve/python_stacks.h"

namespace pybpfprof {
namespace {

constexpr std::string_view kUnreadableStack = "unreadable stack";
constexpr std::string_view kUnreadableCode = "unreadable code object";
constexpr std::string_view kUnreadableLines = "unreadable line table";
constexpr std::string_view kTruncated = "more than 4096 frames";
static_assert(MAX_FRAMES == 4096);

bool is_same(const frame_record& one, const frame_record& other) {
  return one.key == other.key && one.position == other.position && one.kind == other.kind;
}

}  // namespace

FrameId PythonStacks::frame_at(SharedCode& code, int32_t position) {
  if (std::exchange(code.window, window_) != window_) code.frames = {};
  const auto [entry, added] = code.frames.try_emplace(position);
  if (added) {
    entry->second =
        profile_.intern(Frame{FrameKind::python, profile_.intern(code.code.name), profile_.intern(code.code.file),
                              code.code.line_at(position), code.code.first_line});
  }
  return entry->second;
}

PythonStacks::Resolved PythonStacks::resolve(const frame_record& record, const TrackedProcess& process) {
  if (record.kind == FRAME_BOUNDARY) return {Resolved::hidden};
  SharedCode* shared = record.kind == FRAME_UNREADABLE ? nullptr : process.code.find(record.key);
  if (!shared) return {Resolved::shown, profile_.marker("[unreadable]"), kUnreadableCode};
  const Code& code = shared->code;
  if (!code.holds(record.position)) return {Resolved::impossible};
  if (record.kind == FRAME_FUNCTION && !code.is_started_at(record.position)) return {Resolved::hidden};
  return {Resolved::shown, frame_at(*shared, record.position), code.line_table ? "" : kUnreadableLines};
}

ResolvedStack PythonStacks::unreadable() {
  return {profile_.push({}, profile_.marker("[unreadable]")), kUnreadableStack};
}

ResolvedStack PythonStacks::truncated() { return {profile_.push({}, profile_.marker("[truncated]")), kTruncated}; }

ResolvedStack PythonStacks::resolve(const SampleEvent& sample, const TrackedProcess& process, RecentStack& recent) {
  if (sample.head->status == STACK_UNREADABLE) return unreadable();
  ResolvedStack stack;
  if (sample.head->status == STACK_TRUNCATED) stack = truncated();
  if (std::exchange(recent.root, stack.id) != stack.id) recent.steps.clear();

  auto record = sample.frames.rbegin();
  size_t shared = 0;
  while (record != sample.frames.rend() && shared < recent.steps.size() &&
         is_same(*record, recent.steps[shared].record)) {
    ++record;
    ++shared;
  }
  if (shared > 0) stack = recent.steps[shared - 1].stack;
  if (record != sample.frames.rend()) recent.steps.resize(shared);

  for (; record != sample.frames.rend(); ++record) {
    const Resolved resolved = resolve(*record, process);
    if (resolved.kind == Resolved::impossible) return unreadable();
    if (resolved.kind == Resolved::shown) stack.id = profile_.push(stack.id, resolved.frame);
    if (stack.flaw.empty()) stack.flaw = resolved.flaw;
    recent.steps.push_back({*record, stack});
  }
  return stack;
}

}  // namespace pybpfprof
