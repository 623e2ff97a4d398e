// Computes the doubtful results of cov and corr again, each from its own rows alone, at any scale.
//
//   a:  x, or each pair's Summaries of consecutive pieces of the rows, along k      a2: the weights
//   b:  y                                                                           b2: the results so far
//   cd: the results, or with TO_SUMMARIES, a Summary of each pair for each member of the batch
//
// A pair is taken if its result so far is DOUBTFUL. alpha is ddof, or -1 for the correlation. beta is 1 for the pairwise
// rule. docs/arithmetic.md has the order of the operations. It treats x and y alike, so the results are symmetric.

#include "common/forms.cl"
#include "common/store.cl"
#include "routines/numbers.cl"

#define SEGMENT_ROWS 4096
#define GROUP 16  // Summaries that are joined into one
#define LEVELS 6  // of groups, for up to 2³⁰ rows or 2²⁰ Summaries

// A float64 with an exponent that cannot overflow or underflow. The fraction is 0, or its magnitude is in [1, 2).
typedef struct { double fraction; Index exponent; } Unbounded;

FUNCTION double TwoTo(Index exponent) { return DOUBLE_FROM_BITS((exponent + 1023) << 52); }
FUNCTION Index ExponentOf(double x) { return (BITS_OF_DOUBLE(x) >> 52 & 0x7ff) - 1023; }

// Returns x * 2^exponent, for an x that is not subnormal.
FUNCTION Unbounded Scaled(double x, Index exponent) {
  const Index own = x == 0 ? 0 : ExponentOf(x);
  const Unbounded result = {DOUBLE_FROM_BITS(BITS_OF_DOUBLE(x) - own * ((Index)1 << 52)), exponent + own};
  return result;
}

FUNCTION Unbounded FromDouble(double x, Index exponent) {
  const bool is_small = ABS(x) < 1;
  return Scaled(is_small ? MultiplyDoubles(x, 0x1p64) : x, exponent - 64 * is_small);
}

// Only the second multiplication can round.
FUNCTION double ToDouble(Unbounded x) {
  const Index exponent = MAX(-2000, MIN(2000, x.exponent));
  return MultiplyDoubles(MultiplyDoubles(x.fraction, TwoTo(exponent / 2)), TwoTo(exponent - exponent / 2));
}

FUNCTION Unbounded Times(Unbounded x, Unbounded y) { return Scaled(MultiplyDoubles(x.fraction, y.fraction), x.exponent + y.exponent); }
FUNCTION Unbounded Over(Unbounded x, Unbounded y) { return Scaled(x.fraction / y.fraction, x.exponent - y.exponent); }

FUNCTION Unbounded Plus(Unbounded x, Unbounded y) {
  const Index top = x.fraction == 0 ? y.exponent : y.fraction == 0 ? x.exponent : MAX(x.exponent, y.exponent);
  const double left = MultiplyDoubles(x.fraction, TwoTo(MAX(-100, MIN(0, x.exponent - top))));
  return Scaled(AddDoubles(left, MultiplyDoubles(y.fraction, TwoTo(MAX(-100, MIN(0, y.exponent - top))))), top);
}

FUNCTION Unbounded Minus(Unbounded x, Unbounded y) { return y.fraction = -y.fraction, Plus(x, y); }

// All that cov and corr need to know of some rows of a pair. It fits in an element of the type "exact".
// A mean is held as a value of the data and a shift from it, so that a large offset costs no digits.
typedef struct {
  double origin[2];      // of x and of y. The first is NaN if a row holds NaN or Inf.
  Unbounded shift[2];
  Unbounded squares[2];  // the weighted sums of squared deviations from the means
  Unbounded products;    // and of the deviations' products
  Unbounded weight, squared_weights, weight_pairs;  // Σ w, Σ w², and Σ wp wq over p < q
} Summary;

// With a weight of 0, it stands for no rows.
FUNCTION Summary OfRow(double x, double y, double w) {
  const Unbounded zero = {0, 0}, weight = FromDouble(w, 0);
  const Summary row = {{x, y}, {zero, zero}, {zero, zero}, zero, weight, Times(weight, weight), zero};
  return row;
}

FUNCTION bool IsSpoilt(const Summary* summary) { return summary->origin[0] != summary->origin[0]; }

// Adds the rows of `more` to `total`, by the update of Chan, Golub and LeVeque.
FUNCTION void Join(Summary* total, Summary more) {
  if (IsSpoilt(total) || more.weight.fraction == 0) return;
  if (IsSpoilt(&more) || total->weight.fraction == 0) {
    *total = more;
    return;
  }
  const bool swaps = Minus(total->weight, more.weight).fraction < 0;
  const Summary light = swaps ? *total : more;
  if (swaps) *total = more;  // The mean of the heavier side moves least.
  const Unbounded weight = Plus(total->weight, light.weight), share = Over(light.weight, weight);
  const Unbounded reduced = Times(total->weight, share);
  Unbounded gap[2];
  UNROLL for (int side = 0; side < 2; side++) {
    const Unbounded origins = Minus(FromDouble(light.origin[side], 0), FromDouble(total->origin[side], 0));
    gap[side] = Plus(origins, Minus(light.shift[side], total->shift[side]));
    total->shift[side] = Plus(total->shift[side], Times(gap[side], share));
    total->squares[side] = Plus(Plus(total->squares[side], light.squares[side]), Times(reduced, Times(gap[side], gap[side])));
  }
  total->products = Plus(Plus(total->products, light.products), Times(reduced, Times(gap[0], gap[1])));
  total->squared_weights = Plus(total->squared_weights, light.squared_weights);
  total->weight_pairs = Plus(Plus(total->weight_pairs, light.weight_pairs), Times(total->weight, light.weight));
  total->weight = weight;
}

typedef struct { GLOBAL const char *x, *y, *weights; } Pair;

// Runs a statement for each row from `first` to `end` that counts, with its values as x, y and w.
#define FOR_ROWS(...)                                                                           \
  for (Index p = first; p < end; p++) {                                                         \
    const double x = ReadNumber(pair.x + p * job->a.k, ELEMENT_OF(TYPE_A));                     \
    const double y = ReadNumber(pair.y + p * job->b.k, ELEMENT_OF(TYPE_B));                     \
    const double w = ReadNumber(pair.weights + p * job->a2.k, SECOND_OF(TYPE_A));               \
    if (w != 0 && (job->scalars.beta == 0 || (x == x && y == y))) { __VA_ARGS__; }              \
  }

FUNCTION double ReadNumber(GLOBAL const char* at, const int element) {
  return element == FLOAT64 ? *(GLOBAL const double*)at : element == FLOAT32 ? *(GLOBAL const float*)at : Read(at, element);
}

// The exponent by which numbers up to this magnitude are scaled down. Its power of two and the inverse are both normal.
FUNCTION Index ScaleOf(double largest) { return MAX(-1022, MIN(1022, ExponentOf(largest))); }

// Three passes find the scales, the means, and the sums about the means.
FUNCTION Summary OfSegment(const Job* job, Pair pair, Index first, Index end) {
  double most_x = 0, most_y = 0, most_w = 0, least_w = DOUBTFUL, x0 = 0, y0 = 0;
  FOR_ROWS(
    if (!(x - x == y - y && w > 0 && w < DOUBTFUL)) return OfRow(NOT_A_NUMBER, 0, 1);
    most_x = MAX(most_x, ABS(x)), most_y = MAX(most_y, ABS(y)), least_w = MIN(least_w, w);
    if (w > most_w) most_w = w, x0 = x, y0 = y)
  Summary summary = OfRow(x0, y0, 0);
  if (most_w == 0) return summary;
  if (ExponentOf(most_w) - ExponentOf(least_w) > 400) {  // No one scale suits these weights.
    NO_UNROLL FOR_ROWS(Join(&summary, OfRow(x, y, w)))
    return summary;
  }

  const Index ex = ScaleOf(most_x), ey = ScaleOf(most_y), ew = ScaleOf(most_w);
  const double to_x = TwoTo(-ex), to_y = TwoTo(-ey), to_w = TwoTo(-ew);
  x0 = MultiplyDoubles(x0, to_x), y0 = MultiplyDoubles(y0, to_y);
  double weight = 0, squared_weights = 0, weight_pairs = 0, shift_x = 0, shift_y = 0;
  FOR_ROWS(
    const double v = MultiplyDoubles(w, to_w);
    weight_pairs = AddDoubles(weight_pairs, MultiplyDoubles(v, weight));
    weight = AddDoubles(weight, v), squared_weights = AddDoubles(squared_weights, MultiplyDoubles(v, v));
    shift_x = AddDoubles(shift_x, MultiplyDoubles(v, AddDoubles(MultiplyDoubles(x, to_x), -x0)));
    shift_y = AddDoubles(shift_y, MultiplyDoubles(v, AddDoubles(MultiplyDoubles(y, to_y), -y0))))
  shift_x /= weight, shift_y /= weight;
  double xx = 0, yy = 0, xy = 0;
  FOR_ROWS(
    const double v = MultiplyDoubles(w, to_w);
    const double dx = AddDoubles(AddDoubles(MultiplyDoubles(x, to_x), -x0), -shift_x);
    const double dy = AddDoubles(AddDoubles(MultiplyDoubles(y, to_y), -y0), -shift_y);
    xx = AddDoubles(xx, MultiplyDoubles(v, MultiplyDoubles(dx, dx)));
    yy = AddDoubles(yy, MultiplyDoubles(v, MultiplyDoubles(dy, dy)));
    xy = AddDoubles(xy, MultiplyDoubles(v, MultiplyDoubles(dx, dy))))
  summary.shift[0] = FromDouble(shift_x, ex), summary.squares[0] = FromDouble(xx, ew + 2 * ex);
  summary.shift[1] = FromDouble(shift_y, ey), summary.squares[1] = FromDouble(yy, ew + 2 * ey);
  summary.products = FromDouble(xy, ew + ex + ey), summary.weight = FromDouble(weight, ew);
  summary.squared_weights = FromDouble(squared_weights, 2 * ew), summary.weight_pairs = FromDouble(weight_pairs, 2 * ew);
  return summary;
}

// Joins the pair's segments, or its Summaries, GROUP at a time and level by level.
FUNCTION Summary OfPair(const Job* job, Pair pair) {
  const bool has_rows = ELEMENT_OF(TYPE_A) != EXACT;
  const int count = has_rows ? CEIL_DIV(job->k, SEGMENT_ROWS) : job->k;
  Summary totals[LEVELS], next;
  NO_UNROLL for (int part = 0; part < count; part++) {
    const Index first = (Index)part * SEGMENT_ROWS;
    if (has_rows) next = OfSegment(job, pair, first, MIN(first + SEGMENT_ROWS, job->k));
    else next = *(GLOBAL const Summary*)(pair.x + part * job->a.k);
    // A group that is full, or that the last part ends, goes on to the next level.
    NO_UNROLL for (int level = 0, place = part;; level++, place /= GROUP) {
      if (place % GROUP) Join(&totals[level], next);
      else totals[level] = next;
      next = totals[level];
      if (part + 1 < count ? place % GROUP != GROUP - 1 : place < GROUP) break;
    }
  }
  return next;
}

// The divisor W - ddof Σ w² / W is taken from W² = Σ w² + 2 Σ wp wq, so that one dominant weight cancels nothing.
FUNCTION double Covariance(const Summary* all, double ddof) {
  const Unbounded pairs = Plus(all->weight_pairs, all->weight_pairs);
  const Unbounded divisor = Minus(pairs, Times(Scaled(ddof - 1, 0), all->squared_weights));
  if (!(Minus(divisor, Times(Scaled(1, -50), pairs)).fraction > 0)) return NOT_A_NUMBER;
  return AddDoubles(ToDouble(Over(Times(all->products, all->weight), divisor)), 0.0);
}

FUNCTION double Correlation(const Summary* all) {
  const Unbounded both = Times(all->squares[0], all->squares[1]);
  if (both.fraction == 0) return NOT_A_NUMBER;
  const Index odd = both.exponent & 1;
  const Unbounded root = Scaled(SQUARE_ROOT(MultiplyDoubles(both.fraction, TwoTo(odd))), (both.exponent - odd) / 2);
  const double r = AddDoubles(ToDouble(Over(all->products, root)), 0.0);
  return r > 1 ? 1.0 : r < -1 ? -1.0 : r;
}

KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &told;
  const unsigned pairs = job->m * job->n;
  FOR_MY_SHARE(index, (Index)job->tasks * pairs) {
    const unsigned task = (unsigned)index / pairs, i = (unsigned)index % pairs / job->n, j = (unsigned)index % job->n;
    const double so_far = ReadDouble(AT(b2 + job->offset.b2, job->b2, (Index)i, (Index)j));
    GLOBAL char* to = AT(cd + job->offset.cd + task * job->cd.inner, job->cd, (Index)i, (Index)j);
    if (!IsWanted(job, i, j, 1, 1)) continue;
    if (so_far != DOUBTFUL) {
      if (!TO_SUMMARIES) *(GLOBAL double*)to = so_far;
      continue;
    }
    const Pair pair = {AT(a + job->offset.a + task * job->a.inner, job->a, (Index)i, (Index)j),
                       AT(b + job->offset.b + task * job->b.inner, job->b, (Index)i, (Index)j),
                       a2 + job->offset.a2 + task * job->a2.inner};
    const Summary all = OfPair(job, pair);
    if (TO_SUMMARIES) *(GLOBAL Summary*)to = all;
    else if (IsSpoilt(&all)) *(GLOBAL double*)to = NOT_A_NUMBER;
    else *(GLOBAL double*)to = job->scalars.alpha < 0 ? Correlation(&all) : Covariance(&all, job->scalars.alpha);
  }
}
