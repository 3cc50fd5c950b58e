#include "native/unwinder.h"

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <filesystem>
#include <random>
#include <set>
#include <thread>

#include "own_process.h"
#include "tests/unit/elf/libraries.h"

namespace pybpfprof {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsSupersetOf;

class Unwinder : public testing::Test {
 protected:
  UnwindEnd unwind_now(const CapturedStack& stack) {
    code_.refresh();
    return unwind(stack, code_, frames_);
  }

  // Outermost first. "?" stands for a frame with no name.
  std::vector<std::string> names_in(std::string_view library) const {
    std::vector<std::string> names;
    for (const NativeFrame& frame : frames_) {
      if (!frame.region || frame.region->mapping.path.find(library) == std::string::npos) continue;
      names.insert(names.begin(), frame.site && !frame.function()->name.empty() ? frame.function()->name : "?");
    }
    return names;
  }

  OwnCode code_;
  std::vector<NativeFrame> frames_;
};

class EachKindOfUnwindInformation : public Unwinder, public testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(Unwinder, EachKindOfUnwindInformation,
                         testing::Values("calls_plain", "calls_debug_frame", "calls_frame_pointers"));

TEST_P(EachKindOfUnwindInformation, ReachesTheRoot) {
  const LoadedLibrary library(library_path(GetParam()));
  EXPECT_EQ(unwind_now(library.capture_under("outer")), UnwindEnd::root);
  EXPECT_THAT(names_in("calls_"), ElementsAre("outer", "middle", "inner"));
  EXPECT_THAT(names_in("native_test"), IsSupersetOf({"_start", "main", "testing::Test::Run", "pybpfprof::capture"}));
  const bool has_rules = GetParam() != std::string("calls_frame_pointers");
  EXPECT_EQ(frames_[1].site->rule != nullptr, has_rules);
}

TEST_F(Unwinder, ReachesTheRootOfAThread) {
  std::thread(capture).join();
  EXPECT_EQ(unwind_now(last_capture.stack), UnwindEnd::root);
  EXPECT_THAT(frames_.back().region->mapping.path, testing::HasSubstr("libc.so"));
}

TEST_F(Unwinder, GivesEachFrameItsPartOfTheStack) {
  const int local = 0;
  capture();
  unwind_now(last_capture.stack);
  const auto address = reinterpret_cast<uint64_t>(&local);
  EXPECT_LE(frames_[1].stack_start, address);
  EXPECT_GT(frames_[1].stack_end, address);
  EXPECT_EQ(frames_[0].stack_end, frames_[1].stack_start);
}

TEST_F(Unwinder, CrossesASignalFrame) {
  const LoadedLibrary library(library_path("calls_plain"));
  EXPECT_EQ(unwind_now(library.capture_under("through_signal")), UnwindEnd::root);
  EXPECT_THAT(names_in("calls_"), ElementsAre("through_signal", "handler", "call_pending"));
}

TEST_F(Unwinder, CrossesAssemblyThatHasNoUnwindInformation) {
  const LoadedLibrary library(library_path("calls_plain"));
  EXPECT_EQ(unwind_now(library.capture_under("through_plain_assembly")), UnwindEnd::root);
  EXPECT_THAT(names_in("calls_"),
              ElementsAre("through_plain_assembly", "call_assembly", "assembly_plain", "call_pending"));
  EXPECT_EQ(unwind_now(library.capture_under("through_aligned_assembly")), UnwindEnd::root);
  EXPECT_THAT(names_in("calls_"),
              ElementsAre("through_aligned_assembly", "call_assembly", "assembly_aligned", "call_pending"));
}

TEST_F(Unwinder, CrossesGeneratedCodeByItsFramePointer) {
#if defined(__x86_64__)
  const uint8_t instructions[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#elif defined(__aarch64__)
  const uint32_t instructions[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
  auto* page =
      static_cast<char*>(mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0));
  memcpy(page, instructions, sizeof instructions);
  __builtin___clear_cache(page, page + sizeof instructions);
  reinterpret_cast<LoadedLibrary::Chain>(page)(capture);
  EXPECT_EQ(unwind_now(last_capture.stack), UnwindEnd::root);
  EXPECT_EQ(frames_[1].region->mapping.inode, 0);
  EXPECT_THAT(frames_[2].function()->name, testing::EndsWith("::TestBody"));
  munmap(page, 4096);
}

TEST_F(Unwinder, NeverGivesCodeItsNeighboursName) {
  const LoadedLibrary library(library_path("calls_stripped"));
  EXPECT_EQ(unwind_now(library.capture_under("outer")), UnwindEnd::root);
  EXPECT_THAT(names_in("calls_"), ElementsAre("outer", "?", "?"));
  const auto unstripped = elf_of_bytes(library_bytes("calls_plain"));
  const auto distance = unstripped->local_symbol("middle")->address - unstripped->local_symbol("inner")->address;
  EXPECT_EQ(frames_[2].function()->address - frames_[1].function()->address, distance);
}

TEST_F(Unwinder, KnowsTheColdPartOfAStrippedEvalFunction) {
  const LoadedLibrary library(library_path("split_loop"));
  EXPECT_EQ(unwind_now(library.capture_under("_PyEval_EvalFrameDefault")), UnwindEnd::root);
#if defined(__x86_64__)
  EXPECT_THAT(names_in("split_loop"), ElementsAre("?", "?"));
#endif
  EXPECT_FALSE(frames_[1].function()->is_eval_loop);
  EXPECT_TRUE(frames_[2].function()->is_eval_loop);
}

TEST_F(Unwinder, NoticesALibraryThatWasOverwrittenInPlace) {
  const std::string path = testing::TempDir() + "calls_overwritten" + std::to_string(getpid());
  for (const auto& [build, expected] : {std::pair{"calls_plain", "inner"}, {"calls_stripped", "?"}}) {
    std::ofstream(path) << library_bytes(build);
    const LoadedLibrary library(path);
    EXPECT_EQ(unwind_now(library.capture_under("outer")), UnwindEnd::root);
    EXPECT_EQ(names_in("calls_").back(), expected);
  }
  std::filesystem::remove(path);
}

TEST_F(Unwinder, TellsRunningOutOfBytesFromFailing) {
  const LoadedLibrary library(library_path("calls_plain"));
  CapturedStack stack = library.capture_under("outer");
  unwind_now(stack);
  stack.bytes = stack.bytes.first(frames_[1].stack_end - stack.address);
  EXPECT_EQ(unwind_now(stack), UnwindEnd::failure);
  stack.reached_limit = true;
  EXPECT_EQ(unwind_now(stack), UnwindEnd::limit);
  EXPECT_THAT(names_in("calls_"), ElementsAre("middle", "inner"));
}

TEST_F(Unwinder, EndsOnGarbage) {
  const LoadedLibrary library(library_path("calls_plain"));
  CapturedStack stack = library.capture_under("through_signal");
  unwind_now(stack);
  const std::vector<NativeFrame> true_frames = frames_;
  std::mt19937_64 random(1);
  std::vector<uint64_t> words(512);
  stack.bytes = std::as_bytes(std::span(words));
  // Words that look right are the ones that could lead the unwinder in circles.
  const auto plausible_word = [&] {
    return random() % 2 ? true_frames[random() % true_frames.size()].address + 1 : stack.address + random() % 512 * 8;
  };
  int failures = 0;
  for (int round = 0; round < 1000; ++round) {
    std::ranges::generate(words, plausible_word);
    std::ranges::generate(stack.registers, plausible_word);
    failures += unwind(stack, code_, frames_) == UnwindEnd::failure;
    ASSERT_LE(frames_.size(), kMostNativeFrames);
  }
  EXPECT_GT(failures, 500);
}

TEST_F(Unwinder, UsesTheLibraryThatIsNowAtAnAddress) {
  for (const auto& [build, expected] : {std::pair{"calls_plain", "inner"}, {"calls_stripped", "?"}}) {
    const LoadedLibrary library(library_path(build));
    EXPECT_EQ(unwind_now(library.capture_under("outer")), UnwindEnd::root);
    EXPECT_EQ(names_in(build).back(), expected);
  }
}

TEST_F(Unwinder, ReadsADeletedLibrary) {
  const std::string path = testing::TempDir() + "calls_deleted" + std::to_string(getpid());
  std::filesystem::copy_file(library_path("calls_plain"), path);
  const LoadedLibrary library(path);
  std::filesystem::remove(path);
  EXPECT_EQ(unwind_now(library.capture_under("outer")), UnwindEnd::root);
  EXPECT_THAT(names_in("calls_"), ElementsAre("outer", "middle", "inner"));
}

#ifdef __x86_64__  // Only here can a program ask for a signal after each of its own instructions.

extern "C" const char __executable_start, etext;
int stepping_channel = -1;

// Sends the interrupted registers, and holds the stack still until the answer. Skips a sanitizer's runtime.
void report_step(int /*signal*/, siginfo_t* /*info*/, void* context) {
  const auto* r = reinterpret_cast<const uint64_t*>(static_cast<ucontext_t*>(context)->uc_mcontext.gregs);
  const auto* code = reinterpret_cast<const char*>(r[REG_RIP]);
  if (code >= &__executable_start && code < &etext) return;
  Registers registers{r[REG_RAX], r[REG_RDX], r[REG_RCX], r[REG_RBX], r[REG_RSI], r[REG_RDI],
                      r[REG_RBP], r[REG_RSP], r[REG_R8],  r[REG_R9],  r[REG_R10], r[REG_R11],
                      r[REG_R12], r[REG_R13], r[REG_R14], r[REG_R15], r[REG_RIP]};
  syscall(SYS_write, stepping_channel, &registers, sizeof registers);
  if (syscall(SYS_read, stepping_channel, &registers, 1) != 1) _exit(0);
}

void start_stepping(int channel) {
  stepping_channel = channel;
  struct sigaction action {};
  action.sa_sigaction = report_step;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, nullptr);
  constexpr uint64_t kTrapFlag = 0x100;
  __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | kTrapFlag);
}

// A timer can interrupt any instruction, so a child is held after each one.
TEST_F(Unwinder, IsRightAtEveryInstruction) {
  const LoadedLibrary library(library_path("calls_plain"));
  const auto work = library["varied_work"];
  const uint64_t top = own_stack_top();
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()), 0);
  const UniqueFd channel(ends[0]);
  const pid_t child = fork();
  if (child == 0) {
    start_stepping(ends[1]);
    work([] { syscall(SYS_exit_group, 0); });
  }
  close(ends[1]);
  code_.refresh();
  std::set<std::string> innermost;
  bool has_entered = false;
  for (Registers registers; read(channel.get(), &registers, sizeof registers) > 0;
       send(channel.get(), "", 1, MSG_NOSIGNAL)) {
    has_entered |= registers[kProgramCounter] == reinterpret_cast<uint64_t>(work);
    if (!has_entered || HasFailure()) continue;
    const uint64_t bottom = registers[kStackPointer] - 128;
    std::vector<std::byte> bytes(top - bottom);
    const iovec to{bytes.data(), bytes.size()}, from{reinterpret_cast<void*>(bottom), bytes.size()};
    process_vm_readv(child, &to, 1, &from, 1, 0);
    EXPECT_EQ(unwind({registers, bottom, bytes}, code_, frames_), UnwindEnd::root) << names_in("").back();
    EXPECT_THAT(names_in("calls_"), Contains("varied_work")) << names_in("").back();
    innermost.insert(names_in("").back());
    innermost.insert(std::filesystem::path(frames_[0].region->mapping.path).filename());
  }
  waitpid(child, nullptr, 0);
  EXPECT_THAT(innermost, IsSupersetOf({"[plt]", "[vdso]", "compare", "middle"}));
  EXPECT_THAT(innermost, Contains(testing::StartsWith("ld-linux")));
}

#endif

}  // namespace
}  // namespace pybpfprof
