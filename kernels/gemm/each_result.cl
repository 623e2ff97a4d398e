// The entry point of the product's kernels that treat each result on its own. Such a kernel includes this file, and
// defines Visit, which treats result (i, j). A complex result counts as one, so there j stays below job->n / 2.
//
// A work-item takes RUN results of a row at a time, which lie SPREAD apart. On a CPU they are neighbours, while on a
// GPU the neighbours go to the next work-items.

#include "gemm/forms.cl"
#include "gemm/store.cl"

FUNCTION void Visit(const Job* job, const Operands* operands, Target target, int i, int j);

// On the native engine a kernel may define TAKES_RUNS and VisitRun, whose plain loops the compiler turns into vectors.
// VisitRun treats `count` neighbouring results, or returns false to have them visited one by one.
#if NATIVE && defined(TAKES_RUNS)
FUNCTION bool VisitRun(const Job* job, const Operands* operands, Target target, int i, int j, int count);
#endif

KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  const unsigned columns = WHOLE(job->n), runs = CEIL_DIV(columns, RUN * SPREAD) * SPREAD, per_task = job->m * runs;
  FOR_MY_SHARE(index, (Index)per_task * job->tasks) {
    const unsigned task = (unsigned)index / per_task, run = (unsigned)index % per_task;
    const int i = run / runs, first = run % runs / SPREAD * (RUN * SPREAD) + run % SPREAD;
    if (!IsWanted(job, i, first * PARTS, 1, RUN * SPREAD * PARTS)) continue;
    const Operands operands = FIND_OPERANDS(task);
    const Target target = FIND_TARGET(task);
#if NATIVE && defined(TAKES_RUNS)
    const int start = job->triangle_sign > 0 ? MAX(first, i + (Index)job->triangle_least) : first;
    const int end =
        MIN(MIN(first + RUN, columns), job->triangle_sign < 0 ? i + 1 - (Index)job->triangle_least : columns);
    if (start >= end || VisitRun(job, &operands, target, i, start, end - start)) continue;
#endif
    FOR_ROLLED(int j = first; j < MIN(first + RUN * SPREAD, columns); j += SPREAD)
      if (IsWanted(job, i, j * PARTS, 1, 1)) Visit(job, &operands, target, i, j);
  }
}
