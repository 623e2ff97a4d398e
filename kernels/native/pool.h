// The native engine's pool of threads. The calling thread is worker 0 of its launch, and the pool's threads are its
// helpers.
//
// Each helper has a mailbox, which goes round these states:
//
//   IDLE --the caller asks--> ASKED --the helper accepts--> WORKING --it finds no more turns--> IDLE
//
// A caller that runs out of turns withdraws the requests that no helper has accepted, so it never waits for a helper to
// wake. One launch at a time has the pool. Any other launch runs meanwhile on its calling thread alone.

#include <stdlib.h>

#include "native/processor.h"
#include "native/system.h"

#define MOST_HELPERS 1023
#define SPIN_SECONDS 300e-6   // how long a thread spins before it sleeps: enough to bridge the gap between calls
#define GREEDY_SECONDS 20e-6  // how long a thread spins before it starts to offer its core to others

enum { IDLE, ASKED, WORKING };

typedef struct {
  _Alignas(128) atomic_int state;
  atomic_int sleepers;
  Condition condition;
} Mailbox;

typedef void Task(void* argument, unsigned worker);

static struct {
  atomic_bool taken;
  int started;
  Task* task;
  void* argument;
  Mailbox mailboxes[MOST_HELPERS];
  char* memory[MOST_HELPERS];
} pool;

#define UNALIGNED_MEMORY_BYTES (WORKER_MEMORY_BYTES + 64)

// The worker memory that one calling thread at a time may borrow. Others that call meanwhile allocate their own.
static struct {
  atomic_bool taken;
  char memory[UNALIGNED_MEMORY_BYTES];
} spare;

// Returns worker memory for the calling thread. If the system has no memory left, it waits for the spare.
static char* BorrowMemory(void) {
  for (char* fresh;; GiveWay()) {
    if (!atomic_exchange(&spare.taken, true)) return spare.memory;
    if ((fresh = malloc(UNALIGNED_MEMORY_BYTES))) return fresh;
  }
}

static void ReturnMemory(char* memory) {
  if (memory == spare.memory) atomic_store_explicit(&spare.taken, false, memory_order_release);
  else free(memory);
}

// Sets a mailbox's state, and wakes any thread that sleeps on it.
static void Post(Mailbox* mailbox, int state) {
  mailbox->state = state;
  if (!mailbox->sleepers) return;
  // Once the lock has been taken, any sleeper that saw the old state has reached WaitForWake, and cannot miss the call.
  Lock(&mailbox->condition), Unlock(&mailbox->condition);
  Wake(&mailbox->condition);
}

// Waits until a mailbox is in a state, by spinning at first and then by sleeping.
static void Await(Mailbox* mailbox, int state) {
  const double start = Seconds();
  for (double waited = 0; waited < SPIN_SECONDS; waited = Seconds() - start) {
    for (int turn = 0; turn < 32; turn++, Pause())
      if (mailbox->state == state) return;
    if (waited > GREEDY_SECONDS) GiveWay();
  }
  Lock(&mailbox->condition);
  mailbox->sleepers++;
  while (mailbox->state != state) WaitForWake(&mailbox->condition);
  mailbox->sleepers--;
  Unlock(&mailbox->condition);
}

// Changes a mailbox's state if it is `from`, and returns whether it was.
static bool Change(Mailbox* mailbox, int from, int to) {
  return atomic_compare_exchange_strong(&mailbox->state, &from, to);
}

// Serves one mailbox for ever. This is the body of each helper.
static void Help(void* argument) {
  Mailbox* mailbox = argument;
  SetControls(STANDARD_CONTROLS);
  for (;;) {
    Await(mailbox, ASKED);
    if (!Change(mailbox, ASKED, WORKING)) continue;
    pool.task(pool.argument, 1 + (mailbox - pool.mailboxes));
    Post(mailbox, IDLE);
  }
}

// A forked child has none of the helpers, and starts its own.
static void ForgetHelpers(void) { pool.started = 0, pool.taken = false, spare.taken = false; }
__attribute__((constructor)) static void WatchForFork(void) { AfterFork(ForgetHelpers); }

// Runs the task on this thread, and on up to `workers` - 1 others. If the system refuses a thread, fewer do the work.
static void RunOnPool(Task* task, void* argument, int workers) {
  if (workers < 2 || atomic_exchange(&pool.taken, true)) return task(argument, 0);
  pool.task = task, pool.argument = argument;
  for (; pool.started < workers - 1 && pool.started < MOST_HELPERS; pool.started++) {
    Mailbox* mailbox = pool.mailboxes + pool.started;
    mailbox->state = IDLE, mailbox->sleepers = 0;
    InitialiseCondition(&mailbox->condition);
    if (!pool.memory[pool.started]) pool.memory[pool.started] = malloc(UNALIGNED_MEMORY_BYTES);
    if (!pool.memory[pool.started] || !StartThread(mailbox)) break;
  }
  const int helpers = pool.started < workers - 1 ? pool.started : workers - 1;
  for (int helper = 0; helper < helpers; helper++) Post(pool.mailboxes + helper, ASKED);
  task(argument, 0);
  for (int helper = 0; helper < helpers; helper++)
    if (!Change(pool.mailboxes + helper, ASKED, IDLE)) Await(pool.mailboxes + helper, IDLE);
  pool.taken = false;
}
