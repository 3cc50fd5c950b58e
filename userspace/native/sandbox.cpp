#include "native/sandbox.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <vector>

#include "base/error.h"

namespace pybpfprof {
namespace {

#if defined(__x86_64__)
constexpr uint32_t kSystemCallArchitecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
constexpr uint32_t kSystemCallArchitecture = AUDIT_ARCH_AARCH64;
#endif

constexpr int kLongestWaitMilliseconds = 30'000;  // For a file system that hangs. Handlers limit their own CPU time.

// A message, with room for one descriptor.
struct Envelope {
  Envelope(const char* bytes, size_t size) : contents{const_cast<char*>(bytes), size} {}

  iovec contents;
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header{.msg_iov = &contents, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
};

bool send_message(int socket, std::string_view bytes, int file) {
  Envelope envelope(bytes.data(), bytes.size());
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  rights->cmsg_len = CMSG_LEN(sizeof file);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  memcpy(CMSG_DATA(rights), &file, sizeof file);
  if (file < 0) envelope.header.msg_controllen = 0;
  return sendmsg(socket, &envelope.header, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

void limit_resources() {
  uint64_t data_pages = 0;
  std::ifstream sizes("/proc/self/statm");
  for (int field = 0; field < 6; ++field) sizes >> data_pages;
  const rlim_t most = data_pages * getpagesize() + Sandbox::kMostMemory;
  const rlimit memory{most, most};
  setrlimit(RLIMIT_DATA, &memory);
  prctl(PR_SET_DUMPABLE, 0);
}

// Such as the BPF programs' variables, which a fork leaves writable.
void unmap_shared_memory() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    char* rest = nullptr;
    const uint64_t start = strtoull(line.c_str(), &rest, 16);
    const uint64_t end = strtoull(rest + 1, &rest, 16);
    if (std::string_view(rest).substr(4, 1) == "s") munmap(reinterpret_cast<void*>(start), end - start);
  }
}

// Opening is among what is refused: libdw would follow paths that a file names.
bool restrict_system_calls() {
  const sock_filter refuse = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);
  std::vector<sock_filter> filter{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kSystemCallArchitecture, 1, 0), refuse,
                                  BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const uint32_t call : {SYS_recvmsg, SYS_sendmsg, SYS_pread64, SYS_fstat, SYS_newfstatat, SYS_close, SYS_brk,
                              SYS_mmap, SYS_mremap, SYS_munmap, SYS_futex, SYS_setitimer, SYS_exit_group}) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  }
  // libelf checks its descriptor with F_GETFD. Other commands could direct signals at other processes.
  filter.insert(filter.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fcntl, 0, 3),
                               BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[1])),
                               BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, F_GETFD, 0, 1),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW), refuse});
  const sock_fprog program{static_cast<uint16_t>(filter.size()), filter.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

// Ends when the parent closes its end, which it also does by dying.
[[noreturn]] void serve(int socket, const Sandbox::Handler& handler) noexcept {
  prctl(PR_SET_NAME, "pybpfprof-dwarf");
  setpgid(0, 0);  // Ctrl-C is for the parent, which still has its last samples to resolve.
  signal(SIGTERM, SIG_IGN);
  signal(SIGPROF, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  limit_resources();
  unmap_shared_memory();
  socket = dup2(socket, STDIN_FILENO);
  close_range(socket + 1, ~0U, 0);
  if (!restrict_system_calls()) _exit(1);

  std::vector<char> request(Sandbox::kLargestMessage);
  for (;;) {
    Envelope envelope(request.data(), request.size());
    const ssize_t size = recvmsg(socket, &envelope.header, 0);
    if (size <= 0) _exit(0);
    int file = -1;
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header)) memcpy(&file, CMSG_DATA(rights), sizeof file);
    std::string answer = handler({request.data(), static_cast<size_t>(size)}, UniqueFd(file));
    answer.resize(std::min(answer.size(), Sandbox::kLargestMessage));
    if (!send_message(socket, answer, -1)) _exit(0);
  }
}

}  // namespace

Sandbox::Sandbox(const Handler& handler) {
  const char* action = "cannot start the process that reads debug information";
  const char* remedy = "Raise the limits on processes and open files, or leave out --native.";
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) throw os_error(action, remedy);
  socket_ = UniqueFd(ends[0]);
  const UniqueFd child_end(ends[1]);
  const pid_t child = fork();
  if (child < 0) throw os_error(action, remedy);
  if (child == 0) serve(child_end.get(), handler);
  process_ = UniqueFd(static_cast<int>(syscall(SYS_pidfd_open, child, 0)));
}

Sandbox::~Sandbox() {
  syscall(SYS_pidfd_send_signal, process_.get(), SIGKILL, nullptr, 0);
  pollfd ended{process_.get(), POLLIN};
  poll(&ended, 1, 1000);  // Not for ever: a file system that hangs can outlast SIGKILL.
  siginfo_t status;
  waitid(P_PIDFD, process_.get(), &status, WEXITED | WNOHANG);
}

std::optional<std::string> Sandbox::ask(std::string_view request, int file) {
  if (!send_message(socket_.get(), request, file)) return std::nullopt;
  pollfd answered{socket_.get(), POLLIN};
  if (TEMP_FAILURE_RETRY(poll(&answered, 1, kLongestWaitMilliseconds)) != 1) return std::nullopt;
  std::array<char, kLargestMessage> answer;
  const ssize_t size = recv(socket_.get(), answer.data(), answer.size(), MSG_DONTWAIT);
  return size > 0 ? std::optional(std::string(answer.data(), size)) : std::nullopt;
}

}  // namespace pybpfprof
