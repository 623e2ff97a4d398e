// Solves the secular equations of one level: f(x) = 1 + sum of weight / (pole - x) = 0 has a root above each pole.
//
// A root is kept as an offset from the nearer of the two poles around it, so that its distance from every pole is known
// to a small relative error. Each step fits one pole to the terms on either side of the root, matching their value and
// slope, and solves that model (Li's "middle way"). A step that leaves the bracket gives way to bisection.

#include "linalg/eigh/workspace.cl"

#define MOST_STEPS 400  // About four are usual, and bisection alone would need fewer than this.

typedef struct {
  double value, slope;
} Terms;

// Returns the sum of `count` terms of f at origin + offset, and its derivative.
FUNCTION Terms SumTerms(GLOBAL const double* poles, GLOBAL const double* weights, int count, double origin,
                        double offset) {
  Lanes values, slopes;
  SetLanes(&values, 0), SetLanes(&slopes, 0);
  int i = 0;
  for (; i + LANES <= count; i += LANES) {
    FOR_EACH_VECTOR(v) {
      const doubleM inverse = 1.0 / (VECTOR_AT(poles + i + v * M) - origin - offset);
      const doubleM term = VECTOR_AT(weights + i + v * M) * inverse;
      values.vector[v] += term, slopes.vector[v] += term * inverse;
    }
  }
  Lanes all_values = values, all_slopes = slopes;
  for (int lane = 0; i < count; i++, lane++) {
    const double inverse = 1.0 / (poles[i] - origin - offset), term = weights[i] * inverse;
    all_values.lane[lane] += term, all_slopes.lane[lane] += term * inverse;
  }
  const Terms sums = {JOINED(all_values, +), JOINED(all_slopes, +)};
  return sums;
}

// Returns the x between 0 and `other` at which base - near / x + far / (other - x) is zero.
FUNCTION double RootOfModel(double base, double near, double far, double other) {
  const double rest = base * other + far, sum = rest + near;
  const double root = sqrt((rest - near) * (rest - near) + 4 * near * far);
  return sum > 0 ? 2 * near * other / (sum + root) : (sum - root) / (2 * base);
}

KERNEL FULL_WIDTH void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  GLOBAL const double *poles = DOUBLES(POLES), *weights = DOUBLES(WEIGHTS);
  FOR_MY_SHARE(place, args->order) {
    const int block = BLOCK_OF(place, args->level), start = BLOCK_START(block, args->level);
    const int end = INTEGERS(POLES_END)[block], next = (int)place + 1;
    if (place >= end) continue;

    // The weights add up to at most 2 rho, which bounds the last root. A pole of no weight is placed beyond that.
    const double rho = MAGNITUDE(DOUBLES(COUPLINGS)[BLOCK_START(2 * block + 1, args->level + 1)]);
    const double gap = next < end ? poles[next] - poles[place] : 4 * rho;
    double origin = poles[place], other = gap, offset = gap / 2, low = 0, high = gap;
    for (int step = 0;; step++) {
      const Terms below = SumTerms(poles + start, weights + start, next - start, origin, offset);
      const Terms above = SumTerms(poles + next, weights + next, end - next, origin, offset);
      const double f = 1 + below.value + above.value;
      if (MAGNITUDE(f) <= 0x1p-51 * (1 - below.value + above.value)) break;
      if (step == 0 && f < 0 && next < end) origin = poles[next], other = -gap, offset = -offset, high = 0;
      if (f < 0) low = offset;
      else high = offset;

      const double near_slope = other > 0 ? below.slope : above.slope;
      const double far_slope = other > 0 ? above.slope : below.slope, to_other = other - offset;
      const double base = f + offset * near_slope - to_other * far_slope;
      double better = RootOfModel(base, offset * offset * near_slope, to_other * to_other * far_slope, other);
      if (MAGNITUDE(better - offset) <= 0x1p-51 * MAGNITUDE(offset)) break;
      if (!(low < better && better < high)) better = (low + high) / 2;
      if (!(low < better && better < high)) break;
      offset = better;
      if (step == MOST_STEPS) {
        *DOUBLES(SCALE) = NOT_A_NUMBER;
        break;
      }
    }
    DOUBLES(ORIGINS)[place] = origin, DOUBLES(OFFSETS)[place] = offset;
    DOUBLES(VALUES)[INTEGERS(POLE_INDICES)[place]] = origin + offset;
  }
}
