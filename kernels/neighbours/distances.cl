// Turns -2 x·y, which `distances` holds at first, into squared distances, given the rows' squared norms.
//
// The expansion |x|² + |y|² - 2 x·y is kept where it exceeds args->threshold * (|x|² + |y|²), and so has enough right
// digits. Other pairs are summed directly.

#include "common/elementwise.cl"

#define WAYS 4  // the number of partial sums in a direct sum, which hide each other's latency

FUNCTION double SquaredDifference(Row x, Row y, int p) {
  const double difference = ElementOf(x, p) - ElementOf(y, p);
  return MultiplyDoubles(difference, difference);
}

#if NATIVE
#define RUN_LENGTH WAYS
typedef double factor;
#include "common/runs.cl"

FUNCTION void ReadWays(factor_run* to, Row from, int p, const int element) {
  const char* places[WAYS];
  FOR_RUN(way) places[way] = from.at + (p + way) * from.stride;
  if (from.stride == SIZE_OF(element)) ReadRun(to, places[0], element);
  else GatherRun(to, places, 0, element);
}

// Computes the WAYS sums as the lanes of a vector, for two rows of one type. Returns the index at which it stopped.
FUNCTION int AddWays(double* sums, Row x, Row y, int k, const int element) {
  factor_run lanes = 0, u, v;
  for (int p = 0; p + WAYS <= k; p += WAYS) {
    ReadWays(&u, x, p, element), ReadWays(&v, y, p, element);
    lanes += (u - v) * (u - v);
  }
  *(factor_run*)sums = lanes;
  return k / WAYS * WAYS;
}
#endif

FUNCTION void Visit(const Arguments* args, int i, int j) {
  const Row x = MakeRow(AT(args->x, i, j), args->x.feature, args->x.type);
  const Row y = MakeRow(AT(args->y, i, j), args->y.feature, args->y.type);
  GLOBAL double* result = (GLOBAL double*)AT(args->distances, i, j);
  const double x_norm = *(GLOBAL double*)AT(args->x_norms, i, j), y_norm = *(GLOBAL double*)AT(args->y_norms, i, j);
  const double norms = AddDoubles(x_norm, y_norm);
  double distance = AddDoubles(norms, *result);
  // The norms alone tell the distance if both rows are the centre, if either holds NaN, or if just one holds Inf.
  if (!(norms > 0) || (x_norm == INFINITE) != (y_norm == INFINITE)) {
    distance = norms;
  } else if (!(distance > MultiplyDoubles(args->threshold, norms))) {
    double sums[WAYS] = {0};
    int p = 0;
#if NATIVE
    if (x.type == y.type) WITH_ELEMENT(x.type, p = AddWays(sums, x, y, args->features, element))
#endif
    for (; p + WAYS <= args->features; p += WAYS)
      FOR_UNROLLED(int way = 0; way < WAYS; way++) sums[way] += SquaredDifference(x, y, p + way);
    for (distance = 0; p < args->features; p++) distance += SquaredDifference(x, y, p);
    FOR_UNROLLED(int way = 0; way < WAYS; way++) distance += sums[way];
  }
  *result = distance;
}
