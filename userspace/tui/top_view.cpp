#include "tui/top_view.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/output.h"
#include "formats/task_summary.h"
#include "formats/text_report.h"

namespace pybpfprof {
namespace {

std::string row_key(const TopRow& row) { return row.inside.describe(); }

ScreenLine row_line(const TopRow& row) {
  std::string text;
  for (const double share : row.shares) text += fmt::format("{:8.1f}%", share);
  return {fmt::format("{}  {}", text, row.name), "  " + row.detail};
}

}  // namespace

void TopView::update(Profile profile) {
  if (paused_) {
    withheld_ = std::move(profile);
    return;
  }
  profile_ = std::move(profile);
  rebuild();
}

void TopView::rebuild() {
  Level& level = levels_.back();
  std::optional<Profile> narrowed;
  if (levels_.size() > 1) narrowed = filtered(profile_, level.scope);
  table_ = top_table(narrowed ? *narrowed : profile_, level.page);
  totals_ = top_totals(narrowed ? *narrowed : profile_);

  const std::string wanted = absl::AsciiStrToLower(level.search);
  std::erase_if(table_.rows, [&](const TopRow& row) {
    return !wanted.empty() && absl::AsciiStrToLower(row.name + ' ' + row.detail).find(wanted) == std::string::npos;
  });
  level.sort_column %= table_.columns.size();
  std::ranges::stable_sort(table_.rows, std::greater{},
                           [&](const TopRow& row) { return row.shares[level.sort_column]; });
  const auto found = level.cursor_key ? std::ranges::find(table_.rows, *level.cursor_key, row_key) : table_.rows.end();
  cursor_ = found == table_.rows.end() ? 0 : found - table_.rows.begin();
}

bool TopView::press(int key) {
  message_.clear();
  if (typing_) {
    press_in_search(key);
    return true;
  }
  Level& level = levels_.back();
  const auto page_rows = static_cast<ptrdiff_t>(rows_shown_);
  switch (key) {
    case 'q':
      return false;
    case kKeyUp:
    case 'k':
      move_cursor(-1);
      break;
    case kKeyDown:
    case 'j':
      move_cursor(1);
      break;
    case kKeyPageUp:
      move_cursor(-page_rows);
      break;
    case kKeyPageDown:
      move_cursor(page_rows);
      break;
    case kKeyHome:
      move_cursor(-std::ssize(table_.rows));
      break;
    case kKeyEnd:
      move_cursor(std::ssize(table_.rows));
      break;
    case kKeyEnter:
    case kKeyRight:
      drill_down();
      break;
    case kKeyEscape:
    case kKeyLeft:
    case kKeyBackspace:
      go_back();
      break;
    case '1':
    case '2':
    case '3':
    case '4':
    case '5':
      if (key - '1' < static_cast<int>(page_count_)) turn_to(key - '1');
      break;
    case '\t':
      turn_to(static_cast<size_t>(level.page) + 1);
      break;
    case '/':
      typing_ = true;
      break;
    case 'w':
      save();
      break;
    case 's':
      ++level.sort_column;
      level.cursor_key.reset();
      rebuild();
      break;
    case 'p':
    case ' ':
      paused_ = !paused_;
      if (withheld_) update(*std::exchange(withheld_, std::nullopt));
      break;
    default:
      break;
  }
  return true;
}

void TopView::press_in_search(int key) {
  std::string& search = levels_.back().search;
  if (key == kKeyEnter || key == kKeyEscape) typing_ = false;
  if (key == kKeyEscape) search.clear();
  if (key == kKeyBackspace) {
    while (search.size() > 1 && (search.back() & 0xC0) == 0x80) search.pop_back();  // All bytes of a character.
    if (!search.empty()) search.pop_back();
  }
  if (key >= ' ' && key < kKeyUp) search += static_cast<char>(key);
  rebuild();
}

void TopView::move_cursor(ptrdiff_t rows) {
  if (table_.rows.empty()) return;
  cursor_ = std::clamp<ptrdiff_t>(static_cast<ptrdiff_t>(cursor_) + rows, 0, std::ssize(table_.rows) - 1);
  levels_.back().cursor_key = cursor_ == 0 ? std::nullopt : std::optional(row_key(table_.rows[cursor_]));
}

void TopView::turn_to(size_t page) {
  Level& level = levels_.back();
  level = {static_cast<TopPage>(page % page_count_), level.scope, level.title};
  rebuild();
}

void TopView::drill_down() {
  if (table_.rows.empty()) return;
  const TopRow& row = table_.rows[cursor_];
  Level& level = levels_.back();
  level.cursor_key = row_key(row);
  constexpr TopPage kInnerPages[] = {TopPage::functions, TopPage::functions, TopPage::functions, TopPage::processes,
                                     TopPage::tasks};
  Level inner{kInnerPages[static_cast<size_t>(level.page)], level.scope, row.name};
  for (const auto list : {&Filter::processes, &Filter::threads, &Filter::containers, &Filter::focus}) {
    if (!(row.inside.*list).empty()) inner.scope.*list = row.inside.*list;
  }
  if (inner.scope.describe() == level.scope.describe()) {
    return turn_to(static_cast<size_t>(inner.page));
  }
  levels_.push_back(std::move(inner));
  rebuild();
}

void TopView::go_back() {
  if (!levels_.back().search.empty()) {
    levels_.back().search.clear();
  } else if (levels_.size() > 1) {
    levels_.pop_back();
  }
  rebuild();
}

void TopView::save() {
  try {
    const std::vector<Output> outputs = new_outputs({Format::pprof, Format::html});
    for (const Output& output : outputs) write_output(profile_, output);
    message_ = fmt::format("Saved {} and .pb.gz", outputs.back().path());
  } catch (const Error& error) {
    message_ = printable(error.what());
  }
}

std::string TopView::headline() const {
  std::string text = describe_recording(profile_);
  if (const uint64_t lost = lost_samples(profile_.info)) text += fmt::format(", {} samples lost", lost);
  if (!profile_.info.skipped.empty()) text += fmt::format(", {} skipped", profile_.info.skipped.size());
  return text.empty() ? "Sampling..." : text;
}

std::string TopView::page_tabs() const {
  std::string text;
  for (size_t i = 0; i < page_count_; ++i) {
    const bool current = i == static_cast<size_t>(levels_.back().page);
    text += fmt::format("{}{} {}{}", current ? '[' : ' ', i + 1, kTopPageNames.names[i], current ? ']' : ' ');
  }
  for (size_t i = 1; i < levels_.size(); ++i) text += (i == 1 ? "  in " : " > ") + levels_[i].title;
  return text;
}

std::string TopView::footer() const {
  const std::string search = printable(levels_.back().search);
  if (!message_.empty()) return message_;
  if (typing_) return fmt::format("Filter: {}_", search);
  if (!search.empty()) return fmt::format("Filter: {}  (Esc clears it)", search);
  return fmt::format("Enter open  Esc back  1-{} page  s sort  / filter  p pause  w save  q quit", page_count_);
}

ScreenLine TopView::column_heads() const {
  constexpr std::string_view kRowTitles[] = {"Function", "Process", "Thread", "Container", "Coroutine"};
  std::string text;
  for (size_t i = 0; i < table_.columns.size(); ++i) {
    text += fmt::format("{:>9}", fmt::format("{}{}", i == levels_.back().sort_column ? "*" : "", table_.columns[i]));
  }
  return {fmt::format("{}  {}", text, kRowTitles[static_cast<size_t>(levels_.back().page)]), "",
          ScreenLine::Style::heading};
}

std::string TopView::empty_text() const {
  if (profile_.info.period == Duration{}) return "";
  if (levels_.back().page == TopPage::tasks && total_of(profile_, Measure::tasks) == 0) {
    return "No waiting task was read in this window. That takes asyncio, on Python 3.11 or later.";
  }
  if (!profile_.samples().empty()) return "Nothing in this window matches.";
  return records_waits(profile_.info.mode)
             ? "No Python thread in this window."
             : "No Python on a CPU in this window. --mode wall shows waiting threads too.";
}

std::string TopView::blocked_loops() const {
  return levels_.back().page == TopPage::tasks ? blocked_loops_text(profile_.info) : "";
}

std::vector<ScreenLine> TopView::screen(size_t height) {
  std::vector<ScreenLine> lines = {
      {headline(), "", ScreenLine::Style::strong},
      {totals_ + (paused_ ? "  PAUSED" : ""), totals_.empty() ? "" : "  (100% is one thread, all of the time)"},
      {page_tabs()},
      column_heads()};
  std::vector<std::string> below = absl::StrSplit(blocked_loops(), '\n', absl::SkipEmpty());
  below.resize(std::min(below.size(), height / 3));
  const size_t taken = lines.size() + below.size() + 1;
  rows_shown_ = std::max(height, taken + 1) - taken;
  first_shown_ = std::clamp(first_shown_, std::max(cursor_ + 1, rows_shown_) - rows_shown_, cursor_);
  for (size_t i = first_shown_; i < std::min(table_.rows.size(), first_shown_ + rows_shown_); ++i) {
    lines.push_back(row_line(table_.rows[i]));
    if (i == cursor_) lines.back().style = ScreenLine::Style::cursor;
  }
  if (table_.rows.empty()) lines.push_back({empty_text()});
  lines.resize(taken + rows_shown_ - below.size() - 1);
  for (std::string& line : below) lines.push_back({std::move(line)});
  lines.resize(height);
  if (height > 1) lines.back() = {footer(), "", ScreenLine::Style::heading};
  return lines;
}

std::string TopView::plain_text(size_t rows) const {
  std::string text = fmt::format("{}\n{}\n{}\n", headline(), totals_, column_heads().text);
  for (size_t i = 0; i < table_.rows.size() && (rows == 0 || i < rows); ++i) {
    const ScreenLine line = row_line(table_.rows[i]);
    text += line.text + (table_.rows[i].detail.empty() ? "" : line.detail) + '\n';
  }
  if (table_.rows.empty()) text += empty_text() + '\n';
  const std::string loops = blocked_loops();
  return text + (loops.empty() ? "\n" : loops);
}

}  // namespace pybpfprof
