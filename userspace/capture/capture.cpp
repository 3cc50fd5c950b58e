#include "capture/capture.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <random>

#include "capture/kernel_support.h"
#include "capture/wait_rules.h"
#include "os/watchdog.h"
#include "programs.skel.h"

namespace pybpfprof {
namespace {

constexpr uint32_t kGilQueues = 8192;
constexpr auto kLongestDrain = std::chrono::milliseconds(100);

int print_libbpf_warning(libbpf_print_level level, const char* format, va_list arguments) {
  return level == LIBBPF_WARN ? std::vfprintf(stderr, format, arguments) : 0;
}

// Half a second of 50-frame samples from every online CPU. User space is woken when a quarter is in use.
uint64_t ring_size_for(const settings& chosen) {
  const uint64_t sample_size = chosen.native ? 16384 : 1024;
  const uint64_t needed = sysconf(_SC_NPROCESSORS_ONLN) * sample_size * (500'000'000 / chosen.period);
  return std::bit_ceil(std::clamp<uint64_t>(needed, 4 << 20, 256 << 20));
}

UniqueFd open_iterator(const bpf_link* link) {
  UniqueFd iterator(bpf_iter_create(bpf_link__fd(link)));
  if (!iterator) throw os_error("cannot visit the machine's tasks", "Raise the limit on open files (ulimit -n).");
  return iterator;
}

// The programs write no output, so the kernel returns EAGAIN after each million tasks, and 0 at the end.
bool run_iterator(const UniqueFd& iterator) {
  char unused = 0;
  while (read(iterator.get(), &unused, 1) < 0 && errno == EAGAIN) continue;
  return true;
}

}  // namespace

Capture::Capture(const settings& chosen, const std::vector<uint64_t>& wanted, Handler handler)
    : handler_(std::move(handler)),
      programs_(nullptr, programs__destroy),
      ring_(nullptr, ring_buffer__free),
      epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  const auto check = [](bool succeeded) {
    if (!succeeded) throw load_error(errno);
  };
  const Duration period(chosen.period);
  check_kernel(period);
  libbpf_set_print(std::getenv("PYBPFPROF_DEBUG") ? print_libbpf_warning : nullptr);
  const int cpu_count = libbpf_num_possible_cpus();
  programs_.reset(programs__open());
  check(cpu_count > 0 && programs_ && epoll_);
  configure(chosen, wanted.size(), cpu_count);
  check(programs__load(programs_.get()) == 0);

  for (const uint64_t id : wanted) {
    const uint8_t present = 1;
    check(bpf_map_update_elem(bpf_map__fd(programs_->maps.wanted), &id, &present, BPF_ANY) == 0);
  }
  const int ring_fd = bpf_map__fd(programs_->maps.ring);
  ring_.reset(ring_buffer__new(ring_fd, on_record, this, nullptr));
  epoll_event interest{EPOLLIN | EPOLLET, {}};  // On an edge: samples that ask for no wake-up must cause none.
  check(ring_ && epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, ring_fd, &interest) == 0);
  check(programs__attach(programs_.get()) == 0);
  timers_ = std::make_unique<CpuTimers>(cpu_count, period, bpf_program__fd(programs_->progs.on_timer), epoll_.get());
}

Capture::~Capture() = default;

void Capture::configure(const settings& chosen, size_t wanted_count, int cpu_count) {
  settings& fixed = programs_->rodata->settings;
  fixed = chosen;
  std::random_device random;
  fixed.seed = std::uniform_int_distribution<uint64_t>()(random);
  fixed.ring_size = ring_size_for(chosen);
  fixed.snapshot_scratch = cpu_count;
  fill_wait_rules(fixed);

  auto& maps = programs_->maps;
  bpf_map__set_max_entries(maps.ring, fixed.ring_size);
  bpf_map__set_max_entries(maps.scratches, cpu_count + (chosen.record_waits ? 1 : 0));
  bpf_map__set_max_entries(maps.wanted, wanted_count + 1);
  if (chosen.record_waits) bpf_map__set_max_entries(maps.gil_queues, kGilQueues);
  bpf_program__set_autoload(programs_->progs.snapshot, chosen.record_waits);
  for (bpf_program* program : {programs_->progs.on_switch, programs_->progs.on_wakeup}) {
    bpf_program__set_autoload(program, chosen.record_waits && !chosen.ignore_switches);
  }
}

void Capture::collect_perf_records() {
  perf_collected_ = Clock::now();
  timers_->collect(perf_records_);
}

void Capture::deliver_perf_records(TimePoint until) {
  for (; !perf_records_.empty() && perf_records_.front().time <= until; perf_records_.pop_front()) {
    handler_(perf_records_.front().event);
  }
}

int Capture::on_record(void* self, void* data, size_t size) {
  Capture& capture = *static_cast<Capture*>(self);
  try {
    const TimePoint time = time_of(*static_cast<const event_header*>(data));
    if (time > capture.perf_collected_) capture.collect_perf_records();
    capture.deliver_perf_records(time);
    if (const auto event = parse_event({static_cast<const std::byte*>(data), size})) capture.handler_(*event);
    // Targets that fill the ring as fast as it is read must not keep the caller from its deadline.
    return time > capture.drain_began_ + kLongestDrain ? -EAGAIN : 0;
  } catch (...) {
    capture.handler_error_ = std::current_exception();
    return -ECANCELED;
  }
}

void Capture::drain() {
  std::array<epoll_event, 64> ready;
  epoll_wait(epoll_.get(), ready.data(), ready.size(), 0);
  collect_perf_records();
  drain_began_ = perf_collected_;
  ring_buffer__consume(ring_.get());
  if (handler_error_) std::rethrow_exception(std::exchange(handler_error_, nullptr));
  deliver_perf_records(drain_began_);
}

void Capture::scan() { run_iterator(open_iterator(programs_->links.scan)); }

// It faults pages in, so it can hang. No other may run then, since they have one scratch area.
bool Capture::snapshot(snapshot_purpose purpose) {
  programs_->bss->shared.snapshot_wanted = false;
  programs_->bss->shared.snapshot_purpose = purpose;
  const auto iterator = std::make_shared<UniqueFd>(open_iterator(programs_->links.snapshot));
  return unless_hung({Subject::snapshot, programs_->rodata->settings.seed},
                     [iterator] { return run_iterator(*iterator); });
}

bool Capture::snapshot_wanted() const { return programs_->bss->shared.snapshot_wanted; }

void Capture::set_sampling(bool on) { programs_->bss->shared.sampling = on; }

void Capture::set_wake_for_new_threads(bool on) { programs_->bss->shared.wake_for_new_threads = on; }

bool Capture::install(Instance instance, const interpreter& python) {
  // Its threads may be asleep already.
  if (programs_->rodata->settings.record_waits) programs_->bss->shared.snapshot_wanted = true;
  return bpf_map_update_elem(bpf_map__fd(programs_->maps.interpreters), &instance, &python, BPF_ANY) == 0;
}

void Capture::uninstall(Instance instance) {
  bpf_map_delete_elem(bpf_map__fd(programs_->maps.interpreters), &instance);
}

counters Capture::read_counters() const {
  std::vector<counters> by_cpu(libbpf_num_possible_cpus());
  const uint32_t key = 0;
  bpf_map_lookup_elem(bpf_map__fd(programs_->maps.counters), &key, by_cpu.data());
  counters sum{};
  for (const counters& cpu : by_cpu) {
    std::transform(cpu.values, cpu.values + COUNTER_COUNT, sum.values, sum.values, std::plus());
  }
  return sum;
}

absl::flat_hash_set<Instance> Capture::live_instances() const {
  const bpf_map* map = programs_->maps.processes;
  uint32_t count = bpf_map__max_entries(map);
  std::vector<uint32_t> tgids(count);
  std::vector<process> entries(count);
  uint32_t next_batch = 0;
  bpf_map_lookup_batch(bpf_map__fd(map), nullptr, &next_batch, tgids.data(), entries.data(), &count, nullptr);
  absl::flat_hash_set<Instance> live;
  for (const process& entry : std::span(entries).first(count)) live.insert(static_cast<Instance>(entry.instance));
  return live;
}

}  // namespace pybpfprof
