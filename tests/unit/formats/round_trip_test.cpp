#include <fmt/core.h>
#include <gmock/gmock.h>

#include <protozero/pbf_writer.hpp>
#include <set>
#include <sstream>

#include "analysis/merge.h"
#include "formats/folded.h"
#include "formats/input_limits.h"
#include "formats/output.h"
#include "formats/pprof.h"
#include "random_profile.h"

namespace pybpfprof {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

std::string rendered(const Profile& profile, Format format, const ViewOptions& view = {}) {
  std::ostringstream out;
  write_format(out, profile, format, view);
  return out.str();
}

// Pieces of a few bytes, so that lines and byte-order marks straddle them.
Profile from_folded(std::string_view text, size_t piece = 7) {
  return read_folded([&] { return std::exchange(text, text.substr(std::min(piece, text.size()))).substr(0, piece); });
}

// Every field, with no ids, and without going through any writer.
std::string spelled_out(const Profile& p) {
  const auto key_text = [&](const SampleKey& key) {
    const Thread& thread = p[key.thread];
    const Process& process = p[thread.process];
    std::string text = fmt::format("\n{} {} {} {} {} {} {} {} {} {}", process.pid, process.start_time, p[process.name],
                                   p[process.python_version], p[process.container], p[process.pod], p[process.service],
                                   thread.tid, p[thread.name], name_of(key.state));
    for (const FrameId id : p.frames_of(key.stack)) {
      const Frame& f = p[id];
      text += fmt::format("|{} {} {} {} {} {} {} {}", static_cast<int>(f.kind), p[f.name], p[f.file], f.line,
                          f.first_line, p[p[f.library].path], p[p[f.library].build_id], f.offset);
    }
    return text;
  };
  const RecordingInfo& info = p.info;
  std::string text = fmt::format("{} {} {} {} {} {} {}", name_of(info.mode), info.period.count(),
                                 info.start.time_since_epoch().count(), info.duration.count(), info.target,
                                 info.exact_cpu_time.value_or(Duration(-1)).count(), info.samples_taken);
  text += testing::PrintToString(std::tuple(info.lost, info.degraded, info.notes, p.sources));
  for (const auto& [count, total, longest, state, thread, frames, own] : info.blocked_loops) {
    text += testing::PrintToString(std::tuple(count, total.count(), longest.count(), state, thread, frames, own));
  }
  for (const auto& [pid, name, reason] : info.skipped) text += fmt::format("{} {} {}", pid, name, reason);
  for (const auto& [key, weight] : p.samples())
    text += fmt::format("{} = {} {}", key_text(key), weight.periods, weight.gil_blame);
  for (const auto& [key, start, length] : p.timeline)
    text += fmt::format("{} @ {} {}", key_text(key), start.count(), length.count());
  return text;
}

// The lines of spelled_out(), and the threads' labels in each, do not depend on ids.
std::multiset<std::string> samples_and_spans(Profile profile) {
  profile.info = {};
  std::istringstream text(spelled_out(profile));
  std::multiset<std::string> lines;
  for (std::string line; std::getline(text, line);) lines.insert(line);
  return lines;
}

TEST(Merge, GivesTheSameInEveryOrder) {
  for (uint32_t seed = 0; seed < 60; seed += 3) {
    std::vector<Profile> parts;
    Duration time{};
    for (const uint32_t part : {seed, seed + 1, seed + 2, seed}) {  // One twice, so that stacks and threads recur.
      Profile& profile = parts.emplace_back(random_profile(part));
      profile.info.mode = Mode::wall;
      profile.info.period = std::chrono::milliseconds(1 << part % 3);
      time += profile.total_periods() * profile.info.period;
    }
    std::array order{0, 1, 2, 3};
    std::optional<std::multiset<std::string>> first;
    for (std::mt19937 random(seed); const int round : {0, 1, 2, 3}) {
      Profile merged;
      for (const int part : order) merge(merged, parts[part]);
      ASSERT_EQ(merged.total_periods() * merged.info.period, time) << "seed " << seed;
      ASSERT_EQ(lost_samples(merged.info), 3 * (1 + 2 + 4 + 1));
      const auto lines = samples_and_spans(std::move(merged));
      if (round == 0) first = lines;
      ASSERT_EQ(lines, first) << "seed " << seed;
      std::ranges::shuffle(order, random);
    }
  }
}

TEST(Pprof, GivesEveryFieldBack) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    const Profile profile = random_profile(seed);
    ASSERT_EQ(spelled_out(decode_pprof(encode_pprof(profile))), spelled_out(profile)) << "seed " << seed;
  }
}

TEST(Pprof, ConvertingLaterGivesTheSameBytesInEveryFormat) {
  for (uint32_t seed = 0; seed < 15; ++seed) {
    const Profile profile = random_profile(seed);
    const Profile stored = decode_pprof(encode_pprof(profile));
    for (int format = 0; format <= static_cast<int>(Format::tree); ++format) {
      ASSERT_TRUE(rendered(stored, Format(format)) == rendered(profile, Format(format)))
          << name_of(Format(format)) << ", seed " << seed;
    }
  }
}

TEST(Pprof, SendsNoSourceToServers) {
  const Profile profile = random_profile(1);
  EXPECT_THAT(encode_pprof(profile), HasSubstr("def main"));
  EXPECT_THAT(encode_pprof(profile, PprofContent::standard), Not(HasSubstr("def main")));
}

TEST(Pprof, DamageIsAnErrorWithItsPlace) {
  const std::string bytes = encode_pprof(random_profile(3));
  std::mt19937 random(0);
  int refused = 0;
  for (int round = 0; round < 500; ++round) {
    std::string damaged = bytes;
    damaged[random() % damaged.size()] = static_cast<char>(random());
    try {
      rendered(decode_pprof(damaged), Format::table);
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), HasSubstr(" at byte "));
      ++refused;
    }
    ASSERT_THROW(decode_pprof(std::string_view(bytes).substr(0, random() % bytes.size())), Error);
  }
  EXPECT_GT(refused, 50);
}

TEST(Pprof, RefusesStacksThatInliningBlowsUp) {
  using namespace std::string_literals;
  std::string bytes = "\x32\0"s + "\x0a\x02\x08\0"s + "\x2a\x02\x08\x01";  // A string, a sample type, a function.
  protozero::pbf_writer message(bytes);
  std::string location = "\x08\x01";
  for (int line = 0; line < 10'000; ++line) location += "\x22\x02\x08\x01";
  message.add_message(4, location);
  message.add_message(2, "\x08\x01\x08\x01\x08\x01\x10\x01"s);
  EXPECT_THAT([&] { decode_pprof(bytes); }, ThrowsMessage<Error>(HasSubstr("more than 20000 frames in one stack")));
}

TEST(Folded, ReadsBackWhatItWroteWithItsLabels) {
  const ViewOptions by_all{.by = {{Group::container, Group::process, Group::thread, Group::state}}};
  for (uint32_t seed = 0; seed < 100; ++seed) {
    const Profile profile = random_profile(seed);
    const Profile read = from_folded(rendered(profile, Format::folded, by_all), 1 + seed * 3);
    ASSERT_EQ(total_of(read, Measure::threads), total_of(profile, Measure::threads)) << "seed " << seed;
    ASSERT_EQ(total_of(read, Measure::tasks), total_of(profile, Measure::tasks)) << "seed " << seed;
    const auto lines = [&](const Profile& p) {
      std::istringstream text(rendered(p, Format::folded, by_all));
      std::multiset<std::string> all;
      for (std::string line; std::getline(text, line);) all.insert(line);
      return all;
    };
    ASSERT_EQ(lines(read), lines(profile)) << "seed " << seed;
  }
}

TEST(Folded, GivesTheSameForFilesAsUsersSaveThem) {
  const std::string plain = "a (x.py:1);b (x.py:2) 3\nc 4\n";
  for (const char* variant : {"\xEF\xBB\xBF"
                              "a (x.py:1);b (x.py:2) 3\r\nc 4\r\n",
                              "\n# interval: 100\na (x.py:1);b (x.py:2)\t3 \n\nc   4",
                              "c 1\na (x.py:1);b (x.py:2) 3.0\n\xEF\xBB\xBF"
                              "c 3\nd 0\n"}) {
    EXPECT_EQ(rendered(from_folded(variant), Format::folded), plain) << variant;
  }
}

TEST(Folded, UnderstandsOtherToolsFrames) {
  const Profile p = from_folded(
      "process 7:\"python a.py\";thread (8): MainThread;f (/my (old) app/a.py:3);a.py:View.get:9;"
      "std::f(int) (libx.so);main;schedule_[k];[sleep] 2\n");
  const SampleKey key = p.samples().at(0).key;
  EXPECT_EQ(process_text(p, p[key.thread].process), "7 python a.py");
  EXPECT_EQ(thread_text(p, key.thread), "8 MainThread");
  EXPECT_EQ(key.state, State::sleep);
  std::vector<std::string> frames;
  for (const FrameId id : p.frames_of(key.stack)) {
    frames.push_back(fmt::format("{}|{}|{}", static_cast<int>(p[id].kind), p[p[id].name], frame_place(p, p[id])));
  }
  EXPECT_THAT(frames, testing::ElementsAre("0|f|/my (old) app/a.py:3", "0|View.get|a.py:9", "1|std::f(int)|libx.so",
                                           "1|main|", "2|schedule|"));
}

TEST(Folded, NamesTheLineThatIsWrong) {
  std::string deep;
  for (size_t i = 0; i <= kMaxStackDepth; ++i) deep += "f;";
  const std::pair<std::string, std::string> cases[] = {
      {"a;b", "it ends in 'a;b'"},
      {"a 1.5", "it ends in 'a 1.5'"},
      {"a -1", "a weight is negative"},
      {"a (x.py:1) 1 2", "it has two counts"},
      {"a 9007199254740992", "more than 9007199254740992 samples"},
      {deep + " 1", "more than 20000 frames"},
      {std::string(kMaxNameBytes + 1, 'x') + " 1", "more than 65536 bytes in one name"},
      {std::string(kMaxLineBytes + 1, 'x'), "more than 4194304 bytes in one line"}};
  for (const auto& wrong : cases) {
    EXPECT_THAT([&] { from_folded("fine 1\n" + wrong.first, 4096); },
                ThrowsMessage<Error>(HasSubstr("line 2: " + wrong.second)));
  }
}

TEST(TextFormats, HoldNoControlCharacters) {
  for (uint32_t seed = 0; seed < 15; ++seed) {
    for (const Format format : {Format::folded, Format::table, Format::tree, Format::svg, Format::html}) {
      const std::string text = rendered(random_profile(seed), format);
      ASSERT_EQ(text.find_first_of(std::string_view("\x1b\0\r", 3)), std::string::npos) << name_of(format);
    }
  }
}

TEST(JsonFormats, HoldNothingThatATerminalObeys) {
  const std::string json = rendered(from_folded("a\u009b2J 1\n"), Format::speedscope);
  EXPECT_THAT(json, HasSubstr(R"("a\u009b2J")"));
}

TEST(Svg, AbridgesLongNamesBetweenCharacters) {
  std::string name = "x";
  while (name.size() < 60'000) name += "é";
  const std::string svg = rendered(from_folded(name + " 1\n", 4096), Format::svg);
  EXPECT_LT(svg.size(), 10'000);
  EXPECT_THAT(svg, HasSubstr("é..."));
}

}  // namespace
}  // namespace pybpfprof
