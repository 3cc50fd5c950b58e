#pragma once

#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "events/event.h"
#include "python/layout.h"

namespace pybpfprof {

struct ProcessLabels {
  std::string container;
  std::string pod;
  std::string service;
};

struct InspectionRequest {
  Instance instance{};
  int pid = 0;                                   // Any of its threads.
  std::optional<Mapping> executable;             // Set if it is not the first of `mappings`.
  std::optional<std::vector<Mapping>> mappings;  // Empty to have them all read from /proc.
};

struct PythonRuntime {
  std::shared_ptr<const Layout> layout;
  interpreter addresses{};
  Mapping mapping;  // Of the file that holds it.
};

struct Inspection {
  Instance instance{};
  std::optional<std::vector<Mapping>> mappings;  // If they were read from /proc.
  std::optional<PythonRuntime> runtime;
  std::string problem;  // Why it is not profiled although it is Python, or may be.
  ProcessLabels labels;
};

// Looks for CPython in processes, on a thread of its own, so that a slow file never holds up the ring.
// If one process takes long, a new thread goes on with the others.
class Inspector {
 public:
  Inspector();
  ~Inspector();

  void submit(std::vector<InspectionRequest> requests);

  // Readable while there are results.
  int fd() const;
  std::vector<Inspection> take_results();

  // Whether any result has yet to be taken.
  bool busy() const { return outstanding_ > 0; }

  // Whether some process is taking long.
  bool is_held_up() const;

 private:
  struct Queues;
  void start_worker();  // With the queues locked.
  static void work(const std::shared_ptr<Queues>& queues);

  std::shared_ptr<Queues> queues_;
  std::thread worker_;
  size_t outstanding_ = 0;
};

}  // namespace pybpfprof
