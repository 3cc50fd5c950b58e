#pragma once

#include <string>

namespace pybpfprof {

// Functions of CPython that only start it, run bytecode or pass a call on. The Python frames already tell that.
bool is_interpreter_plumbing(const std::string& name);

// The same for the code that Cython and Python's headers put into extensions.
bool is_extension_plumbing(const std::string& name);

}  // namespace pybpfprof
