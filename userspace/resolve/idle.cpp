#include "resolve/idle.h"

#include <algorithm>
#include <array>

namespace pybpfprof {
namespace {

// Waits pass through these for any reason, so it is their caller that tells.
constexpr std::array<std::string_view, 9> kWaitingModules{"/threading.py",
                                                          "/selectors.py",
                                                          "/socket.py",
                                                          "/Queue.py",
                                                          "/queue.py",
                                                          "/multiprocessing/connection.py",
                                                          "/multiprocessing/queues.py",
                                                          "/multiprocessing/synchronize.py",
                                                          "/uvloop/__init__.py"};

struct ParkingPlace {
  std::string_view file;
  std::string_view function;  // Without its class.
};

constexpr std::array<ParkingPlace, 24> kParkingPlaces{{
    {"/queue.py", "get"},
    {"/Queue.py", "get"},
    {"/socket.py", "accept"},
    {"/concurrent/futures/thread.py", "_worker"},
    {"/concurrent/futures/process.py", "_process_worker"},
    {"/concurrent/futures/process.py", "wait_result_broken_or_wakeup"},
    {"/concurrent/futures/process.py", "_queue_management_worker"},
    {"/multiprocessing/pool.py", "worker"},
    {"/multiprocessing/pool.py", "_handle_tasks"},
    {"/multiprocessing/pool.py", "_handle_results"},
    {"/multiprocessing/pool.py", "_handle_workers"},
    {"/multiprocessing/pool.py", "_wait_for_updates"},
    {"/multiprocessing/queues.py", "_feed"},
    {"/multiprocessing/forkserver.py", "main"},
    {"/multiprocessing/resource_tracker.py", "main"},
    {"/asyncio/base_events.py", "_run_once"},
    {"/asyncio/runners.py", "run"},  // The last Python frame above uvloop.
    {"/socketserver.py", "serve_forever"},
    {"/SocketServer.py", "_eintr_retry"},
    {"/gevent/hub.py", "run"},
    {"/gunicorn/arbiter.py", "sleep"},
    {"/gunicorn/arbiter.py", "wait_for_signals"},
    {"/gunicorn/workers/sync.py", "wait"},
    {"/gunicorn/workers/gthread.py", "run"},
}};

}  // namespace

bool is_idle(const Profile& profile, StackId stack) {
  bool has_python = false;
  for (; stack != StackId{}; stack = profile[stack].caller) {
    const Frame& frame = profile[profile[stack].frame];
    if (frame.kind != FrameKind::python) {
      if (profile[frame.name] == "[unreadable]") return false;
      continue;
    }
    has_python = true;
    const std::string_view file = profile[frame.file];
    const std::string_view name = profile[frame.name];
    const std::string_view function = name.substr(name.rfind('.') + 1);
    const auto is_here = [&](const ParkingPlace& place) {
      return function == place.function && file.ends_with(place.file);
    };
    if (std::ranges::any_of(kParkingPlaces, is_here)) return true;
    if (std::ranges::none_of(kWaitingModules, [&](std::string_view module) { return file.ends_with(module); })) {
      return false;
    }
  }
  return !has_python;  // A native library's pool.
}

}  // namespace pybpfprof
