// Turns -2 x·y, in CD, into squared distances. The operands' second arrays hold the rows' squared norms.
//
// The expansion |x|² + |y|² - 2 x·y is kept where it exceeds job->threshold * (|x|² + |y|²), and so has enough right
// digits. Other pairs, those with Inf or NaN among them, are summed directly.

#include "common/each_result.cl"

#define WAYS 4  // sums that hide each other's latency

FUNCTION double SquaredDifference(const Job* job, Source x, Source y, int p) {
  const double difference = ReadFactor(Advance(x, 0, p), TYPE_A) - ReadFactor(Advance(y, 0, p), TYPE_B);
  return MultiplyDoubles(difference, difference);
}

#if NATIVE
#define RUN_LENGTH WAYS
#include "cpu/runs.cl"

FUNCTION void ReadWays(factor_run* to, Source from, int p, const int element) {
  const char* places[WAYS];
  FOR_RUN(way) places[way] = from.at + (p + way) * from.k;
  if (from.k == SIZE_OF(element)) ReadRun(to, places[0], element);
  else GatherRun(to, places, 0, element);
}

// The ways as a vector's lanes, for rows of one type, which is otherwise looked up for each term. It returns its end.
FUNCTION int AddWays(double* sums, Source x, Source y, int k, const int element) {
  factor_run lanes = 0, u, v;
  for (int p = 0; p + WAYS <= k; p += WAYS) {
    ReadWays(&u, x, p, element), ReadWays(&v, y, p, element);
    lanes += (u - v) * (u - v);
  }
  *(factor_run*)sums = lanes;
  return k / WAYS * WAYS;
}
#endif

FUNCTION void Visit(const Job* job, const Operands* operands, Target target, int i, int j) {
  const Source x = Advance(operands->a, i, 0), y = Advance(operands->b, j, 0);
  const double norms = AddDoubles(ReadSecond(x, TYPE_A), ReadSecond(y, TYPE_B));
  double distance = AddDoubles(norms, ReadDouble(AT(target.cd_in, job->cd_in, i, j)));
  if (!(distance > MultiplyDoubles(job->threshold, norms))) {
    double sums[WAYS] = {0};
    int p = 0;
#if NATIVE
    if (norms != norms) sums[0] = norms, p = operands->k;  // A row holds NaN.
    else if (ELEMENT_OF(TYPE_A) == ELEMENT_OF(TYPE_B)) WITH_ELEMENT(ELEMENT_OF(TYPE_A), p = AddWays(sums, x, y, operands->k, element))
#endif
    for (; p + WAYS <= operands->k; p += WAYS)
      UNROLL for (int way = 0; way < WAYS; way++) sums[way] += SquaredDifference(job, x, y, p + way);
    for (distance = 0; p < operands->k; p++) distance += SquaredDifference(job, x, y, p);
    UNROLL for (int way = 0; way < WAYS; way++) distance += sums[way];
  }
  Write(job, &target, i, j, 1, distance);
}
