// Adds up the partial sums of a split-k int8 product, modulo 2³², and stores the totals. They lie as in gemm/fold.cl.

#include "gemm/each_result.cl"

FUNCTION void Visit(const Job* job, const Operands* planes, Target target, int i, int j) {
  unsigned sum = 0;
  for (int plane = 0; plane < planes->k; plane++)
    sum += ReadIntegers(AT(Advance(planes->a, 0, plane).at, job->a, i, j), 0, 1);
  Store(job, &target, i, j, sum, false);
}
