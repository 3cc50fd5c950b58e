#include "os/invoking_user.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <string_view>

namespace pybpfprof {
namespace {

std::optional<id_t> id_from_environment(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr) return std::nullopt;
  const std::string_view text = value;
  id_t id = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), id);
  // To setresuid() and chown(), -1 means "leave it as root".
  if (error != std::errc{} || end != text.end() || id == static_cast<id_t>(-1)) return std::nullopt;
  return id;
}

}  // namespace

std::optional<User> invoking_user() {
  const auto uid = id_from_environment("SUDO_UID");
  const auto gid = id_from_environment("SUDO_GID");
  if (geteuid() != 0 || !uid || !gid || *uid == 0) return std::nullopt;

  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> buffer{};
  getpwuid_r(*uid, &entry, buffer.data(), buffer.size(), &found);
  if (found != nullptr) return User{*uid, *gid, entry.pw_name, entry.pw_dir};
  const char* name = std::getenv("SUDO_USER");
  return User{*uid, *gid, name != nullptr ? name : "", ""};
}

}  // namespace pybpfprof
