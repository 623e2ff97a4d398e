// Mends the sums of a product with a triangular operand, whose other triangle was read as zeros. Those zeros change no
// sum unless one met Inf or NaN. So each sum that is NaN is computed again, with only the terms that exist.

#define TAKES_RUNS
#include "gemm/each_result.cl"

#if NATIVE
// Skips a run that holds no NaN.
FUNCTION bool VisitRun(const Job* job, const Operands* operands, Target target, int i, int j, int count) {
  const double* sums = (const double*)AT(target.cd, job->cd, i, j * PARTS);
  int faults = 0;
  for (int e = 0; e < count * PARTS; e++) faults += sums[e] != sums[e];
  return !faults;
}
#endif

FUNCTION void Visit(const Job* job, const Operands* operands, Target target, int i, int j) {
  for (int column = j * PARTS; column < (j + 1) * PARTS; column++) {
    doubleM sum = ReadDouble(AT(target.cd, job->cd, i, column));
    if (sum == sum) continue;
    sum = 0.0;
    for (int first = 0; first < operands->k && sum == sum; first += BLOCK) {
      runningM running = BeginBlock(sum);
      for (int p = first; p < MIN(first + BLOCK, operands->k); p++) {
        const Source x = Advance(operands->a, i, p), y = Advance(operands->b, column, p);
        if (HasTerms(x, 1, 1, TYPE_A) && HasTerms(y, 1, 1, TYPE_B))
          running = MultiplyAdd(running, ReadFactor(x, TYPE_A), ReadFactor(y, TYPE_B));
      }
      sum = EndBlock(sum, running);
    }
    Write(job, &target, i, column, 1, sum);
  }
}
