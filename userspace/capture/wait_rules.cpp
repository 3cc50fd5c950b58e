#include "capture/wait_rules.h"

#include <sys/syscall.h>

#include <initializer_list>

namespace pybpfprof {

void fill_wait_rules(settings& target) {
  const auto set = [&](wait_rule rule, std::initializer_list<int> calls) {
    for (const int call : calls) target.wait_rules[call] = rule;
  };
  set(RULE_SLEEP, {SYS_nanosleep, SYS_clock_nanosleep, SYS_rt_sigsuspend, SYS_rt_sigtimedwait});
  set(RULE_LOCK, {SYS_flock, SYS_fcntl, SYS_semop, SYS_semtimedop});
  set(RULE_NETWORK, {SYS_accept, SYS_accept4, SYS_connect, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_sendto,
                     SYS_sendmsg, SYS_sendmmsg});
  set(RULE_FILE, {SYS_openat,     SYS_close,     SYS_pread64,    SYS_pwrite64,       SYS_preadv,  SYS_pwritev,
                  SYS_fsync,      SYS_fdatasync, SYS_sync,       SYS_syncfs,         SYS_msync,   SYS_ftruncate,
                  SYS_fallocate,  SYS_statx,     SYS_newfstatat, SYS_getdents64,     SYS_mkdirat, SYS_unlinkat,
                  SYS_readlinkat, SYS_renameat2, SYS_faccessat,  SYS_copy_file_range});
  set(RULE_CHILD, {SYS_wait4, SYS_waitid, SYS_clone, SYS_clone3});
  set(RULE_EPOLL, {SYS_epoll_pwait, SYS_epoll_pwait2, SYS_io_uring_enter});
  set(RULE_FUTEX, {SYS_futex});
  set(RULE_DESCRIPTOR, {SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_preadv2, SYS_pwritev2, SYS_sendfile});
  set(RULE_SELECT, {SYS_pselect6});
  set(RULE_POLL, {SYS_ppoll});
#ifdef SYS_poll  // Newer architectures have only the calls above.
  set(RULE_SLEEP, {SYS_pause});
  set(RULE_FILE, {SYS_open, SYS_stat, SYS_lstat, SYS_mkdir, SYS_rmdir, SYS_unlink, SYS_rename, SYS_access});
  set(RULE_CHILD, {SYS_vfork});
  set(RULE_EPOLL, {SYS_epoll_wait});
  set(RULE_SELECT, {SYS_select});
  set(RULE_POLL, {SYS_poll});
#endif
}

}  // namespace pybpfprof
