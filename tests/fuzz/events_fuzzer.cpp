// The input is a choice of version, then records of the ring, each after a 16-bit size. It covers the decoding of code
// objects, strings and line tables too.

#include <fuzzer/FuzzedDataProvider.h>

#include "base/text.h"
#include "bytes_memory.h"
#include "resolve/python_stacks.h"

using namespace pybpfprof;

namespace {

std::vector<Layout> one_layout_of_each_kind() {
  std::vector<Layout> layouts;
  for (const PythonVersion& version : {PythonVersion{2, 7}, {3, 9}, {3, 10}, {3, 11}, {3, 13}, {3, 14, 0, true}}) {
    layouts.push_back(*layout_of(version, OffsetTable::of_series(version).at(0)));
  }
  return layouts;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::vector<Layout> layouts = one_layout_of_each_kind();
  FuzzedDataProvider input(data, size);
  const Layout& layout = layouts[input.ConsumeIntegralInRange<size_t>(0, layouts.size() - 1)];
  const BytesMemory memory({data, size});
  Profile profile;
  PythonStacks stacks(profile, 1);
  CodeStore store;
  TrackedProcess process;
  RecentStack recent;

  if (auto code = read_code(memory, layout, 0)) {
    stacks.frame_at(*store.share(std::move(*code)), input.ConsumeIntegral<int32_t>());
  }
  while (input.remaining_bytes() > 0) {
    const auto record = input.ConsumeBytes<std::byte>(input.ConsumeIntegral<uint16_t>());
    const auto event = parse_event(record);
    if (!event) continue;
    if (const auto* code = std::get_if<CodeEvent>(&*event)) {
      process.code.add(code->head->key, store.decode(*code, layout, memory));
    } else if (const auto* sample = std::get_if<SampleEvent>(&*event)) {
      stacks.resolve(*sample, process, recent);
    }
  }
  for (const std::string& text : profile.strings()) {
    if (valid_utf8(text) != text) __builtin_trap();
  }
  return 0;
}
