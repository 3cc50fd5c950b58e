#include "os/signals.h"

#include <sys/signalfd.h>

#include "base/error.h"

namespace pybpfprof {

Signals::Signals() {
  sigset_t handled;
  sigemptyset(&handled);
  for (const int number : {SIGINT, SIGTERM, SIGCHLD}) sigaddset(&handled, number);
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&handled, SIGHUP);  // Not under nohup.
  std::signal(SIGCHLD, SIG_DFL);                                  // Where it is ignored, no exit status is kept.

  fd_ = UniqueFd(signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!fd_) throw os_error("cannot watch for signals", "Raise the limit on open files (ulimit -n).");
  pthread_sigmask(SIG_BLOCK, &handled, &original_mask_);
}

Signals::~Signals() {
  receive();
  pthread_sigmask(SIG_SETMASK, &original_mask_, nullptr);
}

Signals::Received Signals::receive() {
  Received received;
  for (signalfd_siginfo info; read(fd_.get(), &info, sizeof info) == sizeof info;) {
    if (info.ssi_signo == SIGCHLD) continue;
    received.stop = true;
    received.from_terminal |= info.ssi_code == SI_KERNEL;
  }
  return received;
}

}  // namespace pybpfprof
