#pragma once

#include <absl/container/flat_hash_set.h>

#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "native/sandbox.h"
#include "native/unwind_rule.h"

namespace pybpfprof {

// A rule that holds from the address that was asked about up to `end`.
struct RuleRange {
  uint64_t end = 0;
  UnwindRule rule;
};

struct SourceFrame {
  std::string function;
  std::string file;
  int32_t line = 0;
  int32_t first_line = 0;
};

// Puts questions to libdw and the demanglers, in a sandbox that starts at the first one.
// A file that crashes them, or keeps them busy for too long, gets no further answers. Other files are not affected.
class DwarfReader {
 public:
  static constexpr Duration kCpuTimeForEachFile = std::chrono::seconds(3);

  // One ELF file. Its descriptors and the reader must outlive it.
  class File {
   public:
    // `supplement` is the file that dwz moved shared entries to, or -1.
    File(DwarfReader& reader, int fd, int supplement = -1)
        : reader_(reader), id_(++reader.last_id_), fd_(fd), supplement_(supplement) {}
    File(const File&) = delete;
    ~File();

    std::optional<RuleRange> eh_frame_rule(uint64_t address);
    std::optional<RuleRange> debug_frame_rule(uint64_t address);

    // The function that holds the address, then those inlined into it, outermost first.
    std::vector<SourceFrame> source_frames(uint64_t address);

    // The symbol itself if it cannot be demangled.
    std::string demangle(const std::string& symbol);

   private:
    friend DwarfReader;
    enum class Question : uint8_t;
    struct Request;
    class Server;

    template <typename Answer>
    std::optional<Answer> ask(Question question, uint64_t address, const std::string& symbol = {});
    std::optional<std::string> ask_once(Request& request);

    DwarfReader& reader_;
    uint64_t id_;
    int fd_;
    int supplement_;
    bool is_given_up_ = false;
  };

  explicit DwarfReader(Duration cpu_time_for_each_file = kCpuTimeForEachFile) : cpu_time_(cpu_time_for_each_file) {}

  // Replaces the sandbox, if there is one. Throws Error.
  void start();

 private:
  Duration cpu_time_;
  uint64_t last_id_ = 0;
  std::optional<Sandbox> sandbox_;
  absl::flat_hash_set<uint64_t> ids_in_sandbox_;
};

}  // namespace pybpfprof
