// Declares what the native engine and its kernels share: how the pool's threads divide a launch among themselves, and
// the memory that each has for arrays that are too large for its stack.

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

#define WORKER_MEMORY_BYTES (72 << 10)

// The state that the workers of one launch share. A turn is a range of the launch's work that one worker has claimed.
typedef struct {
  _Alignas(64) atomic_llong taken;  // how many numbers have been claimed
  int workers;
  char *callers_memory, *const *helpers_memory;  // Each has WORKER_MEMORY_BYTES, after its first 64-byte boundary.
} Turns;

// Returns a worker's memory. As with an array on the stack, the compiler may assume that nothing else points into it.
static __attribute__((malloc, assume_aligned(64), noinline, unused)) void* WorkerMemory(const Turns* turns,
                                                                                        unsigned worker) {
  return __builtin_align_up(worker ? turns->helpers_memory[worker - 1] : turns->callers_memory, 64);
}

// Declares `name`, a pointer to `count` uninitialised elements of this worker's own. A kernel may declare one such
// array. The calling thread is a worker too, and its stack may be as small as 64 KB, so the build refuses large frames.
#define WORKER_ARRAY(type, name, count)                                                                  \
  _Static_assert((count) * sizeof(type) <= WORKER_MEMORY_BYTES, "the array must fit a worker's memory"); \
  type* const name = WorkerMemory(turns, worker)

// Claims the next few numbers below `count`, from *first up to *end, or returns false if none is left. Turns shrink as
// the work runs out, so that the threads finish together, and one that comes late or never costs the others nothing.
static inline bool TakeTurn(Turns* turns, long long count, long long* first, long long* end) {
  const long long left = count - atomic_load_explicit(&turns->taken, memory_order_relaxed);
  if (left <= 0) return false;
  const long long length = turns->workers == 1 ? left : 1 + (left - 1) / (4 * turns->workers);
  *first = atomic_fetch_add_explicit(&turns->taken, length, memory_order_relaxed);
  *end = *first + length < count ? *first + length : count;
  return *first < count;
}
