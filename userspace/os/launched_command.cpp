#include "os/launched_command.h"

#include <fmt/core.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>

#include "base/error.h"
#include "os/directory_user.h"
#include "os/invoking_user.h"
#include "os/own_usage.h"

namespace pybpfprof {
namespace {

bool become(const User& user) {
  const auto remote = user.home.empty() ? find_directory_user(user.uid) : std::nullopt;
  if (const std::string& home = remote ? remote->home : user.home; !home.empty()) setenv("HOME", home.c_str(), 1);
  setenv("USER", user.name.c_str(), 1);
  setenv("LOGNAME", user.name.c_str(), 1);
  const int groups =
      remote ? setgroups(remote->groups.size(), remote->groups.data()) : initgroups(user.name.c_str(), user.gid);
  return groups == 0 && setgid(user.gid) == 0 && setuid(user.uid) == 0;
}

// This empties the ambient set too, which would outlast the exec.
bool drop_inheritable_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) return false;
  for (auto& set : sets) set.inheritable = 0;
  return syscall(SYS_capset, &header, sets.data()) == 0;
}

[[noreturn]] void run_in_child(std::vector<std::string> command, int output, const sigset_t& signal_mask, int channel) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& argument : command) arguments.push_back(argument.data());
  arguments.push_back(nullptr);
  const std::optional<User> user = invoking_user();
  const bool ready = (output < 0 || (dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0)) &&
                     drop_inheritable_capabilities() && (!user || become(*user));
  int error = errno;

  char go = 0;
  if (read(channel, &go, 1) != 1) _exit(EXIT_FAILURE);
  if (ready) {
    std::signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_SETMASK, &signal_mask, nullptr);
    execvp(arguments.front(), arguments.data());
    error = errno;
  }
  send(channel, &error, sizeof error, MSG_NOSIGNAL);
  _exit(EXIT_FAILURE);
}

const char* remedy_for_running(std::string_view program) {
  if (program.find(' ') != program.npos) return "If that is a command with its arguments, leave out the quotes.";
  if (program.ends_with(".py")) return "Put the interpreter before the script, as in: -- python3 app.py";
  return "Check the name and its permissions. sudo resets PATH, so give a virtualenv's python by its path.";
}

}  // namespace

LaunchedCommand::LaunchedCommand(const std::vector<std::string>& command, int output, const sigset_t& signal_mask)
    : program_(command.front()) {
  constexpr const char* kRemedy = "Raise the limits on processes and open files (ulimit -u, -n).";
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw os_error("socketpair", kRemedy);
  channel_ = UniqueFd(ends[0]);
  const UniqueFd childs_end(ends[1]);
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // So that the CPU time of orphans is counted too.
  pid_ = fork();
  if (pid_ < 0) throw os_error("cannot start a process", kRemedy);
  if (pid_ == 0) {
    channel_ = UniqueFd();
    run_in_child(command, output, signal_mask, childs_end.get());
  }
}

LaunchedCommand::~LaunchedCommand() {
  if (!channel_) return;
  channel_ = UniqueFd();  // A child that was never started ends when it sees this.
  waitpid(pid_, nullptr, 0);
}

void LaunchedCommand::start() {
  int error = 0;
  send(channel_.get(), "", 1, MSG_NOSIGNAL);
  if (read(channel_.get(), &error, sizeof error) == sizeof error) {
    throw os_error(fmt::format("cannot run {}", program_), remedy_for_running(program_), error);
  }
  channel_ = UniqueFd();
}

void LaunchedCommand::reap() {
  int status = 0;
  rusage usage{};
  for (int ended = 0; (ended = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
    cpu_time_ += cpu_time_of(usage);
    if (ended == pid_) status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
}

}  // namespace pybpfprof
