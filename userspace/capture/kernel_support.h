#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "base/time.h"

// What this kernel and these privileges allow, and how to say so.
namespace pybpfprof {

// A release as kernel.org numbers it.
struct KernelRelease {
  int major = 0;
  int minor = 0;
  int patch = 0;

  std::string text() const;
  auto operator<=>(const KernelRelease&) const = default;

  // Whether a BPF read of user memory can freeze it (fixed by Linux commit d319f344561d).
  bool can_freeze() const;
};

// What a kernel says of itself. Debian and Ubuntu call every 6.1 "6.1.0", and give the true release elsewhere.
struct KernelNames {
  std::string release;    // uname -r
  std::string build;      // uname -v
  std::string signature;  // Ubuntu's /proc/version_signature

  static KernelNames running();
  KernelRelease upstream() const;
};

// The sysctl kernel.`name`. Empty if it cannot be read.
std::optional<long> kernel_setting(std::string_view name);

// Each is empty if all is well.
std::optional<Error> freeze_problem();
std::optional<Error> btf_problem();
std::optional<Error> privilege_problem();
std::optional<Error> lockdown_problem();
std::optional<Error> rate_problem(Duration period);

// Throws Error for what is known to fail, or to be unsafe, before anything is loaded.
void check_kernel(Duration period);

// The likeliest reason for the errno value.
Error load_error(int code);
Error timer_error(int code);

}  // namespace pybpfprof
