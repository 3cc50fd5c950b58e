#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pybpfprof {

constexpr size_t kLongestName = 1024;

// Without the symbol version, and without the suffix that compilers give to parts and copies of a function.
std::string_view function_of_symbol(std::string_view symbol);

bool is_mangled(std::string_view symbol);

// A C++ or Rust name with no parameters, return type or hash; else the symbol. Can take for ever on a hostile symbol,
// so it runs in the sandbox.
std::string demangled(const std::string& symbol);

// Cython makes up to three C functions of one of its own, and each calls the next.
enum class CythonLayer : uint8_t { none, wrapper, python_body, c_body };

struct ReadableName {
  std::string text;
  CythonLayer layer = CythonLayer::none;
};

// "pandas._libs.lib.map_infer" for "__pyx_pw_6pandas_5_libs_3lib_43map_infer". Other names stay as they are.
ReadableName readable_name(const std::string& function);

}  // namespace pybpfprof
