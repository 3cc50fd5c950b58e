#include "analysis/filter.h"

#include <fmt/core.h>
#include <fnmatch.h>
#include <re2/re2.h>

#include <algorithm>
#include <bitset>
#include <deque>

#include "analysis/frame_text.h"
#include "analysis/profile_copier.h"
#include "analysis/source_excerpt.h"
#include "base/error.h"

namespace pybpfprof {
namespace {

class Patterns {
 public:
  Patterns(std::string_view option, const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      if (const RE2& pattern = patterns_.emplace_back(text, RE2::Quiet); !pattern.ok()) {
        throw Error(fmt::format("{} '{}' is no regular expression: {}", option, text, pattern.error()),
                    "Put a backslash before each of ()[]*+? that stands for itself.");
      }
    }
  }

  // By frame id.
  std::vector<bool> matching_frames(const Profile& profile) const {
    std::vector<bool> matches(profile.frames().size());
    for (size_t i = 0; i < matches.size() && !patterns_.empty(); ++i) matches[i] = match(profile, profile.frames()[i]);
    return matches;
  }

  // By stack id.
  std::vector<bool> matching_stacks(const Profile& profile) const {
    const std::vector<bool> frames = matching_frames(profile);
    std::vector<bool> matches(profile.stacks().size());
    for (size_t i = 1; i < matches.size(); ++i) {
      const auto [caller, frame] = profile.stacks()[i];
      matches[i] = matches[index_of(caller)] || frames[index_of(frame)];
    }
    return matches;
  }

  // The bare name counts too, so that ^main$ works.
  bool match(const Profile& profile, const Frame& frame) const {
    return std::ranges::any_of(patterns_, [&](const RE2& pattern) {
      return RE2::PartialMatch(frame_text(profile, frame), pattern) ||
             RE2::PartialMatch(frame_name(profile, frame), pattern);
    });
  }

 private:
  std::deque<RE2> patterns_;
};

std::bitset<kStateCount> chosen_states(const std::vector<std::string>& words) {
  std::bitset<kStateCount> chosen;
  for (const std::string& word : words) {
    std::string choices = "running, waiting";
    bool known = false;
    for (size_t i = 1; i < kStateCount; ++i) {
      const auto state = static_cast<State>(i);
      const bool of_kind = word == (is_on_cpu(state) ? "running" : "waiting") && state != State::task;
      if (of_kind || word == name_of(state)) chosen[i] = known = true;
      choices += fmt::format(", {}", name_of(state));
    }
    if (!known) throw Error(fmt::format("--state does not know '{}'", word), fmt::format("Choose from {}.", choices));
  }
  return words.empty() ? chosen.set() : chosen;
}

bool is_named(std::string_view name, const std::string& word) {
  return name == word || fnmatch(word.c_str(), std::string(name).c_str(), 0) == 0;
}

bool thread_passes(const Profile& profile, const Thread& thread, const Filter& filter) {
  const auto passes = [](const std::vector<std::string>& words, const auto& matches) {
    return words.empty() || std::ranges::any_of(words, matches);
  };
  const Process& process = profile[thread.process];
  return passes(filter.processes,
                [&](const std::string& word) {
                  return word == std::to_string(process.pid) || is_named(profile[process.name], word);
                }) &&
         passes(filter.threads,
                [&](const std::string& word) {
                  return word == std::to_string(thread.tid) || is_named(profile[thread.name], word);
                }) &&
         passes(filter.containers, [&](const std::string& word) {
           if (word == "none") return process.container == StringId{};
           return profile[process.container].starts_with(word) || profile[process.pod].starts_with(word) ||
                  is_named(profile[process.service], word);
         });
}

}  // namespace

std::string Filter::describe() const {
  std::string text;
  for (const auto& [option, words] : {std::pair("process", &processes),
                                      {"thread", &threads},
                                      {"container", &containers},
                                      {"state", &states},
                                      {"focus", &focus},
                                      {"ignore", &ignore},
                                      {"hide", &hide}}) {
    for (const std::string& word : *words) text += fmt::format("{}--{} {}", text.empty() ? "" : " ", option, word);
  }
  return text;
}

void check_filter(const Filter& filter) { filtered(Profile(), filter); }

Profile filtered(const Profile& profile, const Filter& filter) {
  const std::bitset<kStateCount> states = chosen_states(filter.states);
  const std::vector<bool> focused = Patterns("--focus", filter.focus).matching_stacks(profile);
  const std::vector<bool> ignored = Patterns("--ignore", filter.ignore).matching_stacks(profile);
  const Patterns hidden("--hide", filter.hide);
  std::vector<bool> threads;
  for (const Thread& thread : profile.threads()) threads.push_back(thread_passes(profile, thread, filter));
  const auto passes = [&](const SampleKey& key) {
    const uint32_t stack = index_of(key.stack);
    return states[static_cast<size_t>(key.state)] && threads[index_of(key.thread)] &&
           (filter.focus.empty() || focused[stack]) && !ignored[stack];
  };

  Profile result;
  result.info = profile.info;
  ProfileCopier copier(profile, result, [&](const Frame& frame) {
    return hidden.match(profile, frame) ? std::nullopt : std::optional(frame);
  });
  for (const Sample& sample : profile.samples()) {
    if (passes(sample.key)) result.add(copier.copy(sample.key), sample.weight);
  }
  for (const TimelineSpan& span : profile.timeline) {
    if (passes(span.key)) result.timeline.push_back({copier.copy(span.key), span.start, span.length});
  }
  result.sources = profile.sources;
  drop_unsampled_sources(result);
  return result;
}

std::string literal_pattern(std::string_view text) { return RE2::QuoteMeta(std::string(text)); }

}  // namespace pybpfprof
