// Rounds each Superaccumulator of `sums` to the nearest float64. An estimate settles nearly all of them.

#define TAKES_RUNS
#include "common/elementwise.cl"
#include "common/estimate_sums.cl"

// Returns the rounded sum, or NaN if its estimate does not settle it.
FUNCTION double Estimated(Estimate sum) {
  double least, most;
  RoundBothEnds(&sum, &least, &most);
  return least == most ? most : FLOAT_FROM_BITS(0x7fc00000u);
}

FUNCTION void Finish(const Arguments* args, int i, int j, double result) {
  if (result != result) {
    Superaccumulator sum = *(GLOBAL const Superaccumulator*)AT(args->sums, i, j);
    result = Nearest(&sum);
  }
  *(GLOBAL double*)AT(args->result, i, j) = result;
}

#if NATIVE
FUNCTION bool VisitRun(const Arguments* args, int i, int j, int count) {
  if (args->sums.column != sizeof(Superaccumulator)) return false;
  Index words[SUM_WORDS * RUN];
  TransposeRecords(words, AT(args->sums, i, j), SUM_WORDS, count);
  double results[RUN];
  FOR_VECTORISED(int e = 0; e < count; e++) results[e] = Estimated(EstimateOfWords(words + e, RUN));
  FOR_ROLLED(int e = 0; e < count; e++) Finish(args, i, j + e, results[e]);
  return true;
}
#endif

FUNCTION void Visit(const Arguments* args, int i, int j) {
  Finish(args, i, j, Estimated(EstimateOf((GLOBAL const Superaccumulator*)AT(args->sums, i, j))));
}
