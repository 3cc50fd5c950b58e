#include "capture/cpu_timers.h"

#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/error.h"
#include "base/unique_fd.h"
#include "capture/kernel_support.h"

namespace pybpfprof {
namespace {

constexpr size_t kPerfRingSize = 256 << 10;

// The fixed part of PERF_RECORD_MMAP2, after the header. The path follows.
struct MmapRecord {
  uint32_t pid, tid;
  uint64_t address, length, file_offset;
  uint32_t major, minor;
  uint64_t inode, inode_generation;
  uint32_t protection, flags;
};

// What ends each record.
struct RecordOrigin {
  uint32_t pid, tid;
  uint64_t time;
};

template <typename T>
T value_at(const std::vector<char>& bytes, size_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

MappingAdded parse_mapping(const std::vector<char>& body) {
  const auto record = value_at<MmapRecord>(body, 0);
  return {static_cast<int>(record.pid),
          {record.address, record.address + record.length, record.file_offset, makedev(record.major, record.minor),
           record.inode, body.data() + sizeof record}};
}

}  // namespace

class CpuTimers::Timer {
 public:
  Timer(UniqueFd fd, void* mapped) : fd_(std::move(fd)), page_(static_cast<perf_event_mmap_page*>(mapped)) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { munmap(page_, mapped_size()); }

  static size_t mapped_size() { return getpagesize() + kPerfRingSize; }
  int fd() const { return fd_.get(); }

  // A timer whose CPU has been offline never runs again.
  bool has_advanced() {
    const uint64_t before = count_;
    return read(fd_.get(), &count_, sizeof count_) == sizeof count_ && count_ != before;
  }

  void collect(std::deque<Record>& records) {
    const uint64_t head = std::atomic_ref(page_->data_head).load(std::memory_order_acquire);
    std::vector<char> body;
    for (uint64_t tail = page_->data_tail; tail < head;) {
      perf_event_header header{};
      copy_out(tail, &header, sizeof header);
      body.resize(header.size - sizeof header);
      copy_out(tail + sizeof header, body.data(), body.size());
      tail += header.size;

      const auto origin = value_at<RecordOrigin>(body, body.size() - sizeof(RecordOrigin));
      const TimePoint time{Duration(origin.time)};
      const int pid = value_at<int>(body, 0);  // 0 for a process outside our namespace.
      if (header.type == PERF_RECORD_MMAP2 && pid > 0) records.push_back({time, parse_mapping(body)});
      if (header.type == PERF_RECORD_COMM && (header.misc & PERF_RECORD_MISC_COMM_EXEC) && pid > 0) {
        records.push_back({time, ExecBegun{pid}});
      }
      if (header.type == PERF_RECORD_LOST) {
        records.push_back({time, MappingsLost{}});
        throttled_.reset();
      }
      // Too many samples in one tick stop the timer until the next tick.
      if (header.type == PERF_RECORD_THROTTLE) throttled_ = {time, static_cast<int>(origin.pid)};
      if (header.type == PERF_RECORD_UNTHROTTLE && throttled_) {
        const auto [since, running] = *std::exchange(throttled_, std::nullopt);
        records.push_back({time, TimerThrottled{running, time - since}});
      }
    }
    std::atomic_ref(page_->data_tail).store(head, std::memory_order_release);
  }

 private:
  void copy_out(uint64_t position, void* destination, size_t size) const {
    const char* data = reinterpret_cast<const char*>(page_) + page_->data_offset;
    const size_t start = position % kPerfRingSize;
    const size_t before_wrap = std::min(size, kPerfRingSize - start);
    std::memcpy(destination, data + start, before_wrap);
    std::memcpy(static_cast<char*>(destination) + before_wrap, data, size - before_wrap);
  }

  UniqueFd fd_;
  perf_event_mmap_page* page_;
  uint64_t count_ = 0;
  std::optional<std::pair<TimePoint, int>> throttled_;  // Since when, and the pid that ran then.
};

CpuTimers::CpuTimers(int cpu_count, Duration period, int program, int epoll)
    : period_(period), program_(program), epoll_(epoll) {
  for (int cpu = 0; cpu < cpu_count; ++cpu) {
    timers_.push_back(open_timer(cpu));
    if (!timers_.back() && errno != ENODEV) throw timer_error(errno);
  }
}

CpuTimers::~CpuTimers() = default;

std::unique_ptr<CpuTimers::Timer> CpuTimers::open_timer(int cpu) const {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = period_.count();
  attributes.disabled = attributes.exclude_idle = 1;
  attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = 1;
  attributes.sample_id_all = attributes.use_clockid = 1;
  attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  attributes.clockid = CLOCK_MONOTONIC;
  // A wake-up for each mapping would slow every exec on the machine. The BPF programs wake us for targets.
  attributes.watermark = 1;
  attributes.wakeup_watermark = kPerfRingSize / 4;

  UniqueFd fd(static_cast<int>(syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
  void* mapped = fd ? mmap(nullptr, Timer::mapped_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd.get(), 0) : MAP_FAILED;
  if (mapped == MAP_FAILED) return nullptr;
  auto timer = std::make_unique<Timer>(std::move(fd), mapped);
  epoll_event interest{EPOLLIN | EPOLLET, {}};
  const bool started = ioctl(timer->fd(), PERF_EVENT_IOC_SET_BPF, program_) == 0 &&
                       epoll_ctl(epoll_, EPOLL_CTL_ADD, timer->fd(), &interest) == 0 &&
                       ioctl(timer->fd(), PERF_EVENT_IOC_ENABLE, 0) == 0;
  return started ? std::move(timer) : nullptr;
}

void CpuTimers::collect(std::deque<Record>& records) {
  const size_t before = records.size();
  for (const auto& timer : timers_) {
    if (timer) timer->collect(records);
  }
  if (records.size() > before) std::ranges::stable_sort(records, {}, &Record::time);
}

// Reading a timer interrupts its CPU.
void CpuTimers::wait_for_programs() {
  for (const auto& timer : timers_) {
    if (timer) timer->has_advanced();
  }
}

void CpuTimers::follow_hotplug() {
  for (size_t cpu = 0; cpu < timers_.size(); ++cpu) {
    if (timers_[cpu] && timers_[cpu]->has_advanced()) continue;
    timers_[cpu].reset();
    timers_[cpu] = open_timer(static_cast<int>(cpu));
  }
}

}  // namespace pybpfprof
