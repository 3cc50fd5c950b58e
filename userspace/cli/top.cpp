#include <fcntl.h>
#include <fmt/format.h>

#include <array>
#include <memory>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/target_options.h"
#include "cli/tell.h"
#include "os/output_file.h"
#include "recorder/recorder.h"
#include "tui/rolling_window.h"
#include "tui/terminal.h"
#include "tui/top_view.h"

namespace pybpfprof {
namespace {

struct TopOptions {
  RecordOptions record;
  Duration duration{};  // Zero for no end.
  Duration interval = std::chrono::seconds(1);
  Duration window = std::chrono::seconds(10);
  std::string page;
  size_t rows = 20;
};

TopPage first_page(const TopOptions& options) {
  const TopPage usual = options.record.tasks ? TopPage::tasks : TopPage::functions;
  const TopPage page = kTopPageNames.find(options.page).value_or(usual);
  if (page == TopPage::tasks && !options.record.tasks) {
    throw Error("--page tasks would show nothing, since no tasks are recorded", "Add --mode wall --tasks.");
  }
  return page;
}

// Moves windows from the recorder to the view.
class TopFeed {
 public:
  explicit TopFeed(const TopOptions& options)
      : view(first_page(options), options.record.tasks),
        interval_(options.interval),
        duration_(options.duration),
        window_(options.window),
        recorder_(options.record),
        start_(Clock::now()),
        next_update_(start_ + interval_) {}

  // Returns after the next update, or once `readable` is.
  void wait(int readable = -1) {
    const bool is_last = duration_ != Duration{} && next_update_ >= start_ + duration_;
    const Recorder::Stop stop = recorder_.run_until(is_last ? start_ + duration_ : next_update_, readable);
    if (stop == Recorder::Stop::readable) return;
    ended = is_last || stop != Recorder::Stop::deadline;
    window_.add(ended ? recorder_.finish() : recorder_.take_window());
    view.update(window_.merged());
    next_update_ += interval_;
    if (next_update_ < Clock::now()) next_update_ = Clock::now() + interval_;  // After being suspended.
  }

  int finish(const Target& target) {
    if (!std::exchange(ended, true)) window_.add(recorder_.finish());
    const int status = recorder_.command_status().value_or(0);
    if (status == 0 && recorder_.python_processes_seen() == 0) throw_no_python(target, window_.merged().info);
    tell_if_running(recorder_.running_command());
    return status;
  }

  TopView view;
  bool ended = false;

 private:
  Duration interval_;
  Duration duration_;
  RollingWindow window_;
  Recorder recorder_;
  TimePoint start_;
  TimePoint next_update_;
};

int print_tables(const TopOptions& options) {
  const OutputFile out("-");
  TopFeed feed(options);
  while (!feed.ended) {
    feed.wait();
    out.commit(feed.view.plain_text(options.rows));
  }
  return feed.finish(options.record.target);
}

void interact(TopFeed& feed, Terminal& terminal) {
  while (!feed.ended && !terminal.is_closed()) {
    terminal.draw(feed.view.screen(terminal.height()));
    feed.wait(terminal.events());
    while (const auto key = terminal.take_key()) {
      if (!feed.view.press(*key)) return;
    }
  }
}

// A launched command would draw over the screen, so what it prints is held back until the screen is gone.
class HeldOutput {
 public:
  HeldOutput() {
    if (!file_) throw os_error("cannot make a file for the command's output", "Check that /tmp can be written.");
  }
  ~HeldOutput() {
    std::array<char, 1 << 16> bytes{};
    ssize_t size = 0;
    for (off_t at = 0; (size = pread(fd(), bytes.data(), bytes.size(), at)) > 0; at += size) {
      std::fwrite(bytes.data(), 1, size, stdout);
    }
    std::fflush(stdout);
  }

  int fd() const { return fileno(file_.get()); }

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> file_{std::tmpfile(), std::fclose};
};

int show_screen(TopOptions options) {
  // The keys are ours, so a launched command gets no input.
  UniqueFd keyboard(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  dup2(UniqueFd(open("/dev/null", O_RDONLY | O_CLOEXEC)).get(), STDIN_FILENO);
  std::optional<HeldOutput> held;
  if (!options.record.target.command.empty()) options.record.command_output = held.emplace().fd();

  TopFeed feed(options);
  {
    Terminal terminal(std::move(keyboard));
    interact(feed, terminal);
  }
  // The screen went away by itself, perhaps before it could be read.
  if (feed.ended) fmt::print("{}", feed.view.plain_text(options.rows));
  return feed.finish(options.record.target);
}

}  // namespace

Command add_top_command(CLI::App& app) {
  const auto options = std::make_shared<TopOptions>();
  CLI::App* command = app.add_subcommand("top", "Show live where the time goes");
  command->footer(R"(Examples:
  pybpfprof top --all-python
  pybpfprof top -p 1234 --mode wall)");
  add_target_options(*command, options->record.target);
  add_sampling_options(*command, options->record);
  add_time_option(*command, "-d,--duration", options->duration, "Stop after this long");
  add_time_option(*command, "--interval", options->interval, "Time between updates. Default: 1s");
  add_time_option(*command, "--window", options->window, "How far back the figures reach. Default: 10s");
  const std::vector<std::string> pages(kTopPageNames.names.begin(), kTopPageNames.names.end());
  command->add_option("--page", options->page, "The table to start with. Default: tasks with --tasks, else functions")
      ->check(CLI::IsMember(pages).description(""))
      ->type_name(fmt::format("{}", fmt::join(pages, "|")));
  command->add_option("-n,--limit", options->rows, "Rows of a table that is printed without a terminal; 0 is all")
      ->check(CLI::Range(0, INT32_MAX).description(""))
      ->type_name("N")
      ->capture_default_str();
  return {command,
          [options] {
            check_target(options->record.target);
            complete_sampling_options(options->record, kWideRate);
            return Terminal::is_available() ? show_screen(*options) : print_tables(*options);
          },
          &options->record.target.command};
}

}  // namespace pybpfprof
