#pragma once

#include <sys/resource.h>

#include "resolve/native_frames.h"
#include "resolve/native_merge.h"
#include "resolve/python_stacks.h"

namespace pybpfprof {

// Makes stacks of samples that carry registers and stack bytes, or kernel addresses.
class NativeStacks {
 public:
  explicit NativeStacks(bool shows_plumbing);
  ~NativeStacks();

  // Before the first sample with --native. Throws Error.
  void start();

  // While the process still lives.
  void prepare(TrackedProcess& process);

  // The Python and native frames in call order.
  ResolvedStack resolve(const SampleEvent& sample, TrackedProcess& process, PythonStacks& python, Profile& profile);

  StackId add_kernel_frames(StackId stack, const SampleEvent& sample, Profile& profile);

  // Before another profile is passed in. Also closes the files that are no longer in use.
  void forget_profile();

 private:
  std::string_view resolve_python(const SampleEvent& sample, const TrackedProcess& process, PythonStacks& python,
                                  Profile& profile);

  std::shared_ptr<Binaries> binaries_ = std::make_shared<Binaries>();
  NativeFrames frames_;
  FrameMerger merger_;
  TimePoint next_sweep_;
  std::optional<rlimit> open_files_;

  // Of the sample at hand, innermost first. Members, so that a sample allocates nothing.
  std::vector<FrameId> python_frames_;
  std::vector<EvalCall> calls_;
  std::vector<NativeFrame> native_frames_;
};

}  // namespace pybpfprof
