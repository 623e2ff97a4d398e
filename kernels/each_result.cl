// The frame of the kernels that treat each result on its own. Such a kernel defines Visit, and calls VisitAll.
// A work-item takes RUN results of a row at a time, which lie SPREAD apart: neighbours on a CPU, while on a GPU
// the neighbours go to the next work-items. Here j counts whole results, which for complex ones is half of job.n.

FUNCTION void Visit(const Job* job, const Operands* operands, Target target, int i, int j);

FUNCTION void VisitAll(PARAMETERS) {
  const unsigned columns = job.n / PARTS, runs = CEIL_DIV(columns, RUN * SPREAD) * SPREAD, per_task = job.m * runs;
  const Index count = (Index)per_task * job.tasks;
  for (Index index = (Index)GROUP_ID * THREADS + LOCAL_ID; index < count; index += (Index)GROUP_COUNT * THREADS) {
    const unsigned task = (unsigned)index / per_task, run = (unsigned)index % per_task;
    const int i = run / runs, first = run % runs / SPREAD * (RUN * SPREAD) + run % SPREAD;
    if (!IsWanted(&job, i, first * PARTS, 1, RUN * SPREAD * PARTS)) continue;
    const Operands operands = FIND_OPERANDS(task);
    const Target target = FIND_TARGET(task);
    NO_UNROLL for (int j = first; j < MIN(first + RUN * SPREAD, columns); j += SPREAD)
      if (IsWanted(&job, i, j * PARTS, 1, 1)) Visit(&job, &operands, target, i, j);
  }
}
#define VISIT_ALL() VisitAll(job, a, b, a2, b2, carry, cd_in, cd, c, scratch, table)
