// Computes the key (rows.cl) of one pair of rows from correctly rounded sums. A whole work-group must compute it
// together, and every work-item gets it.

#include "common/superaccumulator.cl"
#include "neighbours/rows.cl"

// Adds the Estimate that a lane has published to `sum`, which is an array of three: high, low and lost.
FUNCTION void AddLane(double* sum, LOCAL const double* shared, int lane) {
  FOR_UNROLLED(int part = 0; part < 2; part++) {
    double carried = shared[part * LANES + lane];
    FOR_UNROLLED(int level = part; level < 2; level++) {
      const double before = sum[level], after = before + carried, taken = after - before;
      sum[level] = after, carried = (before - (after - taken)) + (carried - taken);
    }
    sum[2] += ABS(carried);
  }
  sum[2] += shared[2 * LANES + lane];
}

// Returns what RoundedSum does, by way of a Superaccumulator. It is for the few sums that an Estimate leaves in doubt.
FUNCTION double SlowSum(Row x, Row y, int k, const bool of_differences) {
  Superaccumulator sum;
  ClearSuperaccumulator(&sum);
  FOR_ROLLED(int p = 0; p < k; p++) {
    const double u = ElementOf(x, p), v = ElementOf(y, p);
    if (!of_differences) AddExactly(&sum, u * v);
    else AddExactly(&sum, u * u), AddExactly(&sum, v * v), AddExactly(&sum, -2 * u * v);
    if (p % (1 << 28) == (1 << 28) - 1) Carry(&sum);
  }
  return Nearest(&sum);
}

// Returns the true sum of two rows' products, or of their squared differences, rounded once.
FULL_WIDTH FUNCTION double RoundedSum(LOCAL double* shared, Row x, Row y, int k, const bool of_differences) {
  Estimate lanes = {0, 0, 0};
  _Pragma("unroll (THREADS > 1 ? 4 : 1)") for (int p = LOCAL_ID * M; p < k; p += LANES) {
    doubleM u = ReadFeatures(x, p, k);
    const doubleM v = ReadFeatures(y, p, k);
    if (!of_differences) {
      AddToEstimate(&lanes, MultiplyDoubles(u, v));
      continue;
    }
    // The difference is u + rest, where `rest` is nearly always 0, and at most 2^-53 of u.
    const doubleM rest = TwoSum(&u, -v), square = MultiplyDoubles(u, u), cross = MultiplyDoubles(2 * u, rest);
    AddToEstimate(&lanes, square);
    AddToLow(&lanes, AddProduct(-square, u, u));
    AddToLow(&lanes, cross);
    lanes.lost += 0x1p-51 * MAGNITUDE(cross);
  }
  const doubleM parts[3] = {lanes.high, lanes.low, lanes.lost};
  Publish(shared, parts, 3);
  int used = MIN(LANES, k);
  // A warp adds up its lanes in pairs, until four are left.
  FOR_UNROLLED(int kept = THREADS / 2; kept >= 4; kept /= 2)
    if (used > kept) {
      if (LOCAL_ID < kept) {
        double mine[3] = {shared[LOCAL_ID], shared[LANES + LOCAL_ID], shared[2 * LANES + LOCAL_ID]};
        AddLane(mine, shared, LOCAL_ID + kept);
        FOR_UNROLLED(int part = 0; part < 3; part++) shared[part * LANES + LOCAL_ID] = mine[part];
      }
      MEET();
      used = kept;
    }
  double sum[3] = {shared[0], shared[LANES], shared[2 * LANES]};
  FOR_ROLLED(int lane = 1; lane < used; lane++) AddLane(sum, shared, lane);
  // Finite floats cannot overflow a double, so an Inf or a NaN is the same in any order.
  if (sum[0] - sum[0] != 0) return sum[0];
  const Estimate whole = {(doubleM)sum[0], (doubleM)sum[1], (doubleM)sum[2]};
  doubleM least, most;
  RoundBothEnds(&whole, &least, &most);
  return LANE_OF(least, 0) == LANE_OF(most, 0) ? LANE_OF(least, 0) + 0.0 : SlowSum(x, y, k, of_differences);
}

FUNCTION double ExactKey(LOCAL double* shared, Row x, Row y, int k) {
  if (METRIC == SQEUCLIDEAN) return RoundedSum(shared, x, y, k, true);
  if (METRIC == INNER_PRODUCT) return -RoundedSum(shared, x, y, k, false);
  double dots[3];  // x·x, x·y and y·y
  FOR_ROLLED(int d = 0; d < 3; d++) dots[d] = RoundedSum(shared, d < 2 ? x : y, d ? y : x, k, false);
  if (dots[0] != dots[0] || dots[2] != dots[2]) return dots[0] + dots[2];
  const double distance = dots[0] == 0 || dots[2] == 0 ? 1 : 1 - dots[1] / sqrt(dots[0] * dots[2]);
  return distance < 0 ? 0 : distance > 2 ? 2 : distance;  // Rounding can leave it just outside its range.
}
