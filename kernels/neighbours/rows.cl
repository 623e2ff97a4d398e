// Defines what the kernels of a nearest-neighbour search share. A fast, inexact product, the filter, rules out most
// pairs of rows, and only the others get an exact key. docs/internals/search.md has the method and its bounds.
//
// A search looks for the least keys. A key is the metric's value, or for the inner product its negative. describe.cl
// finds these facts about each row:
//
//   LOW, HIGH   the row's own term of a key, with the rounding error of that term subtracted or added
//   RADIUS      its distance from the centre; it is not found for SQEUCLIDEAN, whose LOW and HIGH cover the error
//   WEIGHT      for the cosine, 1 over its norm; other metrics take it as 1
//   KIND        ORDINARY, ALL_ZERO, HOLDS_INF or HOLDS_NAN
//   ORIGINAL    the number, within its block, of a row with the same elements, which may be its own
//   SEEN        for a query, how many rows of the base it has been compared with
//
// Let s be the filter's product of two rows x and y, after the centre is subtracted from both. Their key is at least
//
//   c + (FACTOR * s + x.LOW + y.LOW - filter_error * x.RADIUS * y.RADIUS) * x.WEIGHT * y.WEIGHT
//
// where c is 1 for the cosine and otherwise 0. It is at most the same with HIGH, and with the error added.
//
// The host defines METRIC. On a CPU a work-group is one work-item of M lanes. On a GPU M is 1, and neighbouring
// work-items form teams, each of which reads one row. The native engine is given rows of float32 with no gaps.

#include "common/arrays.cl"
#include "common/estimate.cl"

#define LANES (THREADS * M)

enum { ORDINARY, ALL_ZERO, HOLDS_INF, HOLDS_NAN };

// The values of one fact, for each row of a block in turn.
#define FACT(facts, which) ((GLOBAL double*)((facts).at + (which) * (facts).fact_name))

// Row i of an array whose rows lie along that axis.
#define ROW_OF(array, axis, i) MakeRow((array).at + (i) * (array).axis, (array).feature, (array).type)

// ReadFeatures returns M elements of a row from number p on, with zeros for those from number k on.
#if M == 1
FUNCTION double ReadFeatures(Row row, int p, int k) { return p < k ? ElementOf(row, p) : 0; }
#else
FUNCTION doubleM ReadFeatures(Row row, int p, int k) {
  if (p + M <= k) return WIDEN(*(const unaligned_float*)(row.at + 4 * (Index)p));
  floatM x = 0;  // With constant lanes, it is built in a register.
  FOR_LANES
    if (p + lane < k) x[lane] = ((const float*)row.at)[p + lane];
  return WIDEN(x);
}
#endif

// Shares `count` values of every lane with the whole work-group, as shared[value * LANES + lane].
FUNCTION void Publish(LOCAL double* shared, const doubleM* values, const int count) {
  MEET();
  FOR_UNROLLED(int v = 0; v < count; v++)
    FOR_LANES
      shared[v * LANES + LOCAL_ID * M + lane] = LANE_OF(values[v], lane);
  MEET();
}
