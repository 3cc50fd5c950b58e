#pragma once

#include <cstddef>
#include <optional>

namespace pybpfprof {

// Looking at the result after every run, and stopping once it looks clear, would multiply the false alarms.
// So there are few looks, each with its own part of the false-alarm rate, and the parts add up to the whole.
class StoppingRule {
 public:
  static constexpr size_t kFewestRuns = 5;

  explicit StoppingRule(double false_alarm_rate) : rate_(false_alarm_rate) {}

  // The rate to judge with after this many runs a side, if a look is due: at 5, 8, 12, 18, 27 and so on.
  std::optional<double> early_look(size_t runs) const {
    size_t look = 1;
    size_t due = kFewestRuns;
    for (; due < runs; ++look) due += (due + 1) / 2;
    if (due != runs) return std::nullopt;
    return rate_ / 2 / (look * (look + 1));  // The sum of 1/(k(k+1)) is 1.
  }

  // For the look that is taken when the time is spent.
  double last_look() const { return rate_ / 2; }

 private:
  double rate_;
};

}  // namespace pybpfprof
