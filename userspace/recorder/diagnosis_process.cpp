#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "os/mapped_file.h"
#include "os/proc.h"
#include "os/process_memory.h"
#include "os/threads.h"
#include "recorder/diagnosis.h"
#include "recorder/recorder.h"
#include "recorder/targets.h"
#include "resolve/runtime_finder.h"

namespace pybpfprof {
namespace {

constexpr auto kTrialLength = std::chrono::milliseconds(300);
constexpr const char* kAccessRemedy =
    "Run it with sudo, or add CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH and CAP_CHECKPOINT_RESTORE.";

// Each step throws Error if it fails, and the later ones build on it.
class ProcessDiagnosis {
 public:
  explicit ProcessDiagnosis(int id) : pid_(id) {}

  Check process() {
    pid_ = process_with_id(pid_);
    const std::string name = read_proc_file(pid_, "comm").value_or("");
    const long user = field_of(read_proc_file(pid_, "status").value_or(""), "Uid").value_or(-1);
    return Check::ok("", fmt::format("{} ({}), of user {}", pid_, name.substr(0, name.size() - 1), user));
  }

  // A process whose first thread has ended is read through another.
  Check memory_map() {
    for (const int thread : threads_of(pid_)) {
      readable_tid_ = thread;
      const TimePoint began = Clock::now();
      inspection_ = finder_.inspect({.pid = thread});
      if (!inspection_.mappings && !inspection_.problem.empty()) throw Error(inspection_.problem, kAccessRemedy);
      if (inspection_.mappings && !inspection_.mappings->empty()) {
        return Check::ok("", fmt::format("{} ranges of code, inspected in {:.2f} ms", inspection_.mappings->size(),
                                         1000 * to_seconds(Clock::now() - began)));
      }
    }
    throw Error("it has ended, or is a kernel thread", "Check the pid with ps.");
  }

  Check interpreter() {
    if (const auto& runtime = inspection_.runtime) {
      return Check::ok("", fmt::format("CPython {} in {}", runtime->layout->version.text(), runtime->mapping.path));
    }
    if (inspection_.problem.starts_with("no permission")) throw Error(inspection_.problem, kAccessRemedy);
    if (!inspection_.problem.empty()) {
      throw Error(inspection_.problem, fmt::format("Use a release of CPython {}.", supported_pythons()));
    }
    const auto program = ElfFile::open(open_mapped_file(readable_tid_, inspection_.mappings->front()));
    if (program && !program->is_native()) throw Error("it is a 32-bit program", "Use a 64-bit Python.");
    const auto child = python_child();
    throw Error("none of the files that it has mapped holds CPython",
                child ? fmt::format("Its child {} runs Python. Name that, or add --subprocesses.", *child)
                      : "If it starts or loads Python later, record it with --subprocesses.");
  }

  Check runtime() {
    const auto first =
        ProcessMemory(readable_tid_).read_value<uint64_t>(inspection_.runtime->addresses.interpreter_list);
    if (!first) {
      return {Check::Grade::limited, "", "its memory can be read only by BPF, so very large functions get no lines",
              "Add CAP_SYS_PTRACE. Where kernel.yama.ptrace_scope is set, even one's own processes need it."};
    }
    if (*first == 0)
      return {Check::Grade::limited, "", "Python is loaded, but has not been started or has been shut down"};
    return Check::ok("", fmt::format("has an interpreter at {:#x}", *first));
  }

  Check container() {
    const ProcessLabels& labels = inspection_.labels;
    const std::string id = labels.container.empty() ? "none" : labels.container;
    return Check::ok("", labels.pod.empty() ? id : fmt::format("{}, in pod {}", id, labels.pod));
  }

  Check stacks() {
    Recorder recorder({.target = {.pids = {pid_}}, .mode = Mode::wall, .rate = kWideRate});
    recorder.run_until(Clock::now() + kTrialLength);
    const Profile profile = recorder.finish();
    absl::flat_hash_set<ThreadId> threads;
    std::string example;
    for (const Sample& sample : profile.samples()) {
      for (const FrameId id : profile.frames_of(sample.key.stack)) {
        const Frame& frame = profile[id];
        if (frame.kind != FrameKind::python) continue;
        threads.insert(sample.key.thread);
        example = fmt::format("{} ({}:{})", profile[frame.name], profile[frame.file], frame.line);
      }
    }
    if (threads.empty()) {
      if (profile.info.degraded.empty()) return {Check::Grade::limited, "", "no thread is in Python code just now"};
      throw Error(fmt::format("none could be read: {}", profile.info.degraded.begin()->first),
                  "This build's structs may differ from CPython's. Add a table for it; see docs/support.md.");
    }
    const std::string text =
        fmt::format("read from {} thread{}, such as {}", threads.size(), threads.size() == 1 ? "" : "s", example);
    if (profile.info.notes.empty()) return Check::ok("", text);
    return {Check::Grade::limited, "", text, profile.info.notes.front()};
  }

 private:
  std::optional<int> python_child() {
    for (const int thread : threads_of(pid_)) {
      std::istringstream children(read_proc_file(pid_, fmt::format("task/{}/children", thread)).value_or(""));
      for (int child = 0; children >> child;) {
        if (finder_.inspect({.pid = child}).runtime) return child;
      }
    }
    return std::nullopt;
  }

  int pid_;
  int readable_tid_ = 0;
  RuntimeFinder finder_;
  Inspection inspection_;
};

}  // namespace

std::vector<Check> diagnose_process(int pid, bool can_record) {
  std::vector<std::pair<const char*, Check (ProcessDiagnosis::*)()>> steps{
      {"process", &ProcessDiagnosis::process},         {"memory map", &ProcessDiagnosis::memory_map},
      {"interpreter", &ProcessDiagnosis::interpreter}, {"runtime", &ProcessDiagnosis::runtime},
      {"container", &ProcessDiagnosis::container},
  };
  if (can_record) steps.emplace_back("stacks", &ProcessDiagnosis::stacks);

  ProcessDiagnosis diagnosis(pid);
  std::vector<Check> checks;
  for (const auto& [subject, step] : steps) {
    try {
      checks.push_back((diagnosis.*step)());
      checks.back().subject = subject;
    } catch (const Error& error) {
      checks.push_back(Check::failed(subject, error));
      break;
    }
  }
  return checks;
}

}  // namespace pybpfprof
