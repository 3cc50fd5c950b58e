// The readers of objects on memory that no interpreter would leave. The live tests have real objects.
#include <gmock/gmock.h>

#include <cstring>
#include <random>

#include "python/interpreters.h"
#include "python/task_list.h"
#include "python/tasks.h"
#include "python/threading_module.h"
#include "python/values.h"

namespace pybpfprof {
namespace {

Layout layout_for(const PythonVersion& version) { return *layout_of(version, OffsetTable::of_series(version).back()); }

class ForgedHeap : public MemoryReader {
 public:
  static constexpr Address kStart = 0x10000;

  explicit ForgedHeap(const Layout& layout) : offsets_(layout.offsets) {}

  bool read(uint64_t address, void* destination, size_t size) const override {
    bytes_read += size;
    if (address - kStart > bytes_.size() || size > bytes_.size() - (address - kStart)) return false;
    std::copy_n(bytes_.begin() + (address - kStart), size, static_cast<char*>(destination));
    return true;
  }

  Address allocate(size_t size = 1024) {
    bytes_.resize(bytes_.size() + size);
    return kStart + bytes_.size() - size;
  }

  void put(Address address, uint64_t word) { std::memcpy(&bytes_[address - kStart], &word, sizeof word); }
  void put(Address object, std::string_view member, uint64_t word) { put(object + offsets_[member], word); }

  Address type(std::string_view name) {
    const Address text = allocate(64);
    name.copy(&bytes_[text - kStart], name.size());
    const Address type = allocate();
    put(type, "PyTypeObject.tp_name", text);
    return type;
  }

  Address object(Address type) {
    const Address object = allocate(512);
    put(object, "PyObject.ob_type", type);
    return object;
  }

  mutable size_t bytes_read = 0;

 private:
  const OffsetTable& offsets_;
  std::string bytes_;
};

TEST(ForgedObjects, RandomHeapsEndSoonWithShortText) {
  for (const PythonVersion& version : {PythonVersion{2, 7}, {3, 8}, {3, 11}, {3, 12}, {3, 14, 0, true}, {3, 15}}) {
    const Layout layout = layout_for(version);
    ForgedHeap heap(layout);
    std::vector<Address> types;
    for (const auto* name : {"dict", "set", "list", "tuple", "str", "bytes", "int", "long", "unicode", "coroutine",
                             "coroutine_wrapper", "method", "function", "cell", "_asyncio.Task", "_asyncio.Future"}) {
      types.push_back(heap.type(name));
      heap.put(types.back(), "PyTypeObject.tp_base", types.back());
      heap.put(types.back(), "PyTypeObject.tp_dictoffset", 64);
      heap.put(types.back(), "PyTypeObject.tp_basicsize", layout.offsets["sizeof TaskObj"]);
    }
    std::vector<Address> all(400);
    for (Address& object : all) object = heap.allocate(512);
    std::mt19937_64 random(version.minor);
    for (const Address object : all) {
      for (size_t offset = 0; offset < 512; offset += 8) {
        const std::array<uint64_t, 4> kinds{all[random() % all.size()], random() % 8, random(), ~uint64_t{0}};
        heap.put(object + offset, kinds.at(random() % 8 % 5 % 4));
      }
      heap.put(object, "PyObject.ob_type", types[random() % types.size()]);
    }

    const ObjectReader objects(heap, layout);
    for (const Address object : all) {
      heap.bytes_read = 0;
      EXPECT_LT(describe_value(objects, object, object).size(), 4000);
      EXPECT_LE(frames_of_thread(objects, object).size(), MAX_FRAMES);
      EXPECT_LE(variables_of(objects, object).size(), 256);
      EXPECT_LE(thread_states_of(objects, object).size(), all.size() + 8);
      active_threads(objects, object);
      if (has_readable_tasks(layout)) {
        EXPECT_LE(chain_of_task(objects, object).frames.size(), kLongestAwaitChain);
        parent_of_task(objects, object);
        list_tasks(objects, object, {}, object, [] {});
      }
      EXPECT_LT(heap.bytes_read, 16 << 20);
    }
  }
}

TEST(ForgedObjects, AWrapperThatDrivesItselfEnds) {
  const Layout layout = layout_for({3, 13});
  ForgedHeap heap(layout);
  const Address wrapper = heap.object(heap.type("coroutine_wrapper"));
  heap.put(wrapper, "sizeof PyObject", wrapper);
  EXPECT_TRUE(read_await_chain(ObjectReader(heap, layout), wrapper).is_truncated);
}

TEST(ForgedObjects, AClassNamedLikeABuiltinIsNotReadAsOne) {
  const Layout layout = layout_for({3, 13});
  ForgedHeap heap(layout);
  const Address type = heap.type("float");
  const Address object = heap.object(type);
  EXPECT_EQ(describe_value(ObjectReader(heap, layout), object, 0), "0.0");
  heap.put(type, "PyTypeObject.tp_flags", layout.offsets["Py_TPFLAGS_HEAPTYPE"]);
  EXPECT_EQ(describe_value(ObjectReader(heap, layout), object, 0), "<float object>");
}

TEST(ForgedObjects, ATaskOfAnotherSizeIsRefused) {
  const Layout layout = layout_for({3, 13});
  ForgedHeap heap(layout);
  const Address type = heap.type("_asyncio.Task");
  heap.put(type, "PyTypeObject.tp_basicsize", layout.offsets["sizeof TaskObj"] + 8);
  const Address task = heap.object(type);
  EXPECT_EQ(task_kind(ObjectReader(heap, layout), task), TaskKind::unknown_layout);
}

class TaskListTest : public testing::Test {
 protected:
  TaskListTest() { link({0, 1, 2, 3}); }

  void link(const std::vector<size_t>& order) {
    std::vector<Address> nodes{head};
    for (const size_t index : order) nodes.push_back(node(index));
    for (size_t i = 0; i < nodes.size(); ++i) {
      heap.put(nodes[i], nodes[(i + 1) % nodes.size()]);
      heap.put(nodes[(i + 1) % nodes.size()] + 8, nodes[i]);
    }
  }

  Address node(size_t index) const { return tasks[index] + layout.offsets["TaskObj.task_node"]; }
  TaskList list(const std::function<void()>& refresh) const {
    return list_tasks(ObjectReader(heap, layout), state, {}, 0, refresh);
  }

  Layout layout = layout_for({3, 14});
  ForgedHeap heap{layout};
  Address state = heap.allocate(1 << 16);
  Address head = state + layout.offsets["PyInterpreterState.asyncio_tasks_head"];
  std::vector<Address> tasks{heap.allocate(), heap.allocate(), heap.allocate(), heap.allocate()};
};

TEST_F(TaskListTest, ANewTaskAtAnEndedOnesAddressHidesNoOthers) {
  link({0, 2, 3, 1});
  heap.put(node(0), node(1));  // As a page that was read a moment ago has it.
  const TaskList result = list([&] { link({0, 2, 3, 1}); });
  EXPECT_TRUE(result.is_whole);
  EXPECT_THAT(result.entries, testing::ElementsAre(tasks[0], tasks[2], tasks[3], tasks[1]));
}

TEST_F(TaskListTest, AListThatNeverClosesIsNotWhole) {
  heap.put(node(3), node(1));
  const TaskList result = list([] {});
  EXPECT_FALSE(result.is_whole);
  EXPECT_EQ(result.entries, tasks);
}

}  // namespace
}  // namespace pybpfprof
