// Adds up the partial sums that the launches of a split-k product left in the workspace, and stores the totals. A task
// adds up to 16 sums for each result, from left to right.
//
//   a: job->k planes of doubles, each with a sum for every part of every result
//
// With no planes it stores beta * CD, which is the whole result when alpha = 0 or k = 0.

#define TAKES_RUNS
#include "gemm/each_result.cl"

#if NATIVE
FUNCTION bool VisitRun(const Job* job, const Operands* planes, Target target, int i, int j, int count) {
  double sums[2 * RUN];
  const int first = j * PARTS, length = count * PARTS;
  for (int e = 0; e < length; e++)
    sums[e] = target.carry ? ((const double*)AT(target.carry, job->carry, i, first))[e] : 0.0;
  for (int plane = 0; plane < planes->k; plane++)
    for (int e = 0; e < length; e++)
      sums[e] += ((const double*)AT(Advance(planes->a, 0, plane).at, job->a, i, first))[e];
  target.carry = 0;
  if (PARTS == 2 && job->final) StoreComplexRun(job, &target, i, j, count, sums);
  else StoreRun(job, &target, i, first, length, sums);
  return true;
}
#endif

FUNCTION void Visit(const Job* job, const Operands* planes, Target target, int i, int j) {
  double sums[2];
  FOR_PARTS {
    // The running total comes before every plane in the order of addition, so it cannot be left for the store to add.
    double sum = target.carry ? ReadDouble(AT(target.carry, job->carry, i, j * PARTS + part)) : 0.0;
    for (int plane = 0; plane < planes->k; plane++)
      sum = AddDoubles(sum, ReadDouble(AT(Advance(planes->a, 0, plane).at, job->a, i, j * PARTS + part)));
    sums[part] = sum;
  }
  target.carry = 0;
  StoreResult(job, &target, i, j, sums);
}
