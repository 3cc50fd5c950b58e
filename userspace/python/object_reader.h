#pragma once

#include <absl/container/node_hash_map.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/memory_reader.h"
#include "python/layout.h"

namespace pybpfprof {

using Address = uint64_t;  // In the target. 0 stands for NULL, and for what could not be read.

struct PythonType {
  Address address = 0;
  std::string name;  // tp_name: "dict", "_asyncio.Task", "Thread".
  bool is_heap_type = false;

  // Anyone can name a class "dict", but not make it a static type.
  bool is(std::string_view builtin) const { return !is_heap_type && name == builtin; }
};

// Reads the objects of a process that may be running. Any bytes are safe: what is not as expected reads as 0 or
// empty. It keeps what it learns of types, so it is meant to last for one visit to the process.
class ObjectReader {
 public:
  struct Item {
    Address key = 0;
    Address value = 0;
  };

  static constexpr size_t kMostItems = 1 << 21;  // Slots of a dict or set, items of a list or tuple.

  // Types and the names of attributes hardly change, and come from `constants`. All else comes from `memory`.
  ObjectReader(const MemoryReader& memory, const MemoryReader& constants, const Layout& layout)
      : ObjectReader(memory, constants, layout, std::make_shared<Types>()) {}
  ObjectReader(const MemoryReader& memory, const Layout& layout) : ObjectReader(memory, memory, layout) {}

  // Reads everything from `constants`: for a search whose result is then read again.
  ObjectReader unchecked() const { return {constants_, constants_, layout_, types_}; }

  const MemoryReader& memory() const { return memory_; }
  const MemoryReader& constants() const { return constants_; }
  const Layout& layout() const { return layout_; }
  const OffsetTable& offsets() const { return layout_.offsets; }

  template <typename T = Address>
  T at(Address address) const {
    return memory_.read_value<T>(address).value_or(T{});
  }

  // `name` is one of tools/offset-fields.txt.
  template <typename T = Address>
  T member(Address object, std::string_view name) const {
    return object && offsets().has(name) ? at<T>(object + offsets()[name]) : T{};
  }

  // The `index`th pointer after the header. Small private structs start with what they wrap.
  Address slot(Address object, size_t index) const;

  // From 3.14 a frame's references are tagged.
  Address reference_at(Address address) const { return at(address) & ~Address{3}; }

  const PythonType& type_of(Address object) const;

  // The object's type or the base of it that has this name. 0 if there is none.
  Address base_named(Address object, std::string_view name) const;

  // These take subclasses too, and return the first `limit`.
  std::vector<Item> dict_items(Address dict, size_t limit = kMostItems) const;
  std::vector<Address> set_items(Address set, size_t limit = kMostItems) const;
  std::vector<Address> sequence_items(Address list_or_tuple, size_t limit = kMostItems) const;

  Address lookup(Address dict, std::string_view key) const;

  // One that the instance or module itself holds, not in __slots__.
  Address attribute(Address object, std::string_view name) const;

  // Empty unless it is a str.
  std::optional<std::string> text(Address object, size_t limit) const;
  bool is_text(Address object, std::string_view ascii) const;

  struct Integer {
    bool is_negative = false;
    std::optional<unsigned __int128> magnitude;  // Empty above 120 bits.
  };
  std::optional<Integer> integer(Address object) const;

 private:
  using Types = absl::node_hash_map<Address, PythonType>;

  ObjectReader(const MemoryReader& memory, const MemoryReader& constants, const Layout& layout,
               std::shared_ptr<Types> types)
      : memory_(memory), constants_(constants), layout_(layout), types_(std::move(types)) {}

  // Where a dict's entries are. Each ends in a key and a value.
  struct Entries {
    Address start = 0;
    size_t count = 0;
    size_t words = 3;
  };

  Address type_member(Address type, std::string_view name) const;
  const PythonType& type_at(Address type) const;
  std::vector<Address> words_at(const MemoryReader& memory, Address address, size_t count) const;
  Entries entries_of_keys(const MemoryReader& memory, Address keys) const;
  Address split_value(Address type, Address values, std::string_view name) const;

  const MemoryReader& memory_;
  const MemoryReader& constants_;
  const Layout& layout_;
  std::shared_ptr<Types> types_;
};

}  // namespace pybpfprof
