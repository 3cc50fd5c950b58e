#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/config_file.h"
#include "cli/target_options.h"
#include "push/exporter.h"
#include "push/labels.h"
#include "push/log.h"
#include "recorder/recorder.h"

namespace pybpfprof {
namespace {

constexpr const char* kAgentExamples = R"(Examples:
  sudo pybpfprof agent --all-python --pyroscope http://localhost:4040 --label env=prod
  sudo pybpfprof agent --cgroup /system.slice --otlp https://collector.example:4318
  sudo pybpfprof agent --all-python --output-dir /var/lib/pybpfprof
  sudo pybpfprof agent --config /etc/pybpfprof/agent.toml)";

struct AgentOptions {
  RecordOptions record;
  ExportOptions exports;
  std::array<Server, 2> servers{Server{&pyroscope_protocol()}, Server{&otlp_protocol()}};
  Duration interval = std::chrono::seconds(10);
  Duration duration{};  // Zero for no end.
  Duration flush_timeout = std::chrono::seconds(5);
  std::string host;
  std::vector<std::string> labels;
  std::string config_file;
};

CLI::Option* add_size_option(CLI::App& command, const std::string& names, uint64_t& bytes, const std::string& help) {
  const CLI::Validator at_least_a_block(
      [](const std::string& text) { return std::strtoll(text.c_str(), nullptr, 10) < 4096 ? "give 4KB or more" : ""; },
      "");
  return command.add_option(names, bytes, help)
      ->type_name("SIZE")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check(at_least_a_block);
}

std::string variable_for(const Server& server, std::string_view setting) {
  std::string name = fmt::format("PYBPFPROF_{}_{}", server.protocol->name, setting);
  std::ranges::transform(name, name.begin(), [](char c) { return std::toupper(c); });
  return name;
}

void add_server_options(CLI::App& command, Server& server, const std::string& help) {
  const auto add = [&](const char* suffix, std::string& value, const char* type, const std::string& text) {
    return command.add_option(fmt::format("--{}{}", server.protocol->name, suffix), value, text)->type_name(type);
  };
  Credentials& credentials = server.credentials;
  add("", server.url, "URL", help);
  add("-token-file", credentials.token_file, "FILE", "Its bearer token. Default: $" + variable_for(server, "token"));
  add("-user", credentials.user, "NAME", "Use basic authentication, with the token as password")
      ->envname(variable_for(server, "user"));
  add("-tenant", credentials.tenant, "ID", "Its tenant, sent as X-Scope-OrgID")
      ->envname(variable_for(server, "tenant"));
  add("-headers-file", credentials.headers_file, "FILE", "More headers for it, as lines of Name: value");
}

void add_agent_options(CLI::App& command, AgentOptions& options) {
  ExportOptions& exports = options.exports;
  command.option_defaults()->group("Windows");
  add_time_option(command, "--interval", options.interval, "The length of a window. Default: 10s");
  add_time_option(command, "-d,--duration", options.duration, "Stop after this long. Default: never");
  command.add_option("--label", options.labels, "Label every sample. Repeatable")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command.add_option("--host", options.host, "The host label. Default: this machine's name")->type_name("NAME");
  command
      .add_option("--stats", exports.stats_file, "Keep the totals of samples taken, sent and lost in this JSON file")
      ->type_name("FILE");
  command.add_option("--config", options.config_file, "Read options from this TOML file; the command line comes first")
      ->type_name("FILE")
      ->configurable(false);

  command.option_defaults()->group("Folder");
  command.add_option("--output-dir", exports.folder, "Keep windows here, and what servers have yet to accept")
      ->type_name("DIR");
  add_size_option(command, "--max-size", exports.retention.max_bytes, "Delete the oldest above this. Default: 512MB");
  add_time_option(command, "--max-age", exports.retention.max_age, "Delete windows older than this. Default: 3d");

  command.option_defaults()->group("Servers");
  add_server_options(command, options.servers[0], "Push to this Grafana Pyroscope server");
  add_server_options(command, options.servers[1], "Push OTLP profiles over HTTP to this server");
  TlsOptions& tls = exports.send.tls;
  command.add_option("--ca-file", tls.ca_file, "Trust these certificates, and not the system's")->type_name("FILE");
  command.add_option("--client-cert", tls.certificate_file, "Our certificate, for mutual TLS")->type_name("FILE");
  command.add_option("--client-key", tls.key_file, "Its key, if that is a file of its own")->type_name("FILE");
  add_time_option(command, "--timeout", exports.send.timeout, "Try a request again after this long. Default: 10s");
  add_time_option(command, "--flush-timeout", options.flush_timeout,
                  "Wait this long for servers at the end. Default: 5s");
  add_size_option(command, "--queue-size", exports.send.queue_bytes, "Drop a server's oldest above this. Default: 8MB");
  add_size_option(command, "--request-size", exports.request_bytes, "Split windows above this. Default: 1MB");
}

void read_agent_config(CLI::App& command, const AgentOptions& options) {
  const Target& target = options.record.target;
  const bool has_target =
      !target.is_wide() || target.all_python || !target.cgroups.empty() || !target.containers.empty();
  apply_config_file(command, options.config_file, [&](const CLI::Option& option) {
    const auto is_named = [&](const char* name) { return option.check_lname(name); };
    return has_target && std::ranges::any_of(std::array{"pid", "all-python", "cgroup", "container"}, is_named);
  });
}

ExportOptions checked_exports(const AgentOptions& options) {
  ExportOptions exports = options.exports;
  exports.origin = make_origin(options.host, options.labels);
  for (Server server : options.servers) {
    const std::string variable = variable_for(server, "token");
    if (const char* token = std::getenv(variable.c_str())) server.credentials.token = token;
    unsetenv(variable.c_str());  // A launched command has no business with it.
    if (!server.url.empty()) exports.servers.push_back(std::move(server));
  }
  if (exports.folder.empty() && exports.servers.empty()) {
    throw Error("the agent has nowhere to put profiles", "Give --output-dir DIR, --pyroscope URL or --otlp URL.");
  }
  if (options.interval < std::chrono::milliseconds(100) || options.interval > std::chrono::minutes(30)) {
    throw Error("--interval is out of range", "Give 100ms to 30m. Pyroscope refuses a window that began an hour ago.");
  }
  return exports;
}

int run_agent(CLI::App& command, AgentOptions& options) {
  if (!options.config_file.empty()) read_agent_config(command, options);
  check_target(options.record.target);
  complete_sampling_options(options.record, kWideRate);
  Exporter exporter(checked_exports(options));
  Recorder recorder(options.record);
  exporter.start();

  const TimePoint start = Clock::now();
  const TimePoint end = options.duration == Duration{} ? TimePoint::max() : start + options.duration;
  while (true) {
    // On a fixed grid, so that windows do not drift, and a pause makes one long window instead of many empty ones.
    // Rounded, so that a window that closed late is not followed by a sliver.
    const TimePoint close =
        start + ((Clock::now() - start + options.interval / 2) / options.interval + 1) * options.interval;
    if (recorder.run_until(std::min(close, end)) != Recorder::Stop::deadline || Clock::now() >= end) break;
    exporter.submit(recorder.take_window());
  }
  Profile last = recorder.finish();
  const RecordingInfo info = last.info;
  exporter.submit(std::move(last));
  exporter.finish(Clock::now() + options.flush_timeout);
  if (const auto pid = recorder.running_command()) log_line(fmt::format("the command still runs, as process {}", *pid));
  const int status = recorder.command_status().value_or(0);
  // A machine with no Python yet is no failure of its agent.
  const Target& target = options.record.target;
  if (status == 0 && !target.is_wide() && recorder.python_processes_seen() == 0) throw_no_python(target, info);
  return status;
}

}  // namespace

Command add_agent_command(CLI::App& app) {
  CLI::App* command = app.add_subcommand("agent", "Profile without end, into a folder, Pyroscope or an OTLP server");
  const auto options = std::make_shared<AgentOptions>();
  add_target_options(*command, options->record.target);
  add_sampling_options(*command, options->record);
  add_agent_options(*command, *options);
  command->footer(kAgentExamples);
  return {command, [=] { return run_agent(*command, *options); }, &options->record.target.command};
}

}  // namespace pybpfprof
