#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

namespace pybpfprof {

// A failure that ends the command with status 2. Users see the cause, and below it what to do about it.
class Error : public std::runtime_error {
 public:
  Error(const std::string& cause, std::string remedy) : std::runtime_error(cause), remedy_(std::move(remedy)) {}

  const std::string& remedy() const { return remedy_; }

 private:
  std::string remedy_;
};

// "`action`: <the system's text for `code`>".
Error os_error(std::string_view action, std::string remedy, int code = errno);

}  // namespace pybpfprof
