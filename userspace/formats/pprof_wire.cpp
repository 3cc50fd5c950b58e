#include "formats/pprof_wire.h"

#include <fmt/core.h>

#include "formats/input_limits.h"

namespace pybpfprof::pprof {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

Error damage(const std::string& what) {
  return {what, "The file is damaged, or is no pprof profile. Copy or record it again."};
}

void expect_type(const pbf_reader& field, pbf_wire_type type) {
  if (field.wire_type() != type) throw damage(fmt::format("field {} has the wrong type", field.tag()));
}

uint64_t take_number(pbf_reader& field) {
  expect_type(field, pbf_wire_type::varint);
  return field.get_uint64();
}

std::string_view take_bytes(pbf_reader& field) {
  expect_type(field, pbf_wire_type::length_delimited);
  const auto view = field.get_view();
  return {view.data(), view.size()};
}

void take_numbers(pbf_reader& field, std::vector<uint64_t>& numbers, size_t limit, std::string_view what) {
  if (field.wire_type() == pbf_wire_type::varint) {
    numbers.push_back(field.get_uint64());
  } else {
    const std::string_view packed = take_bytes(field);
    for (const char* next = packed.begin(); next < packed.end() && numbers.size() <= limit;) {
      numbers.push_back(protozero::decode_varint(&next, packed.end()));
    }
  }
  check_limit(numbers.size(), limit, what);
}

std::array<uint64_t, 8> small_fields(std::string_view message) {
  std::array<uint64_t, 8> numbers{};
  for (pbf_reader field(message.data(), message.size()); field.next();) {
    if (field.tag() < numbers.size()) {
      numbers[field.tag()] = take_number(field);
    } else {
      field.skip();
    }
  }
  return numbers;
}

Duration checked_time(uint64_t nanoseconds, int64_t longest) {
  if (nanoseconds > static_cast<uint64_t>(longest)) throw damage("a time is negative or absurdly long");
  return Duration(nanoseconds);
}

}  // namespace pybpfprof::pprof
