#include <fmt/core.h>

#include <charconv>

#include "base/text.h"
#include "formats/folded.h"
#include "formats/foreign_frame.h"
#include "formats/input_limits.h"

namespace pybpfprof {
namespace {

constexpr std::string_view kBlanks = " \t\r";
constexpr size_t kAbsent = std::string_view::npos;

std::string_view without_outer_blanks(std::string_view text) {
  const size_t start = text.find_first_not_of(kBlanks);
  return start == kAbsent ? "" : text.substr(start, text.find_last_not_of(kBlanks) + 1 - start);
}

template <typename Number>
std::optional<Number> whole_number(std::string_view text, int base = 10) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  return error == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

bool remove_ends(std::string_view& text, std::string_view prefix, std::string_view suffix = "") {
  if (text.size() < prefix.size() + suffix.size() || !text.starts_with(prefix) || !text.ends_with(suffix)) return false;
  text = text.substr(prefix.size(), text.size() - prefix.size() - suffix.size());
  return true;
}

// Removes ":12" from the end of `text`.
std::optional<int32_t> take_line_number(std::string_view& text) {
  const size_t colon = text.rfind(':');
  const auto line = colon == kAbsent ? std::nullopt : whole_number<int32_t>(text.substr(colon + 1));
  if (line) text = text.substr(0, colon);
  return line;
}

// Where " (place)" starts. Both a C++ name and a path can hold parentheses of their own.
size_t find_place(std::string_view text) {
  if (!text.ends_with(')')) return kAbsent;
  int open = 0;
  for (size_t i = text.size() - 1; i > 0; --i) {
    open += (text[i] == ')') - (text[i] == '(');
    if (open == 0) return text[i - 1] == ' ' ? i - 1 : text.find(" (/");
  }
  return text.find(" (");
}

Frame parse_frame(Profile& profile, std::string_view text) {
  Frame frame;
  std::string_view name = text;
  std::string_view file;
  if (remove_ends(name, "", "_[k]")) return {FrameKind::kernel, profile.intern(name)};
  if (const size_t at = find_place(text); at != kAbsent && at + 3 < text.size()) {
    name = text.substr(0, at);
    file = text.substr(at + 2, text.size() - at - 3);
    frame.line = take_line_number(file).value_or(0);
    if (frame.line == 0 && !file.ends_with(".py") && !file.starts_with('<') && file.find('/') == kAbsent) {
      frame.library = profile.intern(Library{profile.intern(std::exchange(file, ""))});
    }
  } else if (const auto line = take_line_number(text); line && text.find(':') != kAbsent) {
    // Austin and Python's own sampler write "app.py:View.get:12".
    const std::string_view path = text.substr(0, text.rfind(':'));
    if (path.ends_with(".py") || path.ends_with('>')) {
      file = path;
      name = text.substr(path.size() + 1);
      frame.line = *line;
    }
  }
  frame.kind = frame.library != LibraryId{} ? FrameKind::native : guess_frame_kind(name, file);
  frame.name = profile.intern(name);
  frame.file = profile.intern(file);
  return frame;
}

class FoldedParser {
 public:
  Profile parse(const std::function<std::string_view()>& next_piece) && {
    std::string unfinished;
    for (std::string_view piece; !(piece = next_piece()).empty();) {
      for (size_t end = 0; (end = piece.find('\n')) != kAbsent; piece.remove_prefix(end + 1)) {
        read_numbered_line(unfinished.empty() ? piece.substr(0, end) : unfinished.append(piece.substr(0, end)));
        unfinished.clear();
      }
      if (unfinished.append(piece).size() > kMaxLineBytes) break;
    }
    read_numbered_line(unfinished);
    return std::move(profile_);
  }

 private:
  // What a frame's text stands for: a frame, or else a label.
  struct Token {
    FrameId frame{};
    std::optional<Group> group;
    int number = 0;
    StringId name{};
    std::optional<State> closing_state;
  };

  static Error malformed(const std::string& what) {
    return {what, "A line of folded stacks reads `outer;inner 12`. Only those and pprof files can be read."};
  }

  void read_numbered_line(std::string_view line) {
    try {
      check_limit(++line_number_, kMaxEntries, "lines");
      check_limit(line.size(), kMaxLineBytes, "bytes in one line");
      while (remove_ends(line, "\xEF\xBB\xBF")) continue;  // On any line, since files get joined.
      read_line(line);
    } catch (const Error& error) {
      throw Error(fmt::format("line {}: {}", line_number_, error.what()), error.remedy());
    }
  }

  void read_line(std::string_view line) {
    line = line.substr(0, line.find_last_not_of(kBlanks) + 1);
    if (line.empty() || line == "#" || line.starts_with("# ")) return;
    if (line.find('\r') != kAbsent) throw malformed("it holds a carriage return, which ends no line by itself");
    const size_t gap = line.find_last_of(kBlanks);
    std::string_view digits = line.substr(gap + 1);
    remove_ends(digits, "", ".0");
    const auto count = whole_number<int64_t>(digits);
    if (gap == kAbsent || !count) {
      constexpr size_t kShown = 40;
      throw malformed(fmt::format("it ends in '{}', not in a space and a whole count",
                                  line.substr(line.size() - std::min(line.size(), kShown))));
    }
    read_stack(without_outer_blanks(line.substr(0, gap)), *count);
  }

  void read_stack(std::string_view stack, int64_t count) {
    Process process;
    Thread thread;
    State state = State::unknown;
    frames_.clear();
    while (!stack.empty() && frames_.size() <= kMaxStackDepth) {
      const std::string_view text = stack.substr(0, stack.find(';'));
      stack.remove_prefix(std::min(text.size() + 1, stack.size()));
      if (text.empty() || (frames_.empty() && (text == kTasksRoot || text == kNoStack))) continue;
      const Token& token = token_for(text);
      if (token.closing_state && stack.empty()) {
        state = *token.closing_state;
      } else if (!token.group || !frames_.empty()) {
        frames_.push_back(token.frame);
      } else if (token.group == Group::process) {
        std::tie(process.pid, process.name) = std::pair(token.number, token.name);
      } else if (token.group == Group::thread) {
        std::tie(thread.tid, thread.name) = std::pair(token.number, token.name);
      } else if (token.group == Group::container) {
        process.container = token.name;
      } else {
        state = state_named(profile_[token.name]).value_or(State::unknown);
      }
    }
    thread.process = profile_.intern(process);
    loader_.add({loader_.stack(frames_), profile_.intern(thread), state}, {count});
  }

  const Token& token_for(std::string_view bytes) {
    if (const auto known = tokens_.find(bytes); known != tokens_.end()) return known->second;
    check_limit(bytes.size(), kMaxNameBytes, "bytes in one name");
    check_limit(tokens_.size(), kMaxEntries, "different frames");
    const std::string text = valid_utf8(without_outer_blanks(bytes));
    if (const size_t end = text.rfind(") "); end != kAbsent && whole_number<int64_t>(text.substr(end + 2))) {
      throw malformed("it has two counts, as differential stacks do");
    }
    Token token = parse_label(text);
    token.frame = profile_.intern(parse_frame(profile_, text));
    return tokens_[token_texts_.emplace_back(bytes)] = token;
  }

  Token parse_label(std::string_view text) {
    Token token;
    const auto name_after_number = [&](Group group, std::string_view separator) {
      const size_t end = std::min(text.find(separator), text.size());
      const auto number = whole_number<int>(text.substr(0, end));
      if (number) text.remove_prefix(std::min(end + separator.size(), text.size()));
      token = {.group = group, .number = number.value_or(0)};
    };
    if (remove_ends(text, "[", "]")) {
      if (const auto state = state_named(text); state && is_waiting(*state)) return {.closing_state = state};
      const size_t space = text.find(' ');
      token.group = group_named(text.substr(0, space));
      if (space == kAbsent || !token.group) return {};
      text.remove_prefix(space + 1);
      if (token.group == Group::process || token.group == Group::thread) name_after_number(*token.group, " ");
      if (token.number == 0 && text == "none") text = "";
    } else if (text.find(":\"") != kAbsent && remove_ends(text, "process ", "\"")) {  // py-spy's: process 12:"app.py"
      name_after_number(Group::process, ":\"");
    } else if (remove_ends(text, "thread (")) {  // py-spy's: thread (14): MainThread
      name_after_number(Group::thread, ")");
      if (token.number == 0) return {};
      remove_ends(text, ": ");
    } else {
      return {};
    }
    token.name = profile_.intern(text);
    return token;
  }

  Profile profile_;
  SampleLoader loader_{profile_};
  size_t line_number_ = 0;
  std::deque<std::string> token_texts_;  // Owns the keys of tokens_.
  absl::flat_hash_map<std::string_view, Token> tokens_;
  std::vector<FrameId> frames_;
};

}  // namespace

Profile read_folded(const std::function<std::string_view()>& next_piece) { return FoldedParser().parse(next_piece); }

}  // namespace pybpfprof
