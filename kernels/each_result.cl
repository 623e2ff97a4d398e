// The frame of the kernels that treat each result on its own. Such a kernel defines Visit, and calls VisitAll.
// A work-item takes RUN neighbouring results of a row at a time: one on a GPU, many on a CPU.
// Here j counts whole results, which for complex ones is half of job.n.

FUNCTION void Visit(const Job* job, const Operands* operands, Target target, int i, int j);

FUNCTION void VisitAll(PARAMETERS) {
  const unsigned columns = job.n / PARTS, runs = CEIL_DIV(columns, RUN), per_task = job.m * runs;
  const Index count = (Index)per_task * job.tasks;
  for (Index index = (Index)GROUP_ID * THREADS + LOCAL_ID; index < count; index += (Index)GROUP_COUNT * THREADS) {
    const unsigned task = (unsigned)index / per_task, run = (unsigned)index % per_task;
    const int i = run / runs, first = run % runs * RUN;
    if (!IsWanted(&job, i, first * PARTS, 1, RUN * PARTS)) continue;
    const Operands operands = FIND_OPERANDS(task);
    const Target target = FIND_TARGET(task);
    for (int j = first; j < MIN(first + RUN, columns); j++)
      if (IsWanted(&job, i, j * PARTS, 1, 1)) Visit(&job, &operands, target, i, j);
  }
}
#define VISIT_ALL() VisitAll(job, a, b, a2, b2, carry, cd_in, cd, c, scratch, table)

FUNCTION double ReadDouble(GLOBAL const char* at) { return *(GLOBAL const double*)at; }

// Stores a result from its PARTS sums.
FUNCTION void StoreResult(const Job* job, const Target* target, int i, int j, const double* sums) {
#if PARTS == 2
  if (job->final) {
    WriteComplex(job, target, i, j, ComplexEpilogue(job, target, i, j, MakeComplex(sums[0], sums[1])));
    return;
  }
#endif
  UNROLL for (int part = 0; part < PARTS; part++) Store(job, target, i, j * PARTS + part, sums[part], false);
}
