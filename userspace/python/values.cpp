#include "python/values.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/text.h"
#include "python/interpreters.h"

namespace pybpfprof {
namespace {

constexpr size_t kCharactersShown = 80;
constexpr size_t kItemsShown = 8;
constexpr size_t kLongestContainer = 160;  // In bytes. The item that goes beyond is the last.
constexpr int kLevelsShown = 2;

std::string quoted(std::string_view text, bool is_bytes) {
  std::string escaped;
  for (const char character : text) {
    const size_t special = std::string_view("\\'\n\r\t").find(character);
    if (special != std::string_view::npos) {
      escaped += {'\\', "\\'nrt"[special]};
    } else if (is_bytes && (character & 0x80)) {
      escaped += fmt::format("\\x{:02x}", static_cast<uint8_t>(character));
    } else {
      escaped += character;
    }
  }
  return "'" + printable(escaped) + "'";
}

std::string float_text(double value) {
  const std::string text = fmt::format("{}", value);
  if (std::isnan(value)) return "nan";
  return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
}

class ValueWriter {
 public:
  ValueWriter(const ObjectReader& objects, Address interpreter_state)
      : objects_(objects), interpreter_state_(interpreter_state) {}

  std::string describe(Address object, int level) const {
    const PythonType& type = objects_.type_of(object);
    if (type.name.empty()) return "<unreadable>";
    const auto text = type.is_heap_type ? std::nullopt : builtin(object, type.name, level);
    return text ? *text : fmt::format("<{} object>", printable(type.name));
  }

 private:
  std::optional<std::string> builtin(Address object, std::string_view type, int level) const {
    const bool is_python2 = objects_.layout().version.major == 2;
    if (type == "NoneType") return "None";
    if (type == "bool" || type == "int" || type == "long") return integer(object, type == "bool");
    if (type == "float") return float_text(objects_.member<double>(object, "PyFloatObject.ob_fval"));
    if (type == (is_python2 ? "str" : "bytes")) return bytes(object, is_python2 ? "" : "b");
    if (type == "str") return text(object);
    if (type == "unicode" && is_python2) return python2_unicode(object);
    if (type == "tuple" || type == "list") return sequence(object, type == "tuple", level);
    if (type == "set" || type == "frozenset") return set(object, type, level);
    if (type == "dict") return dict(object, level);
    return std::nullopt;
  }

  std::optional<std::string> integer(Address object, bool is_bool) const {
    const auto value = objects_.integer(object);
    if (!value || !value->magnitude) return std::nullopt;
    if (is_bool) return *value->magnitude ? "True" : "False";
    return fmt::format("{}{}", value->is_negative ? "-" : "", *value->magnitude);
  }

  std::optional<std::string> text(Address object) const {
    auto shown = objects_.text(object, kCharactersShown);
    if (!shown) return std::nullopt;
    const bool is_cut = objects_.member(object, "PyASCIIObject.length") > kCharactersShown;
    return is_cut && shown->ends_with("...") ? quoted(shown->erase(shown->size() - 3), false) + "..."
                                             : quoted(*shown, false);
  }

  std::optional<std::string> bytes(Address object, std::string_view prefix) const {
    const size_t size = objects_.member(object, "PyVarObject.ob_size");
    std::string shown(std::min(size, kCharactersShown), '\0');
    if (!objects_.memory().read(object + objects_.layout().walker.bytes_data, shown.data(), shown.size())) return {};
    return fmt::format("{}{}{}", prefix, quoted(shown, true), shown.size() < size ? "..." : "");
  }

  // Its characters have 2 or 4 bytes, as the interpreter was configured.
  std::optional<std::string> python2_unicode(Address object) const {
    const ObjectReader constants = objects_.unchecked();
    const auto highest =
        constants.integer(constants.attribute(module_named(constants, interpreter_state_, "sys"), "maxunicode"));
    if (!highest) return std::nullopt;
    const size_t width = highest->magnitude > UINT16_MAX ? 4 : 2;
    const size_t length = objects_.member(object, "PyUnicodeObject.length");
    const Address data = objects_.member(object, "PyUnicodeObject.str");
    std::string shown;
    for (size_t i = 0; i < std::min(length, kCharactersShown); ++i) {
      char32_t code_point = 0;
      if (!objects_.memory().read(data + i * width, &code_point, width)) return std::nullopt;
      append_utf8(shown, code_point);
    }
    return fmt::format("u{}{}", quoted(shown, false), length > kCharactersShown ? "..." : "");
  }

  template <typename Items, typename Describe>
  static std::string joined(const Items& items, size_t size, int level, Describe describe_item) {
    std::string text;
    size_t shown = 0;
    for (; level < kLevelsShown && shown < items.size() && text.size() < kLongestContainer; ++shown) {
      text += (shown ? ", " : "") + describe_item(items[shown]);
    }
    return shown >= size ? text : fmt::format("{}... {} in all", shown ? text + ", " : "", size);
  }

  std::string joined(const std::vector<Address>& items, size_t size, int level) const {
    return joined(items, size, level, [&](Address item) { return describe(item, level + 1); });
  }

  std::string sequence(Address object, bool is_tuple, int level) const {
    const size_t size = objects_.member(object, "PyVarObject.ob_size");
    const std::string items = joined(objects_.sequence_items(object, kItemsShown), size, level);
    return is_tuple ? fmt::format("({}{})", items, size == 1 && level < kLevelsShown ? "," : "") : "[" + items + "]";
  }

  std::string set(Address object, std::string_view type, int level) const {
    const size_t size = objects_.member(object, "PySetObject.used");
    const std::string items = size ? "{" + joined(objects_.set_items(object, kItemsShown), size, level) + "}" : "";
    return size && type == "set" ? items : fmt::format("{}({})", type, items);
  }

  std::string dict(Address object, int level) const {
    const auto pair = [&](const ObjectReader::Item& item) {
      return describe(item.key, level + 1) + ": " + describe(item.value, level + 1);
    };
    const size_t size = objects_.member(object, "PyDictObject.ma_used");
    return "{" + joined(objects_.dict_items(object, kItemsShown), size, level, pair) + "}";
  }

  const ObjectReader& objects_;
  Address interpreter_state_;
};

}  // namespace

std::string describe_value(const ObjectReader& objects, Address object, Address interpreter_state) {
  return ValueWriter(objects, interpreter_state).describe(object, 0);
}

}  // namespace pybpfprof
