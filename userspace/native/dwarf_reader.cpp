#include "native/dwarf_reader.h"

#include <sys/time.h>

#include <map>
#include <memory>

#include "base/error.h"
#include "native/call_frames.h"
#include "native/message.h"
#include "native/source_index.h"
#include "native/symbol_names.h"

namespace pybpfprof {

void transfer_fields(auto& message, UnwindRule::Computed& rule) { message(rule.register_number, rule.value); }

void transfer_fields(auto& message, RuleRange& range) {
  UnwindRule& rule = range.rule;
  message(range.end, rule.cfa_register, rule.cfa_offset, rule.cfa_expression, rule.saved, rule.computed,
          rule.return_register, rule.is_root, rule.is_signal_frame);
}

void transfer_fields(auto& message, SourceFrame& frame) {
  message(frame.function, frame.file, frame.line, frame.first_line);
}

namespace {

// Each question earns its file a little more time, so that only a file that is slow again and again runs out.
constexpr auto kCpuTimeForEachQuestion = std::chrono::milliseconds(2);

// Returns what was left of the last limit. At the limit, SIGPROF ends the process.
Duration limit_cpu_time(Duration limit) {
  const auto micros = std::chrono::ceil<std::chrono::microseconds>(limit).count();
  const itimerval timer{.it_value = {micros / 1'000'000, micros % 1'000'000}};
  itimerval old{};
  setitimer(ITIMER_PROF, &timer, &old);
  return std::chrono::seconds(old.it_value.tv_sec) + std::chrono::microseconds(old.it_value.tv_usec);
}

}  // namespace

// libdw's view of a file. The file is mapped, so only the pages in use are read.
class LibdwFile {
 public:
  explicit LibdwFile(const UniqueFd& fd) : elf_(elf_begin(fd.get(), ELF_C_READ_MMAP, nullptr), elf_end) {
    elf_cntl(elf_.get(), ELF_C_FDDONE);
  }

  void set_supplement(const UniqueFd& fd) { supplement_ = std::make_unique<LibdwFile>(fd); }

  Dwarf_CFI* eh_frame() {
    if (!eh_frame_) eh_frame_.emplace(dwarf_getcfi_elf(elf_.get()), dwarf_cfi_end);
    return eh_frame_->get();
  }

  Dwarf* dwarf() {
    if (!dwarf_) {
      dwarf_.emplace(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr), dwarf_end);
      if (*dwarf_ && supplement_) dwarf_setalt(dwarf_->get(), supplement_->dwarf());
    }
    return dwarf_->get();
  }

  SourceIndex& sources() { return sources_ ? *sources_ : sources_.emplace(dwarf()); }

 private:
  template <typename T>
  using Owned = std::unique_ptr<T, int (*)(T*)>;

  Owned<Elf> elf_;
  std::unique_ptr<LibdwFile> supplement_;
  std::optional<Owned<Dwarf_CFI>> eh_frame_;
  std::optional<Owned<Dwarf>> dwarf_;
  std::optional<SourceIndex> sources_;
};

enum class DwarfReader::File::Question : uint8_t { open, supplement, close, eh_frame, debug_frame, source, demangle };

struct DwarfReader::File::Request {
  Question question{};
  uint64_t file = 0;
  uint64_t address = 0;
  std::string symbol;

  friend void transfer_fields(auto& message, Request& request) {
    message(request.question, request.file, request.address, request.symbol);
  }

  std::string bytes() {
    MessageWriter writer;
    writer(*this);
    return writer.bytes();
  }
};

// The sandbox's side.
class DwarfReader::File::Server {
 public:
  explicit Server(Duration cpu_time) : cpu_time_(cpu_time) { elf_version(EV_CURRENT); }

  std::string answer(std::string_view bytes, const UniqueFd& fd) {
    Request request;
    MessageReader{bytes}(request);
    Duration& time_left = time_left_.try_emplace(request.file, cpu_time_).first->second;
    const Duration limit = std::min<Duration>(time_left + kCpuTimeForEachQuestion, cpu_time_);
    limit_cpu_time(limit);
    std::string answer = answer_to(request, fd);
    time_left = limit_cpu_time(Duration::zero());
    if (request.question == Question::close) time_left_.erase(request.file);
    return answer;
  }

 private:
  std::string answer_to(const Request& request, const UniqueFd& fd) {
    LibdwFile& file = files_.try_emplace(request.file, fd).first->second;
    MessageWriter writer;
    const auto reply = [&](auto answer) {
      bool found = answer.has_value();
      writer(found);
      if (found) writer(*answer);
      return writer.bytes();
    };
    switch (request.question) {
      case Question::eh_frame:
        return reply(evaluate_call_frames(file.eh_frame(), request.address));
      case Question::debug_frame:
        return reply(evaluate_call_frames(dwarf_getcfi(file.dwarf()), request.address));
      case Question::source:
        return reply(std::optional(file.sources().frames_at(request.address)));
      case Question::demangle:
        return reply(std::optional(demangled(request.symbol)));
      case Question::supplement:
        file.set_supplement(fd);
        break;
      case Question::close:
        files_.erase(request.file);
        break;
      case Question::open:
        break;
    }
    return "done";
  }

  Duration cpu_time_;
  std::map<uint64_t, LibdwFile> files_;
  std::map<uint64_t, Duration> time_left_;
};

void DwarfReader::start() {
  ids_in_sandbox_.clear();
  File::Server server(cpu_time_);  // The child goes on with its own copy.
  sandbox_.emplace([&](std::string_view bytes, UniqueFd fd) { return server.answer(bytes, fd); });
  if (sandbox_->ask(File::Request{File::Question::close}.bytes())) return;
  sandbox_.reset();
  throw Error("cannot confine the process that reads debug information",
              "--native needs a kernel with seccomp filters (CONFIG_SECCOMP_FILTER).");
}

DwarfReader::File::~File() {
  if (reader_.ids_in_sandbox_.erase(id_)) reader_.sandbox_->ask(Request{Question::close, id_}.bytes());
}

std::optional<std::string> DwarfReader::File::ask_once(Request& request) {
  try {
    if (!reader_.sandbox_) reader_.start();
  } catch (const Error&) {
    return std::nullopt;  // The recording goes on, with markers for this file's frames.
  }
  Sandbox& sandbox = *reader_.sandbox_;
  if (reader_.ids_in_sandbox_.insert(id_).second) {
    if (!sandbox.ask(Request{Question::open, id_}.bytes(), fd_)) return std::nullopt;
    if (supplement_ >= 0 && !sandbox.ask(Request{Question::supplement, id_}.bytes(), supplement_)) return std::nullopt;
  }
  return sandbox.ask(request.bytes());
}

template <typename Answer>
std::optional<Answer> DwarfReader::File::ask(Question question, uint64_t address, const std::string& symbol) {
  Request request{question, id_, address, symbol};
  while (!is_given_up_) {
    const bool is_fresh_sandbox = !reader_.sandbox_;
    if (const auto bytes = ask_once(request)) {
      MessageReader reader(*bytes);
      bool found = false;
      Answer answer;
      reader(found);
      if (found) reader(answer);
      return found && reader.is_intact() ? std::optional(std::move(answer)) : std::nullopt;
    }
    // A used sandbox may have died of what other files left in it.
    is_given_up_ = is_fresh_sandbox;
    reader_.sandbox_.reset();
    reader_.ids_in_sandbox_.clear();
  }
  return std::nullopt;
}

std::optional<RuleRange> DwarfReader::File::eh_frame_rule(uint64_t address) {
  return ask<RuleRange>(Question::eh_frame, address);
}

std::optional<RuleRange> DwarfReader::File::debug_frame_rule(uint64_t address) {
  return ask<RuleRange>(Question::debug_frame, address);
}

std::vector<SourceFrame> DwarfReader::File::source_frames(uint64_t address) {
  return ask<std::vector<SourceFrame>>(Question::source, address).value_or(std::vector<SourceFrame>());
}

std::string DwarfReader::File::demangle(const std::string& symbol) {
  return is_mangled(symbol) ? ask<std::string>(Question::demangle, 0, symbol).value_or(symbol) : symbol;
}

}  // namespace pybpfprof
