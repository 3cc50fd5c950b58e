#include "os/directory_user.h"

#include <fmt/core.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <memory>

namespace pybpfprof {

std::optional<DirectoryUser> find_directory_user(uid_t uid) {
  // This runs as root, so never with the user's PATH.
  const std::string script = fmt::format(
      "PATH=/usr/bin:/bin; exec 2>/dev/null; getent passwd {0} | cut -d: -f6 | grep -m1 '' && id -G {0}", uid);
  const std::unique_ptr<FILE, int (*)(FILE*)> answer(popen(script.c_str(), "re"), pclose);
  std::array<char, 4096> home{};
  if (!answer || !std::fgets(home.data(), home.size(), answer.get())) return std::nullopt;
  DirectoryUser user{std::string(home.data(), std::strcspn(home.data(), "\n"))};
  for (gid_t group = 0; std::fscanf(answer.get(), "%u", &group) == 1;) user.groups.push_back(group);
  return user;
}

}  // namespace pybpfprof
