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

// Returns whether the next BLOCK factors of a line are float32 elements as they stand, and so clear of any diagonal.
FUNCTION bool AreFloats(Source source, const int type) {
#if SHAPED
  if (FORM_OF(type) == TRIANGULAR && ELEMENT_OF(type) == FLOAT32 && !IS_COMPLEX(type))
    return source.flags & BEFORE ? OffDiagonal(source, type) <= -BLOCK : OffDiagonal(source, type) > 0;
#endif
  return type == FLOAT32;
}

// Adds one block of terms, of which `count` may exist.
FUNCTION doubleM AddBlock(const Job* job, doubleM sum, Source x, Source y, int count) {
  if (!HasTerms(x, 1, count, TYPE_A) || !HasTerms(y, 1, count, TYPE_B)) return sum;
  runningM running = BeginBlock(sum);
  if (count == BLOCK && AreFloats(x, TYPE_A) && AreFloats(y, TYPE_B)) {
    FOR_UNROLLED(int p = 0; p < BLOCK; p++)
      running = MultiplyAdd(running, Read(Advance(x, 0, p).at, FLOAT32), Read(Advance(y, 0, p).at, FLOAT32));
  } else {
    FOR_ROLLED(int p = 0; p < count; p++)
      if (IsTerm(job, x, y, p))
        running = MultiplyAdd(running, ReadFactor(Advance(x, 0, p), TYPE_A), ReadFactor(Advance(y, 0, p), TYPE_B));
  }
  return EndBlock(sum, running);
}

FUNCTION void Visit(const Job* job, const Operands* operands, Target target, int i, int j) {
  for (int column = j * PARTS; column < (j + 1) * PARTS; column++) {
    doubleM sum = ReadDouble(AT(target.cd, job->cd, i, column));
    if (sum == sum) continue;
    sum = 0.0;
    for (int p = 0; p < operands->k && sum == sum; p += BLOCK)
      sum =
          AddBlock(job, sum, Advance(operands->a, i, p), Advance(operands->b, column, p), MIN(BLOCK, operands->k - p));
    Write(job, &target, i, column, 1, sum);
  }
}
