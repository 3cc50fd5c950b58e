// Chains of calls whose frames the unwinder's tests know. Each ends in a callback that captures the stack.

#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#define OWN_FRAME __attribute__((noipa))
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")

typedef void (*callback)(void);

void assembly_plain(callback function);
void assembly_aligned(callback function);

OWN_FRAME static void inner(callback function) {
  function();  // line: inner
  NO_TAIL_CALL;
}

static inline __attribute__((always_inline)) void inlined(callback function) {
  inner(function);  // line: inlined
  NO_TAIL_CALL;
}

// Its frame has no fixed size, so its caller is found only if every callee's rule restores the frame pointer.
OWN_FRAME static void middle(callback function, int size) {
  void* volatile room = alloca(size);
  (void)room;
  inlined(function);  // line: middle
  NO_TAIL_CALL;
}

void outer(callback function) {
  middle(function, 100);
  NO_TAIL_CALL;
}

static callback pending;

OWN_FRAME static void call_pending(void) {
  pending();
  NO_TAIL_CALL;
}

OWN_FRAME static void handler(int number) {
  (void)number;
  call_pending();
  NO_TAIL_CALL;
}

void through_signal(callback function) {
  pending = function;
  signal(SIGUSR1, handler);
  raise(SIGUSR1);
  signal(SIGUSR1, SIG_DFL);
  NO_TAIL_CALL;
}

OWN_FRAME static void call_assembly(void (*routine)(callback), int size) {
  void* volatile room = alloca(size);
  (void)room;
  routine(call_pending);
  NO_TAIL_CALL;
}

void through_plain_assembly(callback function) {
  pending = function;
  call_assembly(assembly_plain, 100);
  NO_TAIL_CALL;
}

void through_aligned_assembly(callback function) {
  pending = function;
  call_assembly(assembly_aligned, 100);
  NO_TAIL_CALL;
}

OWN_FRAME static int compare(const void* left, const void* right) { return *(const int*)left - *(const int*)right; }

// Prologues, early returns, the PLT, lazy binding, the vDSO and a callback from the C library.
void varied_work(callback function) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  int numbers[] = {5, 3, 8, 1, 9, 2};
  qsort(numbers, 6, sizeof *numbers, compare);
  middle(function, numbers[0]);
  NO_TAIL_CALL;
}

OWN_FRAME int mangled(void) __asm__("_ZN6shapes6Circle4areaEd");
int mangled(void) { return 1; }
