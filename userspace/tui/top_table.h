#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/filter.h"
#include "base/enum_names.h"
#include "profile/profile.h"

namespace pybpfprof {

enum class TopPage : uint8_t { functions, processes, threads, containers, tasks };
constexpr EnumNames<TopPage, 5> kTopPageNames{{"functions", "processes", "threads", "containers", "tasks"}};

// Shares are in percent of the elapsed time, so one busy thread is 100 and two are 200.
struct TopRow {
  std::vector<double> shares;  // One for each column.
  std::string name;            // Printable, as is `detail`.
  std::string detail;
  Filter inside;  // What narrows the profile to this row.
};

struct TopTable {
  std::vector<std::string_view> columns;
  std::vector<TopRow> rows;
};

TopTable top_table(const Profile& profile, TopPage page);

// "CPU 104%  GIL 98%", and the waits in a mode that records them.
std::string top_totals(const Profile& profile);

}  // namespace pybpfprof
