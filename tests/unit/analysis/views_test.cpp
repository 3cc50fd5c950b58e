#include <fmt/core.h>
#include <gmock/gmock.h>

#include "analysis/call_paths.h"
#include "analysis/filter.h"
#include "analysis/function_table.h"
#include "analysis/merge.h"
#include "analysis/source_excerpt.h"
#include "analysis/timeline.h"
#include "base/error.h"
#include "sketch.h"

namespace pybpfprof {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

// "name self/total"
std::vector<std::string> table_rows(const Profile& profile, Measure measure = Measure::threads,
                                    Granularity granularity = Granularity::function) {
  std::vector<std::string> rows;
  for (const FunctionRow& row : function_table(profile, measure, granularity).rows) {
    rows.push_back(fmt::format("{} {}/{}", frame_name(profile, row.frame), row.self, row.total));
  }
  return rows;
}

TEST(FunctionTable, CountsRecursionOnceAndKeepsStacklessSamples) {
  Sketch sketch;
  sketch.add("main walk walk walk", 5);
  sketch.add("main walk leaf walk", 3);
  sketch.add("main leaf", 2);
  sketch.add("", 1);
  EXPECT_THAT(table_rows(sketch.profile), ElementsAre("walk 8/8", "leaf 2/5", "[no stack] 1/1", "main 0/10"));
}

TEST(FunctionTable, SplitsByLineOnRequest) {
  Sketch sketch;
  sketch.add("work", 5, State::cpu, {}, 2);
  sketch.add("work", 3, State::cpu, {}, 7);
  EXPECT_THAT(table_rows(sketch.profile), ElementsAre("work 8/8"));
  EXPECT_THAT(table_rows(sketch.profile, Measure::threads, Granularity::line), ElementsAre("work 5/5", "work 3/3"));
}

TEST(FunctionTable, NeverAddsTasksOrBlameToThreadTime) {
  Sketch sketch;
  sketch.profile.add(sketch.add("main work", 5), {0, 7});
  sketch.add("main fetch", 100, State::task);
  EXPECT_THAT(table_rows(sketch.profile), ElementsAre("work 5/5", "main 0/5"));
  EXPECT_THAT(table_rows(sketch.profile, Measure::tasks), ElementsAre("fetch 100/100", "main 0/100"));
  EXPECT_THAT(table_rows(sketch.profile, Measure::gil_blame), ElementsAre("work 7/7", "main 0/7"));
}

TEST(CallTree, PlacesNodesAndDropsThinOnes) {
  Sketch sketch;
  sketch.add("main b", 6, State::sleep);
  sketch.add("main", 2);
  sketch.add("main a", 3);
  sketch.add("main c", 1);
  const CallPaths paths(sketch.profile, {});
  std::vector<std::string> nodes;
  for (const CallNode& node : call_tree(paths, Measure::threads, 2, SiblingOrder::heaviest_first)) {
    nodes.push_back(fmt::format("{} {} at {}: {}/{}", node.depth, paths.frames()[node.frame].name, node.start,
                                node.self, node.total));
  }
  EXPECT_THAT(nodes, ElementsAre("0 main at 0: 2/12", "1 b at 5: 0/6", "2 [sleep] at 5: 6/6", "1 a at 2: 3/3"));
}

TEST(FrameText, TellsWhoseCodeAFileIs) {
  Profile profile;
  const auto category = [&](std::string_view file) { return category_of(profile, {.file = profile.intern(file)}); };
  EXPECT_EQ(category("/srv/lib/python_tools/app.py"), Category::own);
  EXPECT_EQ(category("/v/lib/python3.13/site-packages/django/urls.py"), Category::third_party);
  EXPECT_EQ(category("/usr/lib/python3/dist-packages/yaml/nodes.py"), Category::third_party);
  EXPECT_EQ(category("/usr/lib64/python3.14t/json/decoder.py"), Category::standard_library);
  EXPECT_EQ(category("<frozen importlib._bootstrap>"), Category::standard_library);
  EXPECT_EQ(short_path("/usr/lib64/python3.14t/json/decoder.py"), "json/decoder.py");
}

TEST(Merge, JoinsTheSameThreadAndAddsLosses) {
  Profile merged;
  for (const int pid : {1, 1, 2}) {
    Sketch window;
    window.add("main", 4, State::cpu, window.thread(pid, pid, "MainThread"));
    window.profile.info.lost["full"] = 2;
    merge(merged, window.profile);
  }
  ASSERT_EQ(merged.samples().size(), 2);
  EXPECT_EQ(merged.samples()[0].weight.periods, 8);
  EXPECT_EQ(merged.info.lost["full"], 6);
  EXPECT_EQ(merged.info.duration, 3s);
  EXPECT_EQ(merged.info.target, "pid 1");
}

TEST(Merge, KeepsTimeAcrossRatesInEitherOrder) {
  Sketch slow(10ms);
  Sketch fast(3ms);
  for (int line = 1; line <= 30; ++line) slow.add("slow", 1, State::cpu, {}, line);
  fast.add("fast", 50);
  for (const auto& [first, second] : {std::pair(&slow, &fast), std::pair(&fast, &slow)}) {
    Profile merged;
    merge(merged, first->profile);
    merge(merged, second->profile);
    EXPECT_EQ(merged.info.period, 3ms);
    EXPECT_THAT(table_rows(merged), ElementsAre("slow 100/100", "fast 50/50"));
  }
}

TEST(Merge, KeepsApartServicesThatHaveNoPid) {
  Sketch sketch;
  for (const char* service : {"shop", "blog"}) {
    const ProcessId process = sketch.profile.add(Process{.service = sketch.profile.intern(service)});
    sketch.add("main", 4, State::cpu, sketch.profile.add(Thread{process}));
  }
  Profile merged;
  merge(merged, sketch.profile);
  EXPECT_EQ(filtered(merged, {.containers = {"blog"}}).total_periods(), 4);
}

TEST(Merge, RefusesOtherModesAndOverflow) {
  Sketch wall;
  wall.add("main", max_total_periods(10ms));
  Profile merged;
  merge(merged, wall.profile);
  EXPECT_THROW(merge(merged, Sketch(10ms, Mode::cpu).profile), Error);
  EXPECT_THROW(merge(merged, wall.profile), Error);
}

TEST(Filters, SelectByLabelAndByFrame) {
  Sketch sketch;
  sketch.add("main parse decode", 1, State::cpu, sketch.thread(1, 1, "MainThread", "abcdef"));
  sketch.add("main parse", 2, State::sleep, sketch.thread(2, 3, "worker-1"));
  sketch.add("main render", 4, State::cpu_no_gil, sketch.thread(2, 4, "worker-2"));
  sketch.add("fetch", 8, State::task);
  const auto total = [&](const Filter& filter) { return filtered(sketch.profile, filter).total_periods(); };
  EXPECT_EQ(total({.processes = {"2"}}), 6);
  EXPECT_EQ(total({.threads = {"worker-*", "1"}}), 7);
  EXPECT_EQ(total({.containers = {"abc"}}), 1);
  EXPECT_EQ(total({.states = {"running"}}), 5);
  EXPECT_EQ(total({.states = {"waiting"}}), 2);
  EXPECT_EQ(total({.processes = {"2"}, .focus = {"^parse$"}}), 2);
  EXPECT_EQ(total({.ignore = {"parse\\.py:\\d"}}), 12);
  EXPECT_THAT(table_rows(filtered(sketch.profile, {.hide = {"parse"}})),
              ElementsAre("render 4/4", "main 2/7", "decode 1/1"));
  EXPECT_THROW(check_filter({.focus = {"("}}), Error);
  EXPECT_THROW(check_filter({.states = {"asleep"}}), Error);
}

TEST(Excerpts, KeepLineNumbersAndLeaveOutWhatNeverRan) {
  const SampledFile file{"app.py", {{5, 3}, {11, 0}}};
  const std::string expected = "\n\ndef f():\n \n  work()\n \n  end()\n\n\n\nf()\n";
  EXPECT_EQ(excerpt("KEY = 1\n\ndef f():\n\n  work()\n\n  end()\nKEY = 9\nKEY = 2\nKEY = 3\nf()\nKEY = 4\n", file),
            expected);
  EXPECT_EQ(excerpt("\xEF\xBB\xBFKEY\r\n\r\ndef f():\r\n\r\n  work()\r\n\r  end()\r\nKEY\r\nKEY\r\nKEY\r\nf()", file),
            expected);
  EXPECT_EQ(merge_excerpts("a\n\nc\n", "\nb\nc\nd\n"), "a\nb\nc\nd\n");
  EXPECT_EQ(merge_excerpts("a\n\nc\n", "\nb\nchanged\n"), "a\n\nc\n");
}

TEST(Timelines, JoinNeighboursAndEndCallsAtGaps) {
  Sketch sketch;
  const ThreadId thread = sketch.thread(1, 1, "MainThread");
  sketch.profile.timeline = {{sketch.add("main a", 1, State::cpu, thread), 0ms, 10ms},
                             {sketch.add("main a", 1, State::cpu, thread, 3), 11ms, 10ms},
                             {sketch.add("main b", 2, State::sleep, thread), 21ms, 20ms},
                             {sketch.add("main", 1, State::cpu, thread), 90ms, 10ms}};
  const Timeline timeline(sketch.profile);
  std::vector<std::string> tracks;
  for (const Track& track : timeline.tracks()) {
    std::string& text = tracks.emplace_back(timeline.name_of(track) + ":");
    timeline.walk(track, [&](Duration time, std::optional<uint32_t> label) {
      text += fmt::format(" {}@{}", label ? timeline.labels()[*label].name : "end", time / 1ms);
    });
  }
  EXPECT_THAT(tracks,
              ElementsAre("GIL holder: 1 MainThread@0 end@21 1 MainThread@90 end@100",
                          "MainThread: main@0 a@0 end@21 b@21 [sleep]@21 end@41 end@41 end@41 main@90 end@100"));
  sketch.profile.timeline.clear();
  EXPECT_THROW(Timeline{sketch.profile}, Error);
}

}  // namespace
}  // namespace pybpfprof
