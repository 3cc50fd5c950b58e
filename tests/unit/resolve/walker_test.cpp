// Walks a real interpreter that is asleep, with the BPF walker's own source, and makes each read fail in turn.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <thread>

#include "host_walker.h"
#include "os/proc.h"
#include "os/process_memory.h"
#include "resolve/python_stacks.h"
#include "resolve/runtime_finder.h"
#include "tests/pythons.h"

namespace pybpfprof {
namespace {

constexpr int kRecursions = 200;
std::vector<std::vector<std::byte>> sent_events;

class Walker : public testing::TestWithParam<TestPython> {
 public:
  bool read(void* destination, size_t size, uint64_t address) {
    return reads_++ != failing_read_ && ProcessMemory(pid_).read(address, destination, size);
  }

 protected:
  void SetUp() override {
    std::array<int, 2> ends{};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), 0);
    channel_ = UniqueFd(ends[0]);
    const UniqueFd theirs(ends[1]);
    const std::string levels = std::to_string(kRecursions);
    if (pid_ = fork(); pid_ == 0) {
      dup2(theirs.get(), STDIN_FILENO);
      dup2(theirs.get(), STDOUT_FILENO);
      const char* python = GetParam().path.c_str();
      _exit(execl(python, python, TESTS_DIR "/targets/held_stack.py", levels.c_str(), nullptr));
    }
    std::string line(64, '\0');
    ASSERT_GT(::read(channel_.get(), line.data(), line.size()), 0);
    thread_pointer_ = std::stoull(line.substr(line.find(' ')));
    while (read_proc_file(pid_, "stat")->find(") S ") == std::string::npos) std::this_thread::yield();
    runtime_ = RuntimeFinder().inspect({.pid = pid_}).runtime;
    ASSERT_TRUE(runtime_);
  }

  void TearDown() override {
    channel_ = UniqueFd();
    waitpid(pid_, nullptr, 0);
  }

  // As "name:line", root first. `warm` keeps what the last walk has learnt.
  std::vector<std::string> walk(int failing_read, bool warm = false) {
    if (!warm) {
      host_reset();
      process_.code = {};
    }
    sent_events.clear();
    reads_ = 0;
    failing_read_ = failing_read;
    host_sample(this, &runtime_->addresses, thread_pointer_);

    Profile profile;
    StackId stack{};
    for (const auto& bytes : sent_events) {
      const Event event = *parse_event(bytes);
      if (const auto* code = std::get_if<CodeEvent>(&event)) {
        process_.code.add(code->head->key, store_.decode(*code, *runtime_->layout, ProcessMemory(pid_)));
      } else {
        RecentStack recent;
        stack = PythonStacks(profile, ++windows_).resolve(std::get<SampleEvent>(event), process_, recent).id;
      }
    }
    std::vector<std::string> frames;
    for (const FrameId id : profile.frames_of(stack)) {
      frames.push_back(fmt::format("{}:{}", profile[profile[id].name], profile[id].line));
    }
    return frames;
  }

  static std::vector<std::string> true_stack() {
    std::vector<std::string> frames{"<module>:20"};
    frames.insert(frames.end(), kRecursions + 1, "recurse:17");
    frames.insert(frames.end(), {"generator:13", "wait:9"});
    return frames;
  }

  bool has_code_counter() const { return runtime_->addresses.code_counter.offset != 0; }

  int reads_ = 0;

 private:
  int pid_ = 0;
  UniqueFd channel_;
  uint64_t thread_pointer_ = 0;
  std::optional<PythonRuntime> runtime_;
  int failing_read_ = -1;
  CodeStore store_;
  TrackedProcess process_;
  uint64_t windows_ = 0;
};

TEST_P(Walker, AFailedReadGivesAMarkerAndNeverAWrongFrame) {
  const std::vector<std::string> truth = true_stack();
  ASSERT_EQ(walk(-1), truth);
  int degraded = 0;
  for (int failing = 0, reads = reads_; failing < reads; ++failing) {
    std::vector<std::string> frames = walk(failing);
    degraded += frames != truth;
    if (frames.size() == truth.size()) {
      for (size_t i = 0; i < frames.size(); ++i) ASSERT_THAT(frames[i], testing::AnyOf(truth[i], "[unreadable]:0"));
    } else if (!frames.empty()) {
      ASSERT_THAT(frames, testing::ElementsAre("[unreadable]:0")) << "read " << failing;
    }
    ASSERT_EQ(walk(-1, true), truth) << "the walk after a failure of read " << failing;
  }
  EXPECT_GT(degraded, 0);
}

TEST_P(Walker, CodeIsSentOnce) {
  walk(-1);
  EXPECT_EQ(sent_events.size(), 4 + 1);
  EXPECT_EQ(walk(-1, true), true_stack());
  EXPECT_EQ(sent_events.size(), 1);
}

// Without the counter every stack is still right, but costs a read for each frame.
TEST_P(Walker, UsesTheCodeCounterFrom313) {
  EXPECT_TRUE(has_code_counter() || std::stoi(GetParam().version.substr(2)) < 13);
}

INSTANTIATE_TEST_SUITE_P(Pythons, Walker, testing::ValuesIn(test_pythons()));

}  // namespace
}  // namespace pybpfprof

bool host_read(void* test, void* destination, __u32 size, __u64 address) {
  return static_cast<pybpfprof::Walker*>(test)->read(destination, size, address);
}

void host_send(const void* event, __u64 size) {
  const auto* bytes = static_cast<const std::byte*>(event);
  pybpfprof::sent_events.emplace_back(bytes, bytes + size);
}
