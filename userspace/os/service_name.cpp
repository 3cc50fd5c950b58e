#include "os/service_name.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <vector>

#include "base/text.h"
#include "os/proc.h"

namespace pybpfprof {
namespace service {
namespace {

constexpr size_t kMaxNameBytes = 200;
constexpr size_t kMaxFileBytes = 1 << 20;  // Kubernetes adds variables for each service of a namespace.
constexpr size_t npos = std::string_view::npos;

std::string read_proc(int pid, std::string_view name) { return read_proc_file(pid, name, kMaxFileBytes).value_or(""); }

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    parts.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(parts.back().size() + 1, text.size()));
  }
  return parts;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string_view value_of(std::string_view key, std::string_view pairs, char separator) {
  for (const std::string_view pair : split(pairs, separator)) {
    const size_t equals = pair.find('=');
    if (equals != npos && trim(pair.substr(0, equals)) == key) return trim(pair.substr(equals + 1));
  }
  return {};
}

// `escape` is followed by two hexadecimal digits: % in OpenTelemetry's attributes, \x in a unit's name.
std::string unescape(std::string_view text, std::string_view escape) {
  std::string plain;
  while (!text.empty()) {
    const std::string_view digits = text.starts_with(escape) ? text.substr(escape.size(), 2) : "";
    uint8_t byte = 0;
    const bool escaped =
        digits.size() == 2 && std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end();
    plain += escaped ? static_cast<char>(byte) : text.front();
    text.remove_prefix(escaped ? escape.size() + 2 : 1);
  }
  return plain;
}

std::string name_of_unit(std::string_view unit) {
  constexpr std::array<std::string_view, 15> kLaunchers{"anacron", "atd",        "containerd",  "crio",    "cron",
                                                        "crond",   "docker",     "getty",       "kubelet", "ssh",
                                                        "sshd",    "supervisor", "supervisord", "user",    "k3s"};
  const std::string_view base = unit.substr(0, unit.find('@'));
  const bool is_transient = unit.starts_with("run-") && unit.find_first_of("0123456789") != npos;
  if (is_transient || std::ranges::find(kLaunchers, base) != kLaunchers.end()) return "";
  // worker@1 and worker@2 are one service; gunicorn@shop and gunicorn@blog are two.
  const bool is_numbered = unit.find_first_of("0123456789", base.size()) == base.size() + 1;
  return unescape(is_numbered ? base : unit, "\\x");
}

std::string_view last_component(std::string_view path) {
  std::vector<std::string_view> parts = split(path, '/');
  if (parts.size() > 1 && parts.back() == "__main__.py") parts.pop_back();
  return parts.empty() ? "" : parts.back();
}

// Empty for -c and for standard input. Nothing after the script or module is ever looked at.
std::string_view what_python_runs(const std::vector<std::string_view>& words) {
  const auto word = [&](size_t index) { return index < words.size() ? words[index] : ""; };
  for (size_t i = 1; i < words.size() && words[i] != "-"; ++i) {
    if (!words[i].starts_with('-')) return last_component(words[i]);
    if (words[i] == "--") return word(i + 1) == "-" ? "" : last_component(word(i + 1));
    if (words[i].starts_with("--")) {
      i += words[i] == "--check-hash-based-pycs";
    } else if (const size_t option = words[i].find_first_of("cmWX"); option != npos) {
      const std::string_view value = option + 1 < words[i].size() ? words[i].substr(option + 1) : word(i + 1);
      if (words[i][option] == 'c') return "";
      if (words[i][option] == 'm') return value;
      i += option + 1 == words[i].size();
    }
  }
  return "";
}

bool is_interpreter(std::string_view name) {
  if (name.starts_with("platform-")) name.remove_prefix(9);  // Red Hat's.
  return name.starts_with("python") && name.find_first_not_of("0123456789.dmt-bg", 6) == npos;
}

}  // namespace
}  // namespace service

std::string service_from_environ(std::string_view environment) {
  using service::value_of;
  if (const std::string_view name = value_of("OTEL_SERVICE_NAME", environment, '\0'); !name.empty()) {
    return std::string(name);
  }
  return service::unescape(value_of("service.name", value_of("OTEL_RESOURCE_ATTRIBUTES", environment, '\0'), ','), "%");
}

std::string service_from_cgroup(std::string_view cgroups) {
  constexpr std::string_view kService = ".service";
  for (const std::string_view line : service::split(cgroups, '\n')) {
    if (!line.starts_with("0::") && line.find(":name=systemd:") == service::npos) continue;
    const std::vector<std::string_view> parts = service::split(line, '/');
    // A service may have groups of its own below it, but a scope, a slice or a container there is somebody else.
    const auto unit = std::find_if(parts.rbegin(), parts.rend(), [&](std::string_view part) {
      return part.ends_with(kService) || part.ends_with(".scope") || part.ends_with(".slice") ||
             part.starts_with("kubepods");
    });
    if (unit != parts.rend() && unit->ends_with(kService)) {
      return service::name_of_unit(unit->substr(0, unit->size() - kService.size()));
    }
  }
  return "";
}

std::string service_from_cmdline(std::string_view command_line) {
  const std::vector<std::string_view> words = service::split(command_line, '\0');
  if (words.empty()) return "";
  // A process that sets its title has its whole command line in the first word, and the others are empty.
  const bool has_arguments = words.size() > 1 && !words[1].empty();
  if (const std::string_view name = service::last_component(words[0]); has_arguments && service::is_interpreter(name)) {
    const std::string_view script = service::what_python_runs(words);
    return std::string(script.empty() || script == "." ? name : script);
  }
  const std::string_view title = words[0].substr(words[0].starts_with('['));
  return std::string(service::last_component(title.substr(0, title.find_first_of(" :]="))));
}

std::string service_name(int pid) {
  std::string name = service_from_environ(service::read_proc(pid, "environ"));
  if (name.empty()) name = service_from_cgroup(service::read_proc(pid, "cgroup"));
  if (name.empty()) name = service_from_cmdline(service::read_proc(pid, "cmdline"));
  name = printable(name.substr(0, 2 * service::kMaxNameBytes));
  size_t end = std::min(name.size(), service::kMaxNameBytes);
  while ((name[end] & 0xc0) == 0x80) --end;  // Not inside a character.
  return name.substr(0, end);
}

}  // namespace pybpfprof
