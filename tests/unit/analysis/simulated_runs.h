#pragma once

#include <boost/random/bernoulli_distribution.hpp>
#include <boost/random/mersenne_twister.hpp>
#include <boost/random/normal_distribution.hpp>
#include <boost/random/poisson_distribution.hpp>
#include <cmath>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "analysis/comparison.h"

namespace pybpfprof::simulated {

// True seconds by call path. A path is "main;parse", and a frame "name" or "name@file".
using Program = std::map<std::string, double>;

constexpr Duration kPeriod = std::chrono::microseconds(200);

inline void add_path(Profile& profile, const std::string& path, int64_t periods, State state = State::cpu,
                     int line = 1) {
  StackId stack{};
  std::istringstream frames(path);
  for (std::string frame; std::getline(frames, frame, ';');) {
    const size_t at = frame.find('@');
    const StringId file = profile.intern(at == std::string::npos ? "/src/app.py" : frame.substr(at + 1));
    stack = profile.push(
        stack, profile.intern(Frame{FrameKind::python, profile.intern(frame.substr(0, at)), file, line, line}));
  }
  if (periods > 0) profile.add({stack, {}, state}, {periods});
}

// Half a second in 12 leaves of falling size, under four stages.
inline Program typical_program() {
  Program program;
  for (int leaf = 0; leaf < 12; ++leaf) {
    program["main;stage" + std::to_string(leaf % 4) + ";leaf" + std::to_string(leaf)] = 0.5 / 3.1032 / (leaf + 1);
  }
  return program;
}

inline Program scaled(Program program, const std::string& part, double factor) {
  for (auto& [path, time] : program) time *= path.find(part) == std::string::npos ? 1 : factor;
  return program;
}

struct Machine {
  double slowness = 1;
  double run_noise = 0.10;       // Moves all functions of a run alike.
  double function_noise = 0.03;  // Moves each on its own.
  double burst_chance = 0;       // That a neighbour makes a run half as slow again, and its functions less alike.
};

// Boost's distributions give the same numbers with every standard library.
class Simulator {
 public:
  explicit Simulator(unsigned seed) : random_(seed) {}

  double lognormal(double spread) { return std::exp(spread * boost::random::normal_distribution()(random_)); }

  Profile run(const Program& program, const Machine& machine = {}) {
    Profile profile;
    profile.info.period = kPeriod;
    const bool burst = boost::random::bernoulli_distribution(machine.burst_chance)(random_);
    const double slowness = machine.slowness * lognormal(machine.run_noise) * (burst ? 1.5 : 1);
    for (const auto& [path, time] : program) {
      const double spent = time * slowness * lognormal(machine.function_noise * (burst ? 2 : 1));
      add_path(profile, path, boost::random::poisson_distribution(spent / to_seconds(kPeriod))(random_));
    }
    profile.info.exact_cpu_time = profile.total_periods() * kPeriod;
    return profile;
  }

  std::vector<Profile> runs(const Program& program, size_t count, const Machine& machine = {}) {
    std::vector<Profile> profiles;
    while (profiles.size() < count) profiles.push_back(run(program, machine));
    return profiles;
  }

  Comparison compare(const Program& base, const Program& head, const ComparisonOptions& options, size_t count = 10,
                     const Machine& base_machine = {}, const Machine& head_machine = {}) {
    const std::vector<Profile> base_runs = runs(base, count, base_machine);
    return compare_runs(base_runs, runs(head, count, head_machine), options);
  }

 private:
  boost::random::mt19937 random_;
};

inline std::string first_culprit(const Comparison& comparison) {
  return comparison.findings.empty() ? "" : comparison.functions[comparison.findings[0].function].function.name;
}

inline const FunctionChange& function_named(const Comparison& comparison, std::string_view name) {
  for (const FunctionChange& function : comparison.functions) {
    if (function.function.name == name) return function;
  }
  throw std::out_of_range(std::string(name));
}

}  // namespace pybpfprof::simulated
