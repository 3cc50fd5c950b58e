#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "analysis/comparison.h"

namespace pybpfprof {

enum class DiffFormat : uint8_t { table, markdown, json, junit, html };

// By the word of --format, and by the end of a file's name in any case.
std::optional<DiffFormat> diff_format_named(std::string_view name);
std::optional<DiffFormat> diff_format_of_path(std::string_view path);

// "table (.txt), markdown (.md), ...", for help and errors.
std::string list_diff_formats();

std::string diff_report(const Comparison& comparison, DiffFormat format);

// Each has a file of its own.
std::string diff_table(const Comparison& comparison, bool coloured);
std::string diff_markdown(const Comparison& comparison);
std::string diff_json(const Comparison& comparison);
std::string diff_junit(const Comparison& comparison);
std::string diff_html(const Comparison& comparison);

}  // namespace pybpfprof
