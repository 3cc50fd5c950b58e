#include <fmt/core.h>
#include <unistd.h>

#include <memory>
#include <random>

#include "analysis/stopping_rule.h"
#include "base/error.h"
#include "cli/commands.h"
#include "cli/compared_command.h"
#include "cli/judging_options.h"
#include "cli/target_options.h"
#include "cli/tell.h"

namespace pybpfprof {
namespace {

// Both sides pay alike for the sampling, and five times the usual samples find a change in fewer runs.
constexpr int kCompareRate = 4999;
constexpr size_t kMostCompareRuns = 1000;

struct CompareArguments {
  std::string base;
  std::string head;
  size_t runs = 0;  // 0: until the answer is clear.
  size_t warmup = 1;
  Duration max_time = std::chrono::minutes(1);
  std::string save;
  RecordOptions sampling;
  JudgingOptions judging;
};

// Shows a line on a terminal while it exists.
class RoundProgress {
 public:
  explicit RoundProgress(const std::string& text) { show(text); }
  RoundProgress(const RoundProgress&) = delete;
  ~RoundProgress() { show(""); }

 private:
  static void show(const std::string& text) {
    if (isatty(STDERR_FILENO) != 0) tell("\033[K{}\r", text);
  }
};

class Contest {
 public:
  explicit Contest(const CompareArguments& arguments)
      : arguments_(arguments),
        options_(arguments.judging.parse()),
        base_("base", arguments.base, arguments.sampling, arguments.save),
        head_("head", arguments.head, arguments.sampling, arguments.save) {
    options_.interleaved = true;
  }

  Comparison run() {
    const TimePoint deadline = Clock::now() + arguments_.max_time;
    for (size_t round = 0; round < arguments_.warmup; ++round) {
      const RoundProgress progress("Warming up");
      base_.warm_up();
      head_.warm_up();
    }
    if (arguments_.runs == 0) return run_until_clear(deadline);
    while (rounds() < arguments_.runs) run_round();
    return judge_at(kFalseAlarmRate);
  }

  // Of the rounds that were completed before an interruption.
  std::optional<Comparison> judge_so_far() {
    if (rounds() == 0) return std::nullopt;
    Comparison comparison = judge_at(StoppingRule(kFalseAlarmRate).last_look());
    comparison.notes.emplace_back("The comparison was interrupted.");
    return comparison;
  }

 private:
  Comparison run_until_clear(TimePoint deadline) {
    const StoppingRule rule(kFalseAlarmRate);
    const TimePoint start = Clock::now();
    while (true) {
      run_round();
      const TimePoint now = Clock::now();
      const bool time_is_spent = now + (now - start) / rounds() > deadline || rounds() == kMostCompareRuns;
      if (time_is_spent && rounds() >= StoppingRule::kFewestRuns) return judge_at(rule.last_look());
      if (const auto rate = rule.early_look(rounds())) {
        Comparison comparison = judge_at(*rate);
        if (comparison.settled) return comparison;
      }
    }
  }

  // A coin decides the order, so that no rhythm of the machine can favour one side.
  void run_round() {
    const RoundProgress progress(
        fmt::format("Run {}{}", rounds() + 1, arguments_.runs > 0 ? fmt::format(" of {}", arguments_.runs) : ""));
    const bool base_first = std::bernoulli_distribution()(coin_);
    (base_first ? base_ : head_).measure();
    (base_first ? head_ : base_).measure();
  }

  Comparison judge_at(double false_alarm_rate) {
    options_.false_alarm_rate = false_alarm_rate;
    return compare_runs(std::span(base_.runs()).first(rounds()), std::span(head_.runs()).first(rounds()), options_);
  }

  size_t rounds() const { return std::min(base_.runs().size(), head_.runs().size()); }

  const CompareArguments& arguments_;
  ComparisonOptions options_;
  ComparedCommand base_;
  ComparedCommand head_;
  std::random_device coin_;
};

int run_compare(CompareArguments& arguments) {
  complete_sampling_options(arguments.sampling, kCompareRate);
  if (arguments.base.empty() || arguments.head.empty()) {
    throw Error("compare needs two commands",
                "Give both, each in quotes: --base 'python old.py' --head 'python new.py'");
  }
  const VerdictOutputs outputs(arguments.judging, {});
  Contest contest(arguments);
  try {
    return outputs.report(contest.run());
  } catch (const Interrupted&) {
    if (const auto comparison = contest.judge_so_far()) outputs.report(*comparison);
    throw;
  }
}

}  // namespace

Command add_compare_command(CLI::App& app) {
  const auto arguments = std::make_shared<CompareArguments>();
  CLI::App* command =
      app.add_subcommand("compare", "Run two commands in turns, judge whether one is slower, and name the cause");
  command->add_option("--base", arguments->base, "The old code, as a command for /bin/sh")->type_name("CMD");
  command->add_option("--head", arguments->head, "The new code")->type_name("CMD");
  command
      ->add_option("--runs", arguments->runs, "Runs of each. Default: until the answer is clear or the time is spent")
      ->type_name("N")
      ->check(CLI::Range(size_t{1}, kMostCompareRuns).description(""));
  add_time_option(*command, "--max-time", arguments->max_time,
                  "The time to spend without --runs, though each runs at least 5 times. Default: 1m");
  command->add_option("--warmup", arguments->warmup, "Runs of each that fill caches and are not counted")
      ->type_name("N")
      ->check(CLI::Range(size_t{0}, kMostCompareRuns).description(""))
      ->capture_default_str();
  command->add_option("--save", arguments->save, "Keep each run's recording in DIR/base and DIR/head")
      ->type_name("DIR");
  add_judging_options(*command, arguments->judging);
  add_sampling_options(*command, arguments->sampling);
  command->get_option("--rate")->description(fmt::format("Samples a second. Default: {}", kCompareRate));
  command->footer(
      "Exits 1 for a regression above the limit or an exceeded budget, 2 for an error or a command that fails,\n"
      "and 0 otherwise.\n\n"
      "Examples:\n"
      "  pybpfprof compare --base 'python old.py' --head 'python new.py'\n"
      "  pybpfprof compare --base 'cd ../main && .venv/bin/pytest' --head '.venv/bin/pytest' -o summary.md -o "
      "diff.html");
  return {command, [arguments] { return run_compare(*arguments); }};
}

}  // namespace pybpfprof
