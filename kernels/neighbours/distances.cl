// Turns -2 x·y, which `distances` holds at first, into squared distances, given the rows' squared norms.
//
// The expansion |x|² + |y|² - 2 x·y is kept where it exceeds args->threshold * (|x|² + |y|²), and so has enough right
// digits. Other pairs are summed directly.

#define TAKES_RUNS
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

FUNCTION double DirectSum(Row x, Row y, int k) {
  double sums[WAYS] = {0}, distance = 0;
  int p = 0;
#if NATIVE
  if (x.type == y.type) WITH_ELEMENT(x.type, p = AddWays(sums, x, y, k, element))
#endif
  for (; p + WAYS <= k; p += WAYS)
    FOR_UNROLLED(int way = 0; way < WAYS; way++) sums[way] += SquaredDifference(x, y, p + way);
  for (; p < k; p++) distance += SquaredDifference(x, y, p);
  FOR_UNROLLED(int way = 0; way < WAYS; way++) distance += sums[way];
  return distance;
}

// Returns whether the distance is the norms' sum: if both rows are the centre, either holds NaN, or just one holds Inf.
FUNCTION bool NormsTell(double x_norm, double y_norm) {
  return !(AddDoubles(x_norm, y_norm) > 0) | ((x_norm == INFINITE) != (y_norm == INFINITE));
}

FUNCTION void Visit(const Arguments* args, int i, int j) {
  const Row x = MakeRow(AT(args->x, i, j), args->x.feature, args->x.type);
  const Row y = MakeRow(AT(args->y, i, j), args->y.feature, args->y.type);
  GLOBAL double* result = (GLOBAL double*)AT(args->distances, i, j);
  const double x_norm = *(GLOBAL double*)AT(args->x_norms, i, j), y_norm = *(GLOBAL double*)AT(args->y_norms, i, j);
  const double norms = AddDoubles(x_norm, y_norm);
  double distance = AddDoubles(norms, *result);
  if (NormsTell(x_norm, y_norm)) distance = norms;
  else if (!(distance > MultiplyDoubles(args->threshold, norms))) distance = DirectSum(x, y, args->features);
  *result = distance;
}

#if NATIVE
#define MOST_INFINITIES 16  // the length of a list of the places where a row holds Inf

// Lists the places of a row's infinite elements. Returns their number, or 0 if there are too many.
FUNCTION int ListInfinities(int* places, Row x, int k) {
  int count = 0;
  for (int p = 0; p < k; p++) {
    const double element = ElementOf(x, p);
    if (element - element == 0) continue;
    if (count == MOST_INFINITIES) return 0;
    places[count++] = p;
  }
  return count;
}

FUNCTION bool VisitRun(const Arguments* args, int i, int j, int count) {
  if (args->distances.column != sizeof(double) || args->y_norms.column != sizeof(double)) return false;
  double* restrict results = (double*)AT(args->distances, i, j);
  const double* restrict y_norms = (const double*)AT(args->y_norms, i, j);
  const double x_norm = *(const double*)AT(args->x_norms, i, j);
  Index is_left[RUN], any = 0;  // whether a pair needs more than its norms and its product
  for (int e = 0; e < count; e++) {
    const double norms = x_norm + y_norms[e], distance = norms + results[e];
    const bool is_plain = NormsTell(x_norm, y_norms[e]);
    any |= is_left[e] = !is_plain & !(distance > args->threshold * norms);
    results[e] = is_plain ? norms : distance;
  }
  if (!any) return true;

  // If both rows hold Inf, the terms at x's infinite places decide whether their distance is Inf or NaN.
  const Row x = MakeRow(AT(args->x, i, j), args->x.feature, args->x.type);
  int places[MOST_INFINITIES];
  const int infinities = x_norm == INFINITE ? ListInfinities(places, x, args->features) : 0;
  for (int e = 0; e < count; e++) {
    if (!is_left[e]) continue;
    const Row y = MakeRow(AT(args->y, i, j + e), args->y.feature, args->y.type);
    results[e] = infinities ? 0 : DirectSum(x, y, args->features);
    for (int place = 0; place < infinities; place++) results[e] += SquaredDifference(x, y, places[place]);
  }
  return true;
}
#endif
