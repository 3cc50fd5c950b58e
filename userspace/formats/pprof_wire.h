#pragma once

#include <array>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/time.h"

// Reads protobuf fields that may be damaged. These throw Error, or protozero::exception.
namespace pybpfprof::pprof {

constexpr int64_t kLongestTime = Duration::max().count() / 4;  // 73 years, and safe to add to a date.

Error damage(const std::string& what);

// protozero only asserts that a field has the type that is asked for.
void expect_type(const protozero::pbf_reader& field, protozero::pbf_wire_type type);

uint64_t take_number(protozero::pbf_reader& field);
std::string_view take_bytes(protozero::pbf_reader& field);

// A repeated field may come packed or one by one.
void take_numbers(protozero::pbf_reader& field, std::vector<uint64_t>& numbers, size_t limit, std::string_view what);

// The numbers among the first fields of a message, by field number. Most of pprof's messages hold nothing else.
std::array<uint64_t, 8> small_fields(std::string_view message);

Duration checked_time(uint64_t nanoseconds, int64_t longest = kLongestTime);

}  // namespace pybpfprof::pprof
