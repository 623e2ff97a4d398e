// Computes the key (rows.cl) of one pair of rows from correctly rounded sums. A team of `team` neighbouring work-items,
// a power of two, shares the pair, and only its first member gets the key. All teams of a work-group must call together,
// so one that has no pair passes a length of 0.

#include "common/superaccumulator.cl"
#include "neighbours/rows.cl"

#define AHEAD (THREADS > 1 ? 4 : 1)  // how many elements of each row a work-item loads before it uses any

// Adds u * v, or (u - v)², to a sum.
FUNCTION void AddTerm(Estimate* sum, doubleM u, doubleM v, const bool of_differences) {
  if (!of_differences) {
    AddToEstimate(sum, MultiplyDoubles(u, v));
    return;
  }
  // The difference is u + rest, where `rest` is nearly always 0, and at most 2^-53 of u.
  const doubleM rest = TwoSum(&u, -v), square = MultiplyDoubles(u, u), cross = MultiplyDoubles(2 * u, rest);
  AddToEstimate(sum, square);
  AddToLow(sum, AddProduct(-square, u, u));
  AddToLow(sum, cross);
  sum->lost += 0x1p-51 * MAGNITUDE(cross);
}

FUNCTION void AddEstimates(Estimate* sum, Estimate other) {
  AddToEstimate(sum, other.high), AddToLow(sum, other.low);
  sum->lost += other.lost;
}

// Adds up a team's Estimates of k terms in pairs, into the first lane of its first member. `shared` has three doubles for each
// work-item.
FUNCTION void AddUpTeam(Estimate* sum, LOCAL double* shared, int team, int k) {
  FOR_UNROLLED(int apart = M / 2; apart; apart /= 2) {
    if (apart >= k) continue;  // Those lanes have no terms.
    Estimate other;
    FOR_LANES {
      LANE_OF(other.high, lane) = LANE_OF(sum->high, lane ^ apart);
      LANE_OF(other.low, lane) = LANE_OF(sum->low, lane ^ apart);
      LANE_OF(other.lost, lane) = LANE_OF(sum->lost, lane ^ apart);
    }
    AddEstimates(sum, other);
  }
#if THREADS > 1
  FOR_ROLLED(int apart = team / 2; apart; apart /= 2) {
    const double parts[3] = {sum->high, sum->low, sum->lost};
    Publish(shared, parts, 3);
    const int partner = LOCAL_ID ^ apart;
    const Estimate other = {shared[partner], shared[LANES + partner], shared[2 * LANES + partner]};
    AddEstimates(sum, other);
  }
#endif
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
FULL_WIDTH FUNCTION double RoundedSum(LOCAL double* shared, int team, Row x, Row y, int k, const bool of_differences) {
  const int member = LOCAL_ID & (team - 1);
  Estimate lanes = {0, 0, 0};
  FOR_ROLLED(Index first = member * M; first < k; first += AHEAD * team * M) {
    doubleM u[AHEAD], v[AHEAD];
    FOR_UNROLLED(int e = 0; e < AHEAD; e++) {
      const int p = (int)MIN(first + e * team, k - 1);
      u[e] = ReadFeatures(x, p, k), v[e] = ReadFeatures(y, p, k);
    }
    FOR_UNROLLED(int e = 0; e < AHEAD; e++)
      if (first + e * team < k) AddTerm(&lanes, u[e], v[e], of_differences);
  }
  AddUpTeam(&lanes, shared, team, k);
  // Finite floats cannot overflow a double, so an Inf or a NaN is the same in any order.
  const double high = LANE_OF(lanes.high, 0);
  if (member || high - high != 0) return high;
  doubleM least, most;
  RoundBothEnds(&lanes, &least, &most);
  return LANE_OF(least, 0) == LANE_OF(most, 0) ? LANE_OF(least, 0) + 0.0 : SlowSum(x, y, k, of_differences);
}

FUNCTION double ExactKey(LOCAL double* shared, int team, Row x, Row y, int k) {
  if (METRIC == SQEUCLIDEAN) return RoundedSum(shared, team, x, y, k, true);
  if (METRIC == INNER_PRODUCT) return -RoundedSum(shared, team, x, y, k, false);
  double dots[3];  // x·x, x·y and y·y
  FOR_ROLLED(int d = 0; d < 3; d++) dots[d] = RoundedSum(shared, team, d < 2 ? x : y, d ? y : x, k, false);
  if (dots[0] != dots[0] || dots[2] != dots[2]) return dots[0] + dots[2];
  const double distance = dots[0] == 0 || dots[2] == 0 ? 1 : 1 - dots[1] / sqrt(dots[0] * dots[2]);
  return distance < 0 ? 0 : distance > 2 ? 2 : distance;  // Rounding can leave it just outside its range.
}
