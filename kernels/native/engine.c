// The native engine's entry points. sdgemm/runtime/native calls them through ctypes, so they know nothing of Python.

#include <stdlib.h>
#include <string.h>

#include "native/pool.h"

#include "common/dialect.cl"
#include "arguments.h"

// Every kernel has an entry point of this type (sdgemm/runtime/native_build.py).
typedef void Kernel(const void* arguments, char** buffers, Turns* turns, unsigned worker);

// The most threads that a launch may use. It is 0 until Python sets it.
EXPORT int sdgemm_thread_limit;

// Returns the environment variable SDGEMM_DEVICE. Every call reads it, and os.environ takes several times as long.
EXPORT const char* sdgemm_wanted_device(void) { return getenv("SDGEMM_DEVICE"); }

// Sets this thread's floating-point controls, and returns what they were.
EXPORT Controls sdgemm_swap_controls(Controls controls) {
  const Controls before = GetControls();
  SetControls(controls);
  return before;
}
EXPORT Controls sdgemm_standard_controls(void) { return STANDARD_CONTROLS; }

#define CALL_SCALARS 4  // the number of scalars that each call brings, such as alpha and beta

// The launch that is running, as all its workers see it.
typedef struct {
  Turns turns;
  NativeLaunch launch;
  _Alignas(16) char arguments[MOST_ARGUMENT_BYTES];
  char* buffers[sizeof((NativeLaunch*)0)->slots / sizeof(int)];
} Work;

// Runs the launch's kernel as one worker. `argument` is the Work.
static void Launch(void* argument, unsigned worker) {
  Work* work = argument;
  ((Kernel*)work->launch.kernel)(work->arguments, work->buffers, &work->turns, worker);
}

// Runs a list of NativeLaunches, each followed by its kernel's struct, up to one that has no kernel. `call` has the
// call's scalars, and then the address of each slot. Both come as Python's bytes, which need not be aligned.
EXPORT void sdgemm_run(const char* launches, const char* call) {
  const Controls callers = sdgemm_swap_controls(STANDARD_CONTROLS);
  const char* addresses = call + CALL_SCALARS * sizeof(double);
  Work work;
  work.turns.callers_memory = BorrowMemory(), work.turns.helpers_memory = pool.memory;
  for (;; launches += sizeof work.launch + work.launch.argument_bytes) {
    memcpy(&work.launch, launches, sizeof work.launch);
    if (!work.launch.kernel) break;
    memcpy(work.arguments, launches + sizeof work.launch, work.launch.argument_bytes);
    memcpy(work.arguments, call, work.launch.scalar_bytes);
    for (int buffer = 0; buffer < work.launch.buffers; buffer++)
      memcpy(work.buffers + buffer, addresses + work.launch.slots[buffer] * sizeof(char*), sizeof(char*));
    work.turns.workers = MIN(work.launch.workers, sdgemm_thread_limit);
    atomic_init(&work.turns.taken, 0);
    RunOnPool(Launch, &work, work.turns.workers);
  }
  ReturnMemory(work.turns.callers_memory);
  SetControls(callers);
}

#include "native/shortcut.h"
