#pragma once

#include <string>

#include "base/mapping.h"
#include "base/unique_fd.h"

namespace pybpfprof {

// The very file behind a mapping, for reading, even if it is deleted or in a container. Empty if it is out of reach.
// After the process has ended, only a file that is still at its path in our own root can be opened.
// `pid` may be any thread of the process. `Mapping::device` is as makedev() gives it.
UniqueFd open_mapped_file(int pid, const Mapping& mapping);

// The same, for a caller that has kept the process's root. That finds a container's files after the process has ended.
UniqueFd open_mapped_file(int pid, const Mapping& mapping, const UniqueFd& root);

// The folder that is "/" to a process. It stays usable after the process has ended.
UniqueFd open_root_of(int pid);
UniqueFd open_own_root();

// A regular file, for reading. No link and no ".." leads out of `root`, and no device or pipe is ever opened.
UniqueFd open_file_in(const UniqueFd& root, const std::string& path);

}  // namespace pybpfprof
