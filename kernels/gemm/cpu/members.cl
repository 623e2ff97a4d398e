// Multiplies a batch of tiny matrices on the native engine, where finding one member's operands would take longer than
// its sums. A vector's M lanes are neighbouring members of the batch, so their operands are found once for all.
//
// The operands must be plain, k at most one segment, and (m + n) * k at most MOST_FACTORS.

#include "gemm/store.cl"
#include "gemm/forms.cl"
// runs.cl needs the type `factor`, so it comes last.
#include "common/runs.cl"

// Gathers one operand of `lanes` members, which lie `stride` bytes apart. to[line * k + p] gets that element of each.
FULL_WIDTH static __attribute__((noinline)) void GatherMembers(factor_run* to, Source from, int lines, int k,
                                                               Index stride, int lanes, int type) {
  const char* members[M];
  FOR_RUN(s) members[s] = from.at + MIN(s, lanes - 1) * stride;
  WITH_ELEMENT(type, for (int line = 0; line < lines; line++) FOR_ROLLED(int p = 0; p < k; p++)
                         GatherRun(to++, members, line * from.line + p * from.k, element))
}

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  const int m = job->m, n = job->n, k = job->k;
  // With these strides, the store sees the same result of neighbouring members as neighbours in a row.
  Job across = arguments;
  across.carry.column = arguments.carry.inner, across.cd_in.column = arguments.cd_in.inner;
  across.cd.column = arguments.cd.inner, across.c.column = arguments.c.inner;
  WORKER_ARRAY(factor_run, x, MOST_FACTORS);
  factor_run* y = x + m * k;

  const unsigned groups = CEIL_DIV(job->inner, M);
  FOR_MY_SHARE(share, job->tasks / job->inner * groups) {
    const unsigned first = (unsigned)share % groups * M, task = (unsigned)share / groups * job->inner + first;
    const int lanes = MIN(M, job->inner - first);
    const Operands operands = FIND_OPERANDS(task);
    const Target corner = FIND_TARGET(task);
    GatherMembers(x, operands.a, m, k, job->a.inner, lanes, TYPE_A);
    GatherMembers(y, operands.b, n, k, job->b.inner, lanes, TYPE_B);
    for (int i = 0; i < m; i++)
      for (int j = 0; j < n; j++) {
        sumM sum = StartSum((doubleM)0.0);
        for (int block = 0; block < k; block += BLOCK) {
          runningM running = BeginBlock(sum);
          FOR_ROLLED(int p = block; p < MIN(block + BLOCK, k); p++)
            running = MultiplyAdd(running, x[i * k + p], y[j * k + p]);
          sum = EndBlock(sum, running);
        }
        Target target = corner;
#define MOVE(array) \
  if (target.array) target.array = AT(target.array, job->array, i, j)
        MOVE(carry);
        MOVE(cd_in);
        MOVE(cd);
        MOVE(c);
        if (lanes == M) StoreLanes(&across, &target, 0, 0, M, sum);
        else StoreLanes(&across, &target, 0, 0, lanes, sum);
      }
  }
}
