// The pool of threads. A launch's own thread works too, and is worker 0; the pool's are its helpers.
//
// Each helper has a mailbox, which goes round these states:
//
//   IDLE --the caller asks--> ASKED --the helper accepts--> WORKING --it finds no more turns--> IDLE
//
// A caller that runs out of turns takes back what has not been accepted, so it never waits for a helper to wake.
// One launch at a time has the pool. Others run meanwhile, each on its own thread alone.

#include <stdlib.h>

#include "native/processor.h"
#include "native/system.h"

#define MOST_HELPERS 1023
#define SPIN_SECONDS 300e-6  // long enough to bridge the gap between one call and the next
#define GREEDY_SECONDS 20e-6  // after which a waiting thread offers its core to others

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

// The worker memory of one calling thread at a time. Others that call meanwhile allocate their own.
static struct {
  atomic_bool taken;
  char memory[UNALIGNED_MEMORY_BYTES];
} spare;

// If the system has no memory left, this waits for the spare.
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

static void Post(Mailbox* mailbox, int state) {
  mailbox->state = state;
  if (!mailbox->sleepers) return;
  Lock(&mailbox->condition), Unlock(&mailbox->condition);  // A sleeper that had seen the old state is now in WaitForWake.
  Wake(&mailbox->condition);
}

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

static bool Change(Mailbox* mailbox, int from, int to) { return atomic_compare_exchange_strong(&mailbox->state, &from, to); }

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
