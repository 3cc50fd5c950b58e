#pragma once

#include <vector>

#include "analysis/yardstick.h"

namespace pybpfprof {

// Shares a false-alarm rate among the functions by their time in both sides together, which says nothing of any change.
class FunctionAlphas {
 public:
  FunctionAlphas(const RunTimes& times, double for_self_times, double for_total_times);

  double self(uint32_t function) const { return self_[function]; }
  double total(uint32_t function) const { return total_[function]; }

 private:
  std::vector<double> self_;
  std::vector<double> total_;
};

// A function that changed beyond doubt, and not merely because one of its callees did.
struct Culprit {
  uint32_t function = 0;
  bool with_callees = false;  // The change is spread over all that it calls.
  double change = 0;
};

// In no order. Their paths leave the yardstick's reference.
std::vector<Culprit> find_culprits(Yardstick& yardstick, const FunctionAlphas& alphas);

}  // namespace pybpfprof
