// The native engine's entry points. sdgemm/runtime/native calls them through ctypes, so they know nothing of Python.

#include <stdlib.h>
#include <string.h>

#include "native/pool.h"

#include "common/job.cl"

typedef void Kernel(PARAMETERS);

// The most threads that a launch may use. It is 0 until Python has decided it.
EXPORT int sdgemm_thread_limit;

// Of the kernel files and fields that this was built from.
EXPORT unsigned sdgemm_digest(void) { return DIGEST; }

// It is asked on every call, and os.environ takes several times as long.
EXPORT const char* sdgemm_wanted_device(void) { return getenv("SDGEMM_DEVICE"); }

// Sets this thread's floating-point controls, and returns what they were.
EXPORT Controls sdgemm_swap_controls(Controls controls) {
  const Controls before = GetControls();
  SetControls(controls);
  return before;
}
EXPORT Controls sdgemm_standard_controls(void) { return STANDARD_CONTROLS; }

typedef struct {
  Turns turns;
  NativeLaunch launch;
  char* buffers[BUFFER_COUNT];
} Work;

static void Launch(void* argument, unsigned worker) {
  Work* work = argument;
  char** x = work->buffers;
  Kernel* kernel = (Kernel*)work->launch.kernel;
  kernel(work->launch.job, x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7], x[8], x[9], &work->turns, worker);
}

// Runs NativeLaunches, up to one that has no kernel. `call` is the Scalars, and then the address of each slot.
// Both come as Python's bytes, which need not be aligned.
EXPORT void sdgemm_run(const char* launches, const char* call) {
  const Controls callers = sdgemm_swap_controls(STANDARD_CONTROLS);
  Work work;
  work.turns.callers_memory = BorrowMemory(), work.turns.helpers_memory = pool.memory;
  for (;; launches += sizeof work.launch) {
    memcpy(&work.launch, launches, sizeof work.launch);
    if (!work.launch.kernel) break;
    if (work.launch.takes_scalars) memcpy(&work.launch.job.scalars, call, sizeof(Scalars));
    for (int buffer = 0; buffer < BUFFER_COUNT; buffer++)
      memcpy(work.buffers + buffer, call + sizeof(Scalars) + work.launch.slots[buffer] * sizeof(char*), sizeof(char*));
    work.turns.workers = MIN(work.launch.workers, sdgemm_thread_limit);
    atomic_init(&work.turns.taken, 0);
    RunOnPool(Launch, &work, work.turns.workers);
  }
  ReturnMemory(work.turns.callers_memory);
  SetControls(callers);
}
