// Wraps what the pool needs from Windows or POSIX: a condition variable with its lock, a clock, and new threads.

#include <stdbool.h>

static void Help(void* argument);

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

typedef struct {
  SRWLOCK lock;
  CONDITION_VARIABLE changed;
} Condition;

static void InitialiseCondition(Condition* condition) {
  InitializeSRWLock(&condition->lock), InitializeConditionVariable(&condition->changed);
}
static void Lock(Condition* condition) { AcquireSRWLockExclusive(&condition->lock); }
static void Unlock(Condition* condition) { ReleaseSRWLockExclusive(&condition->lock); }
static void WaitForWake(Condition* condition) {
  SleepConditionVariableSRW(&condition->changed, &condition->lock, INFINITE, 0);
}
static void Wake(Condition* condition) { WakeAllConditionVariable(&condition->changed); }
static void GiveWay(void) { SwitchToThread(); }
static void AfterFork(void (*in_child)(void)) {}

static double Seconds(void) {
  LARGE_INTEGER ticks, rate;
  QueryPerformanceCounter(&ticks), QueryPerformanceFrequency(&rate);
  return (double)ticks.QuadPart / rate.QuadPart;
}

static DWORD WINAPI ThreadMain(void* argument) { return Help(argument), 0; }

static bool StartThread(void* argument) {
  const HANDLE thread = CreateThread(0, 0, ThreadMain, argument, 0, 0);
  return thread && CloseHandle(thread);
}

#else

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

typedef struct {
  pthread_mutex_t lock;
  pthread_cond_t changed;
} Condition;

static void InitialiseCondition(Condition* condition) {
  pthread_mutex_init(&condition->lock, 0), pthread_cond_init(&condition->changed, 0);
}
static void Lock(Condition* condition) { pthread_mutex_lock(&condition->lock); }
static void Unlock(Condition* condition) { pthread_mutex_unlock(&condition->lock); }
static void WaitForWake(Condition* condition) { pthread_cond_wait(&condition->changed, &condition->lock); }
static void Wake(Condition* condition) { pthread_cond_broadcast(&condition->changed); }
static void GiveWay(void) { sched_yield(); }
static void AfterFork(void (*in_child)(void)) { pthread_atfork(0, 0, in_child); }

static double Seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

static void* ThreadMain(void* argument) { return Help(argument), (void*)0; }

// The new thread blocks every signal but its own faults, so that the program's signals reach the program's threads.
static bool StartThread(void* argument) {
  sigset_t blocked, callers;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV), sigdelset(&blocked, SIGBUS), sigdelset(&blocked, SIGILL), sigdelset(&blocked, SIGFPE);
  pthread_sigmask(SIG_SETMASK, &blocked, &callers);
  pthread_t thread;
  const bool started = pthread_create(&thread, 0, ThreadMain, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &callers, 0);
  if (started) pthread_detach(thread);
  return started;
}

#endif
