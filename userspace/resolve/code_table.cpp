#include "resolve/code_table.h"

#include <cstring>

namespace pybpfprof {
namespace {

// Above what a ring can hold, or code could be forgotten before the samples that use it were read.
constexpr size_t kGenerationBytes = 8 << 20;
constexpr size_t kBytesPerEntry = 320;

// The objects as they were when the sample was taken. Anything else comes from the live process.
class CapturedCode : public MemoryReader {
 public:
  CapturedCode(const CodeEvent& event, const python_layout& layout, const MemoryReader& process)
      : event_(event), layout_(layout), process_(process) {}

  bool read(uint64_t address, void* destination, size_t size) const override {
    const std::byte* part = event_.parts.data();
    for (int i = 0; i < PART_COUNT; part += event_.head->sizes[i++]) {
      const uint64_t offset = address - event_.head->addresses[i];
      if (offset > event_.head->sizes[i] || size > event_.head->sizes[i] - offset) continue;
      std::memcpy(destination, part + offset, size);
      return true;
    }
    return process_.read(address, destination, size) && code_is_unchanged();
  }

 private:
  // The code object owns the other parts, so they have not been freed while it is there.
  bool code_is_unchanged() const {
    const auto holds = [&](uint32_t offset, size_t size) {
      uint64_t live = 0;
      return offset + size <= event_.head->sizes[PART_CODE] &&
             process_.read(event_.head->addresses[PART_CODE] + offset, &live, size) &&
             std::memcmp(&live, event_.parts.data() + offset, size) == 0;
    };
    return holds(layout_.code_name, 8) && holds(layout_.code_file, 8) && holds(layout_.code_lines, 8) &&
           holds(layout_.code_first_line, 4) && (!layout_.code_version || holds(layout_.code_version, 4));
  }

  const CodeEvent& event_;
  const python_layout& layout_;
  const MemoryReader& process_;
};

}  // namespace

std::shared_ptr<SharedCode> CodeStore::decode(const CodeEvent& event, const Layout& layout,
                                              const MemoryReader& process) {
  const CapturedCode memory(event, layout.walker, process);
  auto code = read_code(memory, layout, event.head->addresses[PART_CODE]);
  return code ? share(std::move(*code)) : nullptr;
}

std::shared_ptr<SharedCode> CodeStore::share(Code code) {
  if (by_hash_.size() >= next_purge_) {
    absl::erase_if(by_hash_, [](const auto& entry) { return entry.second.expired(); });
    next_purge_ = 2 * by_hash_.size() + 1024;
  }
  std::weak_ptr<SharedCode>& slot = by_hash_[absl::Hash<Code>()(code)];
  std::shared_ptr<SharedCode> shared = slot.lock();
  if (!shared || shared->code != code) slot = shared = std::make_shared<SharedCode>(SharedCode{std::move(code)});
  return shared;
}

bool CodeTable::add(uint64_t key, std::shared_ptr<SharedCode> code) {
  if (!code) return false;
  const Code& contents = code->code;
  const size_t size =
      contents.name.size() + contents.file.size() + (contents.line_table ? contents.line_table->size() : 0);
  if (current_.insert_or_assign(key, std::move(code)).second) bytes_ += kBytesPerEntry + size;
  if (bytes_ < kGenerationBytes) return false;
  previous_ = std::exchange(current_, {});
  bytes_ = 0;
  return true;
}

SharedCode* CodeTable::find(uint64_t key) const {
  for (const Generation* generation : {&current_, &previous_}) {
    if (const auto entry = generation->find(key); entry != generation->end()) return entry->second.get();
  }
  return nullptr;
}

}  // namespace pybpfprof
