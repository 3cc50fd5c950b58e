#include "cli/config_file.h"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>

#include "base/error.h"
#include "push/settings_file.h"

namespace pybpfprof {
namespace {

std::string word_of(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  throw Error("the value is not text, a number, true or false", "Put it in quotes.");
}

// TOML reads `service.version = "2"` as a table in a table.
void add_pairs(std::vector<std::string>& words, const std::string& prefix, const toml::table& table) {
  for (const auto& [key, value] : table) {
    const std::string name = prefix + std::string(key.str());
    if (const auto* inner = value.as_table()) {
      add_pairs(words, name + ".", *inner);
    } else if (value.is_floating_point()) {
      throw Error(name + " is a number, so 1.10 would become 1.1", "Put it in quotes.");
    } else {
      words.push_back(name + "=" + word_of(value));
    }
  }
}

void apply_setting(CLI::Option& option, const toml::node& value) {
  const bool takes_pairs = option.get_type_name() == "KEY=VALUE";
  std::vector<std::string> words;
  if (const auto* table = value.as_table()) {
    if (!takes_pairs) throw Error("it cannot be a table", "Write it as key = value, above every [table].");
    add_pairs(words, "", *table);
  } else if (const auto* array = value.as_array()) {
    for (const toml::node& element : *array) words.push_back(word_of(element));
  } else {
    words.push_back(word_of(value));
  }
  if (option.get_expected_max() == 0 && !value.is_boolean()) throw Error("it is a switch", "Write true or false.");
  if (words.empty() || (option.count() != 0 && !takes_pairs)) return;
  words.insert(words.end(), option.results().begin(), option.results().end());
  option.clear();
  try {
    option.add_result(words)->run_callback();
  } catch (const CLI::ParseError& error) {
    throw Error(error.what(), "--help says what the option takes.");
  }
}

toml::table parse_config(const std::string& path) {
  const std::string text = read_settings_file(path);
  // The parser recurses once for each part of a dotted key, with no limit.
  constexpr int kMaxDots = 2000;
  if (std::ranges::count(text, '.') > kMaxDots)
    throw Error(path + " is too complex", "Check that it is the right file.");
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw Error(fmt::format("line {} of {}: {}", error.source().begin.line, path, error.description()),
                "The file is TOML in UTF-8, with lines such as: interval = \"10s\"");
  }
}

}  // namespace

void apply_config_file(CLI::App& command, const std::string& path,
                       const std::function<bool(const CLI::Option&)>& skip) {
  const toml::table settings = parse_config(path);
  for (const auto& [key, value] : settings) {
    std::string name(key.str());
    std::ranges::replace(name, '_', '-');
    try {
      CLI::Option* option = command.get_option_no_throw("--" + name);
      if (!option || !option->get_configurable()) {
        throw Error("there is no such setting", "The keys are the long options in --help, without their dashes.");
      }
      if (!skip(*option)) apply_setting(*option, value);
    } catch (const Error& error) {
      throw Error(fmt::format("line {} of {}: {}: {}", key.source().begin.line, path, key.str(), error.what()),
                  error.remedy());
    }
  }
}

}  // namespace pybpfprof
