#include "push/labels.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace pybpfprof {
namespace {

constexpr size_t kMaxLabels = 20;  // Pyroscope takes 30, and some are ours and its own.
constexpr size_t kMaxLabelBytes = 1024;

void check_label_name(const std::string& name) {
  const auto fits = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; };
  if (name.empty() || name.size() > kMaxLabelBytes || !absl::ascii_isalpha(name[0]) ||
      !std::ranges::all_of(name, fits)) {
    throw Error(fmt::format("'{}' cannot be a label's name", name),
                "Start with a letter, and go on with letters, digits, dots and underscores.");
  }
  const std::set<std::string> ours{"service_name",
                                   "host",
                                   "host_name",
                                   "container",
                                   "container_id",
                                   "pod",
                                   "k8s_pod_uid",
                                   "python_version",
                                   "state",
                                   "process_runtime_name",
                                   "process_runtime_version"};
  if (ours.contains(pyroscope_label_name(name))) {
    throw Error(
        fmt::format("the agent sets the label {} itself", name),
        "Choose another name. --host names the host, and OTEL_SERVICE_NAME in a program's environment its service.");
  }
}

void check_label_value(const std::string& name, const std::string& value) {
  if (value.empty()) throw Error(fmt::format("the label {} has no value", name), "Write it as KEY=VALUE.");
  if (value.size() > kMaxLabelBytes || printable(value) != value) {
    throw Error(fmt::format("the label {} has a value that servers refuse", name),
                fmt::format("Give one line of UTF-8, of up to {} bytes.", kMaxLabelBytes));
  }
}

}  // namespace

std::string pyroscope_label_name(std::string name) {
  std::ranges::replace(name, '.', '_');
  return name;
}

Origin make_origin(std::string host, const std::vector<std::string>& labels) {
  if (utsname system{}; host.empty() && uname(&system) == 0) host = printable(system.nodename);
  if (!host.empty()) check_label_value("host", host);
  Origin origin{std::move(host)};
  std::map<std::string, std::string> spellings;
  for (const std::string& label : labels) {
    const std::string name = label.substr(0, label.find('='));
    check_label_name(name);
    check_label_value(name, origin.labels[name] = label.substr(std::min(name.size() + 1, label.size())));
    if (const std::string& first = spellings.emplace(pyroscope_label_name(name), name).first->second; first != name) {
      throw Error(fmt::format("the labels {} and {} are one to Pyroscope", first, name), "Rename one of them.");
    }
  }
  if (origin.labels.size() > kMaxLabels) {
    throw Error(fmt::format("{} labels are more than servers take", origin.labels.size()),
                fmt::format("Give up to {}.", kMaxLabels));
  }
  return origin;
}

}  // namespace pybpfprof
