#include "resolve/native_stacks.h"

#include <algorithm>

namespace pybpfprof {
namespace {

static_assert(MAX_STACK_BYTES == 64 << 10 && MAX_REGISTERS >= kRegisterCount);
constexpr std::string_view kStackLimitReached = "native stack of more than 64 KiB";
constexpr std::string_view kUnwindingFailed = "native frames that could not be unwound";

constexpr auto kSweepInterval = std::chrono::seconds(30);
constexpr size_t kMostTracingFrames = 8;

CapturedStack captured_stack_of(const SampleEvent& sample) {
  CapturedStack stack{{}, sample.native->stack_address, sample.stack_bytes, sample.native->reached_limit != 0};
  std::copy_n(sample.native->registers, kRegisterCount, stack.registers.begin());
  return stack;
}

}  // namespace

NativeStacks::NativeStacks(bool shows_plumbing) : frames_(shows_plumbing), merger_(shows_plumbing) {}

NativeStacks::~NativeStacks() {
  if (open_files_) setrlimit(RLIMIT_NOFILE, &*open_files_);  // The next command that we launch would inherit it.
}

void NativeStacks::start() {
  // Each binary in use is held open, and the usual soft limit is 1,024 files.
  getrlimit(RLIMIT_NOFILE, &open_files_.emplace());
  const rlimit raised{open_files_->rlim_max, open_files_->rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
  binaries_->check();
}

void NativeStacks::prepare(TrackedProcess& process) {
  if (!process.loaded_code) process.loaded_code.emplace(process.readable_tid, binaries_);
}

void NativeStacks::forget_profile() {
  frames_.forget_profile();
  binaries_->close_unused();
}

// Returns the flaw, if there is one.
std::string_view NativeStacks::resolve_python(const SampleEvent& sample, const TrackedProcess& process,
                                              PythonStacks& python, Profile& profile) {
  python_frames_.clear();
  calls_.clear();
  const auto end_with = [&](const ResolvedStack& marker) {
    python_frames_.push_back(profile[marker.id].frame);
    return marker.flaw;
  };
  if (sample.head->status == STACK_UNREADABLE) return end_with(python.unreadable());
  std::string_view flaw;
  for (const frame_record& record : sample.frames) {
    if (record.kind == FRAME_BOUNDARY) calls_.push_back({python_frames_.size(), record.key});
    const PythonStacks::Resolved resolved = python.resolve(record, process);
    if (resolved.kind == PythonStacks::Resolved::impossible) {
      python_frames_.clear();
      calls_.clear();
      return end_with(python.unreadable());
    }
    if (resolved.kind != PythonStacks::Resolved::shown) continue;
    if (sample.head->collecting && python_frames_.empty()) python_frames_.push_back(profile.marker("[gc]"));
    python_frames_.push_back(resolved.frame);
    if (flaw.empty()) flaw = resolved.flaw;
  }
  return sample.head->status == STACK_TRUNCATED ? end_with(python.truncated()) : flaw;
}

ResolvedStack NativeStacks::resolve(const SampleEvent& sample, TrackedProcess& process, PythonStacks& python,
                                    Profile& profile) {
  // One window can last for hours, while containers come and go.
  if (const TimePoint now = time_of(sample.head->header); now > next_sweep_) {
    forget_profile();
    next_sweep_ = now + kSweepInterval;
  }
  ResolvedStack stack{{}, resolve_python(sample, process, python, profile)};
  const CapturedStack captured = captured_stack_of(sample);
  process.loaded_code->follow(process.address_space, process.readable_tid);
  const UnwindEnd end = unwind(captured, *process.loaded_code, native_frames_, calls_);
  const python_layout& layout = process.python->addresses.layout;
  const bool has_objects = layout.frame_style == FRAMES_OBJECTS;
  const PythonStack python_stack{python_frames_.size(), calls_, has_objects, has_objects && !layout.thread_cframe};
  const auto steps = merger_.merge(python_stack, native_frames_, end, captured);

  CythonLayer layer_above = CythonLayer::none;
  for (size_t step = steps.size(); step-- > 0;) {
    const auto [kind, index] = steps[step];
    if (kind == MergeStep::Kind::python) {
      stack.id = profile.push(stack.id, python_frames_[index]);
    } else if (kind == MergeStep::Kind::gap) {
      const bool is_limit = end == UnwindEnd::limit;
      stack.id =
          profile.push(stack.id, profile.marker(is_limit ? "[native stack too deep]" : "[native frames missing]"));
      if (stack.flaw.empty()) stack.flaw = is_limit ? kStackLimitReached : kUnwindingFailed;
    } else {
      for (const auto& [frame, layer] : frames_.of(native_frames_[index], profile)) {
        const Stack above = profile[stack.id];
        const bool is_inner_layer =
            layer_above != CythonLayer::none && layer > layer_above && profile[above.frame].name == profile[frame].name;
        stack.id = profile.push(is_inner_layer ? above.caller : stack.id, frame);
        layer_above = layer;
      }
    }
  }
  return stack;
}

StackId NativeStacks::add_kernel_frames(StackId stack, const SampleEvent& sample, Profile& profile) {
  const auto frame_at = [&](size_t index) {
    return frames_.of_kernel(sample.kernel_addresses[index] - (index == 0 ? 0 : 1), profile);
  };
  // A stack that was taken at a context switch ends in the frames of our own program.
  size_t innermost = 0;
  if (!is_on_cpu(static_cast<State>(sample.head->state))) {
    for (size_t index = std::min(sample.kernel_addresses.size(), kMostTracingFrames); index-- > 0;) {
      if (profile[profile[frame_at(index)].name] == "__schedule") innermost = index;
    }
  }
  for (size_t index = sample.kernel_addresses.size(); index-- > innermost;) {
    const FrameId frame = frame_at(index);
    const bool repeats_marker = profile[frame].kind == FrameKind::marker && profile[stack].frame == frame;
    if (!repeats_marker) stack = profile.push(stack, frame);
  }
  return stack;
}

}  // namespace pybpfprof
