#include "analysis/comparison.h"

#include <gmock/gmock.h>

#include "analysis/run_times.h"
#include "analysis/stopping_rule.h"
#include "base/error.h"
#include "simulated_runs.h"

namespace pybpfprof::simulated {
namespace {

using testing::Contains;
using testing::HasSubstr;

const ComparisonOptions kInterleaved{.fail_above = 0.02, .interleaved = true};
const ComparisonOptions kStored{.fail_above = 0.02};
constexpr Machine kNoisy{.burst_chance = 0.3};
constexpr Machine kQuiet{.run_noise = 0.003, .function_noise = 0.005};

// 5% of the total.
Program with_slower_leaf() {
  Program program = typical_program();
  program["main;stage2;leaf2"] += 0.025;
  return program;
}

template <typename Trial>
int count_of(int trials, Trial trial) {
  int count = 0;
  for (int seed = 1; seed <= trials; ++seed) {
    Simulator simulator(seed);
    count += trial(simulator) ? 1 : 0;
  }
  return count;
}

TEST(Statistics, IntervalsMatchTheTablesOfStudentsT) {
  EXPECT_NEAR((Estimate{10, 4, 0, 9}.interval(0.025).high), 10 + 2 * 2.262, 1e-2);
  EXPECT_TRUE((Estimate{-2.9, 1, 0, 9}.is_significant(0.01)));
  EXPECT_FALSE((Estimate{2.8, 1, 0, 9}.is_significant(0.01)));
  EXPECT_EQ(weighted_median({{9, 1}, {1, 1}, {2, 1}, {7, 3.5}}), 7);
}

// A limit of zero leaves the statistics alone to hold the rate. At 1%, more than 7 of 300 has a chance of 1%.
TEST(FalseAlarms, StayWithinTheirRateWithNoLimitToHideBehind) {
  for (const size_t runs : {3, 10}) {
    const auto alarm = [&](Simulator& simulator) {
      return simulator.compare(typical_program(), typical_program(), {0, {}, true}, runs, kNoisy, kNoisy).fails();
    };
    EXPECT_LE(count_of(300, alarm), 7) << runs << " runs";
  }
}

TEST(FalseAlarms, DoNotGrowWithTheNumberOfFunctions) {
  Program program;
  for (int leaf = 0; leaf < 200; ++leaf) program["main;leaf" + std::to_string(leaf)] = 0.0025;
  const auto named = [&](Simulator& simulator) {
    return !simulator.compare(program, program, kInterleaved, 5).findings.empty();
  };
  EXPECT_LE(count_of(40, named), 2);
}

TEST(FalseAlarms, DoNotComeFromAnotherMachineThatTreatsFunctionsUnequally) {
  const auto alarm = [](Simulator& simulator) {
    Program elsewhere = typical_program();
    for (auto& [path, time] : elsewhere) time *= simulator.lognormal(0.06);
    return simulator.compare(typical_program(), elsewhere, kStored, 10, {}, {.slowness = 1.4}).fails();
  };
  EXPECT_LE(count_of(100, alarm), 2);
}

TEST(StoppingRule, SpendsNoMoreThanTheWholeRate) {
  const StoppingRule rule(0.01);
  double spent = rule.last_look();
  std::vector<size_t> looks;
  for (size_t runs = 1; runs <= 100000; ++runs) {
    spent += rule.early_look(runs).value_or(0);
    if (runs <= 30 && rule.early_look(runs)) looks.push_back(runs);
  }
  EXPECT_THAT(looks, testing::ElementsAre(5, 8, 12, 18, 27));
  EXPECT_LE(spent, 0.01);
  EXPECT_GT(spent, 0.0095);
}

TEST(StoppingRule, KeepsTheFalseAlarmRateOverAllLooks) {
  const StoppingRule rule(kFalseAlarmRate);
  const Program program{{"main;a", 0.2}, {"main;b", 0.2}, {"main;c", 0.1}};
  const auto alarm_at_any_look = [&](Simulator& simulator) {
    constexpr size_t kRuns = 20;
    const std::vector<Profile> base = simulator.runs(program, kRuns, kNoisy);
    const std::vector<Profile> head = simulator.runs(program, kRuns, kNoisy);
    for (size_t runs = 1; runs <= kRuns; ++runs) {
      const std::optional<double> rate = runs == kRuns ? rule.last_look() : rule.early_look(runs);
      if (rate && compare_runs(std::span(base).first(runs), std::span(head).first(runs), {0, {}, true, *rate}).fails())
        return true;
    }
    return false;
  };
  EXPECT_LE(count_of(300, alarm_at_any_look), 7);
}

TEST(Detection, NamesASlowerFunctionUnderNoiseFarLargerThanIt) {
  const auto caught = [](Simulator& simulator) {
    const Comparison result =
        simulator.compare(typical_program(), with_slower_leaf(), kInterleaved, 10, kNoisy, kNoisy);
    return result.fails() && first_culprit(result) == "leaf2";
  };
  EXPECT_GE(count_of(100, caught), 95);
}

TEST(Detection, IntervalsCoverTheTrueChange) {
  const auto covered = [](Simulator& simulator) {
    const Comparison result = simulator.compare(typical_program(), with_slower_leaf(), kInterleaved);
    const Interval change = function_named(result, "leaf2").self.change.scaled(1 / result.measured.base);
    return change.low < 0.05 && 0.05 < change.high && result.change.low < 0.05 && 0.05 < result.change.high;
  };
  EXPECT_GE(count_of(100, covered), 92);
}

// Two runs whose totals happen to agree must not vouch for functions that are barely known.
TEST(Detection, NoChangeNeverComesWithAnIntervalThatPassesTheLimit) {
  const auto contradicts = [](Simulator& simulator) {
    const Comparison result = simulator.compare(typical_program(), typical_program(), kInterleaved, 2, kQuiet, kQuiet);
    return result.verdict == DiffVerdict::no_change && result.change.high > kInterleaved.fail_above;
  };
  EXPECT_EQ(count_of(200, contradicts), 0);
}

TEST(Machine, NeitherRaisesAnAlarmNorHidesARegression) {
  for (const double slowness : {0.7, 1.3}) {
    Machine other = kQuiet;
    other.slowness = slowness;
    const Comparison same = Simulator(1).compare(typical_program(), typical_program(), kStored, 10, kQuiet, other);
    EXPECT_FALSE(same.fails());
    EXPECT_TRUE(same.findings.empty());
    EXPECT_NEAR(same.machine.value().value, slowness - 1, 0.03);

    const Comparison slower = Simulator(1).compare(typical_program(), with_slower_leaf(), kStored, 10, kQuiet, other);
    EXPECT_TRUE(slower.fails());
    EXPECT_EQ(first_culprit(slower), "leaf2");
    EXPECT_NEAR(slower.change.value, 0.05, 0.01);
  }
}

TEST(Machine, IsNotReadFromAHotFunctionThatChanged) {
  const Program base{{"main;hot", 0.4}, {"main;a", 0.02}, {"main;b", 0.02}, {"main;c", 0.02}};
  const Comparison result = Simulator(1).compare(base, scaled(base, "hot", 1.5), kStored);
  EXPECT_TRUE(result.fails());
  EXPECT_EQ(first_culprit(result), "hot");
  EXPECT_NEAR(result.change.value, 0.2 / 0.46, 0.08);
}

TEST(Machine, IsNotBlamedWhenThereIsOnlyOneFunction) {
  const Comparison result = Simulator(1).compare({{"main;hot", 0.4}}, {{"main;hot", 0.8}}, kStored);
  EXPECT_TRUE(result.fails());
  EXPECT_EQ(first_culprit(result), "hot");
  EXPECT_THAT(result.notes, Contains(HasSubstr("Too few functions")));
}

TEST(Machine, IsNoExcuseForInterleavedRuns) {
  const Comparison result =
      Simulator(1).compare(typical_program(), scaled(typical_program(), "main", 1.4), kInterleaved);
  EXPECT_TRUE(result.fails());
  EXPECT_FALSE(result.machine_removed);
  EXPECT_NEAR(result.change.value, 0.4, 0.15);
}

TEST(Machine, AFasterMajorityDoesNotMakeTheRestARegression) {
  Program base = typical_program();
  base["start"] = 0.2;
  EXPECT_EQ(Simulator(1).compare(base, scaled(base, "main", 0.6), kInterleaved).verdict, DiffVerdict::improvement);
}

TEST(Culprit, IsTheDeepestFunctionAndComesWithThePathThatGrew) {
  Program base = typical_program();
  base["main;stage0;encode"] = 0.05;
  base["main;stage1;encode"] = 0.01;
  const Comparison result = Simulator(1).compare(base, scaled(base, "stage1;encode", 6), kInterleaved);
  ASSERT_EQ(result.findings.size(), 1);
  std::string path;
  for (const uint32_t function : result.findings[0].path) path += result.functions[function].function.name + ";";
  EXPECT_EQ(path, "main;stage1;encode;");
}

TEST(Culprit, IsTheCallerWhenAllThatItCallsGrew) {
  for (const int leaves : {4, 100}) {
    Program base = typical_program();
    for (int leaf = 0; leaf < leaves; ++leaf) base["main;outer;render;part" + std::to_string(leaf)] = 0.08 / leaves;
    const auto caught = [&](Simulator& simulator) {
      const Comparison result = simulator.compare(base, scaled(base, "render", 1.4), kInterleaved);
      return result.fails() && first_culprit(result) == "render" &&
             std::abs(result.change.value - 0.032 / 0.58) < 0.015;
    };
    EXPECT_GE(count_of(20, caught), 17) << leaves << " leaves";
  }
}

TEST(Culprit, TwoRegressionsAreNotPutDownToTheirCommonCaller) {
  const Program head = scaled(scaled(typical_program(), "leaf2", 2), "leaf3", 2);
  const Comparison result = Simulator(1).compare(typical_program(), head, kInterleaved);
  EXPECT_EQ(result.findings.size(), 2);
  EXPECT_EQ(first_culprit(result), "leaf2");
}

TEST(Culprit, IsNotTheCallerOfAPhaseThatANeighbourSlowed) {
  const auto wrong = [](Simulator& simulator) {
    std::vector<Profile> sides[2];
    for (int run = 0; run < 12; ++run) {
      Program program = run % 2 == 0 ? typical_program() : scaled(typical_program(), "leaf2", 2);
      for (int leaf = 0; leaf < 8; ++leaf) program["start;import" + std::to_string(leaf)] = 0.03;
      sides[run % 2].push_back(simulator.run(scaled(program, "main", simulator.lognormal(0.1))));
    }
    const std::string culprit = first_culprit(compare_runs(sides[0], sides[1], kInterleaved));
    return culprit != "leaf2";
  };
  EXPECT_LE(count_of(50, wrong), 3);
}

TEST(Verdict, MovingWorkIsNoRegression) {
  Program renamed = typical_program();
  renamed["main;stage1;renamed"] = renamed.extract("main;stage1;leaf1").mapped();
  const Comparison result = Simulator(1).compare(typical_program(), renamed, kInterleaved);
  EXPECT_FALSE(result.fails());
  EXPECT_EQ(function_named(result, "renamed").presence, FunctionChange::Presence::appeared);
  EXPECT_EQ(function_named(result, "leaf1").presence, FunctionChange::Presence::vanished);

  // What the caller loses is within its own noise, while the new function stands out.
  Program extracted = typical_program();
  extracted["main;stage0;leaf0"] -= 0.015;
  extracted["main;stage0;leaf0;extracted"] = 0.015;
  const Machine uneven{.function_noise = 0.12};
  const auto alarm = [&](Simulator& simulator) {
    return simulator.compare(typical_program(), extracted, kInterleaved, 10, uneven, uneven).fails();
  };
  EXPECT_LE(count_of(100, alarm), 4);
}

TEST(Verdict, FollowsTheLimitAndTheDirection) {
  const Comparison within =
      Simulator(1).compare(typical_program(), with_slower_leaf(), {0.1, {}, true}, 10, kQuiet, kQuiet);
  EXPECT_EQ(within.verdict, DiffVerdict::regression);
  EXPECT_FALSE(within.fails());
  EXPECT_TRUE(within.settled);

  const Comparison faster = Simulator(1).compare(with_slower_leaf(), typical_program(), kInterleaved);
  EXPECT_EQ(faster.verdict, DiffVerdict::improvement);
  EXPECT_EQ(first_culprit(faster), "leaf2");
  EXPECT_FALSE(faster.fails());
}

TEST(Verdict, IsInconclusiveUntilThereAreAsManyRunsAsItAsksFor) {
  const ComparisonOptions options{.interleaved = true};
  const Program program{{"main;a", 0.2}, {"main;b", 0.2}, {"main;c", 0.1}};
  const auto settled_as_told = [&](Simulator& simulator) {
    const Comparison first = simulator.compare(program, program, options, 10);
    return first.verdict == DiffVerdict::inconclusive &&
           simulator.compare(program, program, options, first.runs_needed.value()).verdict == DiffVerdict::no_change;
  };
  EXPECT_GE(count_of(30, settled_as_told), 15);
}

TEST(Verdict, OneRunASideShowsALargeChangeAndNeverNone) {
  const Comparison same = Simulator(1).compare(typical_program(), typical_program(), {.fail_above = 0.5}, 1);
  EXPECT_EQ(same.verdict, DiffVerdict::inconclusive);
  EXPECT_THAT(same.notes, Contains(HasSubstr("One run cannot show")));
  const Comparison slower = Simulator(1).compare(typical_program(), scaled(typical_program(), "leaf2", 2), {}, 1);
  EXPECT_TRUE(slower.fails());
  EXPECT_EQ(first_culprit(slower), "leaf2");
}

TEST(Totals, TimeWithoutSamplesIsACulpritOfItsOwn) {
  Simulator simulator(1);
  const std::vector<Profile> base = simulator.runs(typical_program(), 10);
  std::vector<Profile> head = simulator.runs(typical_program(), 10);
  for (Profile& run : head) *run.info.exact_cpu_time += *run.info.exact_cpu_time / 5;
  const Comparison result = compare_runs(base, head, kStored);
  EXPECT_TRUE(result.fails());
  EXPECT_EQ(first_culprit(result), kUnsampledName);
  EXPECT_NEAR(result.change.value, 0.2, 0.02);
}

// A worker computes and then sleeps, while eight threads wait for it.
std::vector<Profile> wall_runs(unsigned seed, double slowness, int64_t sleep) {
  Machine machine = kQuiet;
  machine.slowness = slowness;
  std::vector<Profile> runs = Simulator(seed).runs(typical_program(), 6, machine);
  for (Profile& run : runs) {
    add_path(run, "main;retry", sleep, State::sleep);
    run.info.mode = Mode::wall;
    run.info.duration = run.total_periods() * kPeriod;
    add_path(run, "pool;wait", 8 * run.total_periods(), State::lock);
  }
  return runs;
}

TEST(WallMode, JudgesElapsedTimeAndLooksPastIdleThreads) {
  for (const ComparisonOptions& options : {kInterleaved, kStored}) {
    const Comparison result = compare_runs(wall_runs(1, 1, 500), wall_runs(2, 1, 1100), options);
    EXPECT_TRUE(result.fails());
    EXPECT_NEAR(result.change.value, 0.2, 0.03);
    EXPECT_EQ(first_culprit(result), "retry");
  }
}

TEST(WallMode, OneRunsLongWaitIsNotANewFunction) {
  std::vector<Profile> head = wall_runs(2, 1, 500);
  add_path(head[0], "main;preempted", 300, State::run_queue);
  const Comparison result = compare_runs(wall_runs(1, 1, 500), head, kInterleaved);
  EXPECT_EQ(function_named(result, "preempted").presence, FunctionChange::Presence::both);
}

TEST(WallMode, ASlowerMachineIsNoRegression) {
  EXPECT_EQ(compare_runs(wall_runs(1, 1, 500), wall_runs(2, 1.4, 500), kStored).verdict, DiffVerdict::inconclusive);
}

TEST(Refusals, GiveTheReason) {
  const auto refusal = [](auto spoil, const ComparisonOptions& options = {}) -> std::string {
    std::vector<Profile> head = Simulator(1).runs(typical_program(), 2);
    spoil(head);
    try {
      compare_runs(Simulator(2).runs(typical_program(), 2), head, options);
    } catch (const Error& error) {
      return error.what();
    }
    return "accepted";
  };
  EXPECT_THAT(refusal([](auto& runs) { runs[1].info.mode = Mode::wall; }), HasSubstr("head with --mode wall"));
  EXPECT_THAT(refusal([](auto& runs) { runs[1].info.period = {}; }), HasSubstr("only counts of samples"));
  EXPECT_THAT(refusal([](auto& runs) { (runs[0] = Profile()).info.period = kPeriod; }), HasSubstr("no samples"));
  EXPECT_THAT(refusal([](auto& runs) { runs.pop_back(); }, kInterleaved), HasSubstr("pairs"));
}

TEST(Budgets, FailOnTheirOwnAndSayWhatTheyCouldNotCheck) {
  ComparisonOptions options{.fail_above = 0.5, .interleaved = true};
  for (const char* text : {"stage2=10%", "stage2=60%", "stage0=0%", "leaf0=100ms", "leaf0=1s", "misspelt=1%"}) {
    options.budgets.push_back(Budget::parse(text));
  }
  const Comparison result = Simulator(1).compare(typical_program(), with_slower_leaf(), options);
  std::vector<BudgetResult::Status> statuses;
  statuses.reserve(result.budgets.size());
  for (const BudgetResult& budget : result.budgets) statuses.push_back(budget.status);
  using enum BudgetResult::Status;
  EXPECT_THAT(statuses, testing::ElementsAre(exceeded, kept, undecided, exceeded, kept, unmatched));
  EXPECT_FALSE(result.above_limit);
  EXPECT_TRUE(result.fails());
}

TEST(Budgets, NameFunctionsClassesModulesAndFiles) {
  const MatchedFunction function{FrameKind::python, "Cursor.execute", "/srv/app/db/cursor.py"};
  for (const char* pattern :
       {"Cursor.execute", "execute", "Cursor", "Cursor.*", "app", "app.db", "app.db.cursor", "app/db/", "db/cursor.py",
        "/srv/app/db/cursor.py", "cursor.py:execute", "app.db.cursor.Cursor.execute"}) {
    EXPECT_TRUE(Budget{pattern}.covers(function)) << pattern;
  }
  for (const char* pattern : {"exec", "ap", "pp.db", "app.d", "app.cursor", "other:execute", "app.db:close", "py"}) {
    EXPECT_FALSE(Budget{pattern}.covers(function)) << pattern;
  }
}

TEST(Budgets, RefuseWhatCouldBeMisread) {
  EXPECT_EQ(Budget::parse(" a.b = +2.5 % ").growth, 0.025);
  EXPECT_EQ(Budget::parse("a=250ms").ceiling, 0.25);
  EXPECT_EQ(parse_percentage("0"), 0);
  for (const char* text : {"a", "=5%", "a=", "a=5", "a=-5%", "a=nan%", "a=inf%", "a=2,5%", "a=5%%", "a=%", "a=ms"}) {
    EXPECT_THROW(Budget::parse(text), Error) << text;
  }
  EXPECT_THROW(parse_percentage("0.05"), Error);
}

TEST(Comparability, NamesTheMainReasonForLosses) {
  std::vector<Profile> runs = Simulator(1).runs(typical_program(), 1);
  runs[0].info.samples_taken = 100;
  runs[0].info.lost = {{"a full ring", 1}, {"a late start", 9}, {"throttling", 2}};
  EXPECT_THAT(compare_runs(runs, runs, {}).notes,
              testing::Contains("The base lost 12.0% of its samples. The main reason: a late start."));
}

// Each entry is one run's paths.
std::vector<std::string> matched_functions(const std::vector<std::vector<std::string>>& base,
                                           const std::vector<std::vector<std::string>>& head) {
  std::vector<Profile> profiles;
  for (const auto* side : {&base, &head}) {
    for (const std::vector<std::string>& paths : *side) {
      Profile& profile = profiles.emplace_back();
      for (const std::string& path : paths) add_path(profile, path, 10, State::cpu, 10 * profiles.size());
    }
  }
  const RunTimes times(match_runs(std::span(profiles).first(base.size()), std::span(profiles).last(head.size()), {}));
  std::vector<std::string> functions;
  for (size_t index = 1; index < times.function_count(); ++index) {
    const MatchedFunction& function = times.matched().functions[index];
    std::string& text = functions.emplace_back(function.name + "@" + function.file + " ");
    for (const double time : times.all().total[index]) text += std::to_string(static_cast<int>(time / 10));
  }
  return functions;
}

TEST(Matching, SurvivesMovedLinesCheckoutsVirtualenvsAndPatchReleases) {
  EXPECT_THAT(
      matched_functions(
          {{"run@/ci/7/util.py", "run@/ci/7/app/util.py", "get@/a/lib/python3.12/site-packages/x/api.py",
            "loads@/py/3.12.1/lib/python3.12/json/__init__.py"}},
          {{"run@/home/me/app/util.py", "run@/home/me/app/util.py", "run@/home/me/util.py",
            "get@/b/.venv/lib/python3.12/site-packages/x/api.py", "loads@/usr/lib/python3.12/json/__init__.py"}}),
      testing::UnorderedElementsAre("run@/home/me/util.py 11", "run@/home/me/app/util.py 12",
                                    "get@/b/.venv/lib/python3.12/site-packages/x/api.py 11",
                                    "loads@/usr/lib/python3.12/json/__init__.py 11"));
}

TEST(Matching, FollowsARenamedFileButNotAChanceAbsence) {
  EXPECT_THAT(matched_functions({{"main@old.py", "rare@a.py"}, {"main@old.py"}},
                                {{"main@new.py"}, {"main@new.py", "rare@b.py"}}),
              testing::UnorderedElementsAre("main@new.py 1111", "rare@a.py 1000", "rare@b.py 0001"));
}

TEST(Matching, KeepsASeldomSampledNamesakeFromTakingTheMatch) {
  EXPECT_THAT(matched_functions({{"run@/a/x/util.py", "run@/a/util.py"}, {"run@/a/util.py"}},
                                {{"run@/b/util.py"}, {"run@/b/util.py"}}),
              testing::UnorderedElementsAre("run@/b/util.py 1111", "run@/a/x/util.py 1000"));
}

TEST(Matching, KeepsTwoFilesOfOneCheckoutApart) {
  EXPECT_THAT(
      matched_functions({{"get@/a/db/api.py", "put@/a/web/api.py"}, {"put@/a/web/api.py"}},
                        {{"get@/a/web/api.py"}, {"put@/a/web/api.py"}}),
      testing::UnorderedElementsAre("get@/a/db/api.py 1000", "get@/a/web/api.py 0010", "put@/a/web/api.py 1101"));
}

TEST(Matching, CountsRecursionOnce) {
  EXPECT_THAT(matched_functions({{"f@a;g@a;f@a;f@a"}}, {{"g@a;f@a"}}),
              testing::UnorderedElementsAre("f@a 11", "g@a 11"));
}

}  // namespace
}  // namespace pybpfprof::simulated
