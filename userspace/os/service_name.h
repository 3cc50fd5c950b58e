#pragma once

#include <string>
#include <string_view>

namespace pybpfprof {

// The first of these three that has an answer: printable, and up to 200 bytes. Empty if the process is gone.
std::string service_name(int pid);

// Each takes the contents of that file in /proc/PID, and gives nothing else of it away: they hold secrets.

// OTEL_SERVICE_NAME, or else service.name in OTEL_RESOURCE_ATTRIBUTES.
std::string service_from_environ(std::string_view environment);

// The systemd service, unless it is one that runs other people's programs, such as cron.
std::string service_from_cgroup(std::string_view cgroups);

// The script or module that Python runs, or else the program.
std::string service_from_cmdline(std::string_view command_line);

}  // namespace pybpfprof
