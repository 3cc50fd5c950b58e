#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tui/screen.h"
#include "tui/top_table.h"

namespace pybpfprof {

// What `top` shows, and what its keys do.
class TopView {
 public:
  explicit TopView(TopPage page, bool has_tasks = false)
      : page_count_(static_cast<size_t>(TopPage::tasks) + (has_tasks ? 1 : 0)), levels_{{.page = page}} {}

  // While it is paused, the view keeps the profile that it has.
  void update(Profile profile);

  // Returns false for the key that quits.
  bool press(int key);

  // Exactly `height` lines.
  std::vector<ScreenLine> screen(size_t height);

  // The same table with no cursor or help, for a file or a pipe. 0 rows is all.
  std::string plain_text(size_t rows) const;

 private:
  // One step of drilling down.
  struct Level {
    TopPage page = TopPage::functions;
    Filter scope;
    std::string title;
    std::string search;
    size_t sort_column = 0;
    std::optional<std::string> cursor_key;  // The cursor stays on its row when the order changes.
  };

  void rebuild();
  void press_in_search(int key);
  void move_cursor(ptrdiff_t rows);
  void turn_to(size_t page);
  void drill_down();
  void go_back();
  void save();
  std::string headline() const;
  std::string page_tabs() const;
  std::string footer() const;
  ScreenLine column_heads() const;
  std::string empty_text() const;
  std::string blocked_loops() const;

  size_t page_count_;
  Profile profile_;
  std::optional<Profile> withheld_;  // The newest, while paused.
  std::vector<Level> levels_;
  TopTable table_;
  std::string totals_;
  size_t cursor_ = 0;
  size_t first_shown_ = 0;
  size_t rows_shown_ = 1;
  bool paused_ = false;
  bool typing_ = false;
  std::string message_;  // Shown until the next key.
};

}  // namespace pybpfprof
