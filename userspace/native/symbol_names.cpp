#include "native/symbol_names.h"

#define HAVE_DECL_BASENAME 1  // Or libiberty declares it, and differently from glibc.
#include <libiberty/demangle.h>

#include <algorithm>
#include <charconv>
#include <optional>

namespace pybpfprof {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view without_leading(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

// Scopes are written as their length, their name and "_". The function's own name follows, after a serial number
// that can look like a length: "4calc_total". Wrappers always have one, and Python bodies all but the first.
std::optional<std::string_view> consume_scope(std::string_view& text, CythonLayer layer, bool is_outermost) {
  size_t length = 0;
  std::from_chars(text.begin(), text.end(), length);
  const std::string_view rest = without_leading(text, kDigits);
  if (length == 0 || length >= rest.size() || rest[length] != '_') return std::nullopt;
  const std::string_view scope = rest.substr(0, length), after = rest.substr(length + 1);
  if (after.empty()) return std::nullopt;
  if (kDigits.find(after[0]) == std::string_view::npos) {
    if (layer == CythonLayer::wrapper) return std::nullopt;
    // These serial numbers are even, and the names of classes have capitals.
    const bool is_class = std::ranges::any_of(scope, [](char c) { return c >= 'A' && c <= 'Z'; });
    if (layer == CythonLayer::python_body && length % 2 == 0 && !is_class && !is_outermost) return std::nullopt;
  }
  text = after;
  return scope;
}

}  // namespace

std::string_view function_of_symbol(std::string_view symbol) {
  symbol = symbol.substr(0, symbol.find('@', 1));
  for (const char* suffix : {".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm.", ".localalias",
                             ".__uniq.", ".warm", ".org."}) {
    symbol = symbol.substr(0, symbol.find(suffix, 1));
  }
  return symbol;
}

bool is_mangled(std::string_view symbol) { return symbol.starts_with("_Z") || symbol.starts_with("_R"); }

std::string demangled(const std::string& symbol) {
  const auto append = [](const char* text, size_t size, void* destination) {
    auto& name = *static_cast<std::string*>(destination);
    name.append(text, std::min(size, kLongestName - name.size()));
  };
  // Rust first: its older scheme is also valid as C++, which would leave the hash in.
  for (const auto demangle : {rust_demangle_callback, cplus_demangle_v3_callback}) {
    std::string name;
    if (demangle(symbol.c_str(), DMGL_NO_OPTS, append, &name)) return name;
  }
  return symbol.substr(0, kLongestName);
}

ReadableName readable_name(const std::string& function) {
  std::string_view rest = function;
  if (consume(rest, "__pyx_pymod_exec_")) return {std::string(rest) + ".<module>"};
  if (consume(rest, "__pyx_fuse_")) rest = rest.substr(std::min(rest.find("__pyx_"), rest.size()));
  ReadableName name;
  if (consume(rest, "__pyx_pw_") || consume(rest, "__pyx_gb_")) {
    name.layer = CythonLayer::wrapper;
  } else if (consume(rest, "__pyx_pf_")) {
    name.layer = CythonLayer::python_body;
  } else if (consume(rest, "__pyx_f_")) {
    name.layer = CythonLayer::c_body;
  } else {
    return {function};
  }
  while (const auto scope = consume_scope(rest, name.layer, name.text.empty())) name.text.append(*scope).append(".");
  rest = without_leading(rest, kDigits);
  if (name.text.empty() || rest.empty()) return {function};
  name.text += rest;
  return name;
}

}  // namespace pybpfprof
