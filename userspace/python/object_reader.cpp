#include "python/object_reader.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/text.h"
#include "python/objects.h"

namespace pybpfprof {
namespace {

constexpr size_t kWord = sizeof(Address);
constexpr size_t kLongestTypeName = 128;
constexpr size_t kMostBases = 64;
constexpr size_t kMostTypesKept = 1 << 16;
constexpr size_t kMostSharedKeys = 64;
constexpr size_t kSlotsPerRead = 4096;
constexpr int kDigitBits = 30;
constexpr size_t kMostDigits = 4;

// Where an instance's dict or values are, before its header. 3.11 has both; 3.12 has one word for either.
constexpr int kValuesBefore = 4 * kWord;
constexpr int kDictOrValuesBefore = 3 * kWord;

std::string read_c_string(const MemoryReader& memory, Address address) {
  constexpr size_t kStep = 32;  // Aligned, so that no read enters a page that the string does not.
  std::string text;
  while (text.size() < kLongestTypeName) {
    std::array<char, kStep> part{};
    const Address next = address + text.size();
    const size_t size = kStep - next % kStep;
    if (!memory.read(next, part.data(), size)) return "";
    const size_t length = strnlen(part.data(), size);
    text.append(part.data(), length);
    if (length < size) break;
  }
  return valid_utf8(text);
}

}  // namespace

Address ObjectReader::slot(Address object, size_t index) const {
  return object ? at(object + offsets()["sizeof PyObject"] + index * kWord) : 0;
}

Address ObjectReader::type_member(Address type, std::string_view name) const {
  return type ? constants_.read_value<Address>(type + offsets()[name]).value_or(0) : 0;
}

const PythonType& ObjectReader::type_at(Address type) const {
  if (types_->size() >= kMostTypesKept && !types_->contains(type)) type = 0;
  const auto [entry, added] = types_->try_emplace(type);
  if (added && type) {
    entry->second = {type, read_c_string(constants_, type_member(type, "PyTypeObject.tp_name")),
                     (type_member(type, "PyTypeObject.tp_flags") & offsets()["Py_TPFLAGS_HEAPTYPE"]) != 0};
  }
  return entry->second;
}

const PythonType& ObjectReader::type_of(Address object) const {
  return type_at(object ? at(object + layout_.walker.object_type) : 0);
}

Address ObjectReader::base_named(Address object, std::string_view name) const {
  Address type = type_of(object).address;
  // Only types written in C have a dot in this name.
  const bool may_be_heap_type = name.find('.') != std::string_view::npos;
  for (size_t depth = 0; type && depth < kMostBases; ++depth) {
    const PythonType& base = type_at(type);
    if (base.name == name && (may_be_heap_type || !base.is_heap_type)) return type;
    type = type_member(type, "PyTypeObject.tp_base");
  }
  return 0;
}

std::vector<Address> ObjectReader::words_at(const MemoryReader& memory, Address address, size_t count) const {
  std::vector<Address> words(count);
  if (!address || !memory.read(address, words.data(), count * kWord)) words.clear();
  return words;
}

ObjectReader::Entries ObjectReader::entries_of_keys(const MemoryReader& memory, Address keys) const {
  const auto read = [&]<typename T>(T otherwise, std::string_view name) {
    return memory.read_value<T>(keys + offsets()[name]).value_or(otherwise);
  };
  Entries entries{keys + offsets()["_dictkeysobject.dk_indices"], read(size_t{}, "_dictkeysobject.dk_nentries")};
  if (offsets().has("_dictkeysobject.dk_kind")) {
    entries.start += Address{1} << (read(uint8_t{}, "_dictkeysobject.dk_log2_index_bytes") % 64);
    if (read(uint8_t{}, "_dictkeysobject.dk_kind") != offsets()["DICT_KEYS_GENERAL"]) entries.words = 2;
  } else {
    const size_t size = read(size_t{}, "_dictkeysobject.dk_size");
    entries.start += size * (size <= UINT8_MAX ? 1 : size <= UINT16_MAX ? 2 : 4);
  }
  return entries;
}

std::vector<ObjectReader::Item> ObjectReader::dict_items(Address dict, size_t limit) const {
  if (!base_named(dict, "dict")) return {};
  const Entries entries = offsets().has("PyDictObject.ma_table")
                              ? Entries{member(dict, "PyDictObject.ma_table"), member(dict, "PyDictObject.ma_mask") + 1}
                              : entries_of_keys(memory_, member(dict, "PyDictObject.ma_keys"));
  if (entries.count > kMostItems) return {};
  const Address values = member(dict, "PyDictObject.ma_values");
  std::vector<Item> items;
  for (size_t first = 0; first < entries.count && items.size() < limit; first += kSlotsPerRead) {
    const size_t count = std::min(kSlotsPerRead, entries.count - first);
    const auto words = words_at(memory_, entries.start + first * entries.words * kWord, count * entries.words);
    if (words.empty()) break;
    for (size_t i = 0; i < count && items.size() < limit; ++i) {
      const Address* end = words.data() + (i + 1) * entries.words;
      const Item item{end[-2], values ? at(values + offsets()["_dictvalues.values"] + (first + i) * kWord) : end[-1]};
      if (item.key && item.value) items.push_back(item);
    }
  }
  return items;
}

std::vector<Address> ObjectReader::set_items(Address set, size_t limit) const {
  if (!base_named(set, "set") && !base_named(set, "frozenset")) return {};
  const Address table = member(set, "PySetObject.table");
  const size_t slots = member(set, "PySetObject.mask") + 1;
  if (slots > kMostItems) return {};
  // 2.7 has the hash first, and leaves it in the slot of a removed key.
  const bool hash_is_first = offsets().has("PyDictObject.ma_table");
  std::vector<Address> items;
  for (size_t first = 0; first < slots && items.size() < limit; first += kSlotsPerRead) {
    const auto words = words_at(memory_, table + first * 2 * kWord, 2 * std::min(kSlotsPerRead, slots - first));
    if (words.empty()) break;
    for (size_t i = 0; i < words.size() && items.size() < limit; i += 2) {
      const Address key = words[i + hash_is_first];
      if (key && !(hash_is_first ? is_text(key, "<dummy key>") : words[i + 1] == ~Address{0})) items.push_back(key);
    }
  }
  return items;
}

std::vector<Address> ObjectReader::sequence_items(Address list_or_tuple, size_t limit) const {
  const Address items = base_named(list_or_tuple, "tuple")  ? list_or_tuple + offsets()["PyTupleObject.ob_item"]
                        : base_named(list_or_tuple, "list") ? member(list_or_tuple, "PyListObject.ob_item")
                                                            : 0;
  if (!items) return {};
  return words_at(memory_, items, std::min<size_t>({member(list_or_tuple, "PyVarObject.ob_size"), limit, kMostItems}));
}

Address ObjectReader::lookup(Address dict, std::string_view key) const {
  for (const Item& item : dict_items(dict)) {
    if (is_text(item.key, key)) return item.value;
  }
  return 0;
}

// Instances of a class share their keys, which are only ever added to.
Address ObjectReader::split_value(Address type, Address values, std::string_view name) const {
  const Entries entries = entries_of_keys(constants_, type_member(type, "PyHeapTypeObject.ht_cached_keys"));
  const auto words = words_at(constants_, entries.start, std::min(entries.count, kMostSharedKeys) * entries.words);
  for (size_t i = 0; i < words.size() / entries.words; ++i) {
    if (is_text(words[(i + 1) * entries.words - 2], name)) {
      return at(values + offsets()["_dictvalues.values"] + i * kWord);
    }
  }
  return 0;
}

Address ObjectReader::attribute(Address object, std::string_view name) const {
  const Address type = type_of(object).address;
  const uint64_t flags = type_member(type, "PyTypeObject.tp_flags");
  if (!(flags & offsets()["Py_TPFLAGS_MANAGED_DICT"])) {
    const auto offset = static_cast<int64_t>(type_member(type, "PyTypeObject.tp_dictoffset"));
    return offset > 0 ? lookup(at(object + offset), name) : 0;
  }
  if (offsets().has("sizeof PyDictOrValues")) {
    const Address either = at(object - kDictOrValuesBefore);
    return either & 1 ? split_value(type, either + 1, name) : lookup(either, name);
  }
  if (flags & offsets()["Py_TPFLAGS_INLINE_VALUES"]) {
    const Address values = object + type_member(type, "PyTypeObject.tp_basicsize");
    if (member<uint8_t>(values, "_dictvalues.valid")) return split_value(type, values, name);
  } else if (!offsets().has("Py_TPFLAGS_INLINE_VALUES")) {
    if (const Address values = at(object - kValuesBefore)) return split_value(type, values, name);
  }
  return lookup(at(object + static_cast<int32_t>(offsets()["MANAGED_DICT_OFFSET"])), name);
}

std::optional<std::string> ObjectReader::text(Address object, size_t limit) const {
  return base_named(object, "str") ? read_text(memory_, layout_, object, limit) : std::nullopt;
}

bool ObjectReader::is_text(Address object, std::string_view ascii) const {
  const python_layout& walker = layout_.walker;
  const Address length = object + (walker.text_state ? walker.text_length : walker.object_size);
  return constants_.read_value<size_t>(length) == ascii.size() &&
         read_text(constants_, layout_, object, ascii.size()) == ascii;
}

std::optional<ObjectReader::Integer> ObjectReader::integer(Address object) const {
  const auto magnitude_of = [](int64_t value) { return value < 0 ? -static_cast<uint64_t>(value) : value; };
  const bool has_two_kinds = offsets().has("PyIntObject.ob_ival");
  if (has_two_kinds && base_named(object, "int")) {
    const auto value = member<int64_t>(object, "PyIntObject.ob_ival");
    return Integer{value < 0, magnitude_of(value)};
  }
  if (!base_named(object, has_two_kinds ? "long" : "int")) return std::nullopt;

  // From 3.12 the low bits of a tag hold the sign. Before, it is that of the size.
  const bool is_tagged = offsets().has("PyLongObject.long_value.lv_tag");
  const auto size = member<int64_t>(object, is_tagged ? "PyLongObject.long_value.lv_tag" : "PyVarObject.ob_size");
  const size_t count = is_tagged ? static_cast<uint64_t>(size) >> 3 : magnitude_of(size);
  Integer value{is_tagged ? (size & 3) == 2 : size < 0};
  if (count > kMostDigits) return value;
  std::array<uint32_t, kMostDigits> digits{};
  const Address start = object + offsets().first_of({"PyLongObject.long_value.ob_digit", "PyLongObject.ob_digit"});
  if (!memory_.read(start, digits.data(), count * sizeof(uint32_t))) return std::nullopt;
  value.magnitude = 0;
  for (size_t i = count; i-- > 0;) value.magnitude = *value.magnitude << kDigitBits | digits[i];
  return value;
}

}  // namespace pybpfprof
