// Computes the doubtful results of cov and corr again, each from its own rows alone, at any scale.
//
// A pair of columns is taken if its element of `marked` is DOUBTFUL. With FROM_ROWS, the kernel reads the pair's rows
// from `x`, `y` and `weights`. Otherwise it reads the `summaries` of consecutive parts of those rows. With
// TO_SUMMARIES, `target` gets a Summary of each pair for each piece of the rows, and otherwise it gets the results.
// If the launch has the number `doubts` and that is 0, no pair is marked, and the kernel does nothing.
//
// docs/reference/arithmetic.md has the order of the operations. It treats x and y alike, so the results are symmetric.

#include "statistics/numbers.cl"

#define LEVELS 6  // the levels of groups in OfPair, enough for 2³⁰ rows or 2²⁰ Summaries

// A float64 with an exponent that cannot overflow or underflow. The fraction is 0, or its magnitude is in [1, 2).
typedef struct {
  double fraction;
  Index exponent;
} Unbounded;

FUNCTION double TwoTo(Index exponent) { return DOUBLE_FROM_BITS((exponent + 1023) << 52); }
FUNCTION Index ExponentOf(double x) { return (BITS_OF_DOUBLE(x) >> 52 & 0x7ff) - 1023; }

// Returns x * 2^exponent, for an x that is not subnormal.
FUNCTION Unbounded Scaled(double x, Index exponent) {
  const Index own = x == 0 ? 0 : ExponentOf(x);
  const Unbounded result = {DOUBLE_FROM_BITS(BITS_OF_DOUBLE(x) - own * ((Index)1 << 52)), exponent + own};
  return result;
}

// Returns x * 2^exponent, for any finite x.
FUNCTION Unbounded FromDouble(double x, Index exponent) {
  const bool is_small = ABS(x) < 1;
  return Scaled(is_small ? MultiplyDoubles(x, 0x1p64) : x, exponent - 64 * is_small);
}

// Returns the nearest double. Of the two multiplications, only the second can round.
FUNCTION double ToDouble(Unbounded x) {
  const Index exponent = MAX(-2000, MIN(2000, x.exponent));
  return MultiplyDoubles(MultiplyDoubles(x.fraction, TwoTo(exponent / 2)), TwoTo(exponent - exponent / 2));
}

FUNCTION Unbounded Times(Unbounded x, Unbounded y) {
  return Scaled(MultiplyDoubles(x.fraction, y.fraction), x.exponent + y.exponent);
}
FUNCTION Unbounded Over(Unbounded x, Unbounded y) { return Scaled(x.fraction / y.fraction, x.exponent - y.exponent); }

FUNCTION Unbounded Plus(Unbounded x, Unbounded y) {
  const Index top = x.fraction == 0 ? y.exponent : y.fraction == 0 ? x.exponent : MAX(x.exponent, y.exponent);
  const double left = MultiplyDoubles(x.fraction, TwoTo(MAX(-100, MIN(0, x.exponent - top))));
  return Scaled(AddDoubles(left, MultiplyDoubles(y.fraction, TwoTo(MAX(-100, MIN(0, y.exponent - top))))), top);
}

FUNCTION Unbounded Minus(Unbounded x, Unbounded y) { return y.fraction = -y.fraction, Plus(x, y); }

// All that cov and corr need to know of some rows of a pair. sdgemm/statistics/kernels.py repeats its size.
// A mean is held as a value of the data and a shift from it, so that a large offset costs no digits.
typedef struct {
  double origin[2];  // a value of x and one of y. The first is NaN if a row holds NaN or Inf.
  Unbounded shift[2];
  Unbounded squares[2];                             // the weighted sums of squared deviations from the means
  Unbounded products;                               // the weighted sum of the deviations' products
  Unbounded weight, squared_weights, weight_pairs;  // Σ w, Σ w², and Σ wp wq over p < q
} Summary;

// Returns the Summary of one row. With a weight of 0, it stands for no rows.
FUNCTION Summary OfRow(double x, double y, double w) {
  const Unbounded zero = {0, 0}, weight = FromDouble(w, 0);
  const Summary row = {{x, y}, {zero, zero}, {zero, zero}, zero, weight, Times(weight, weight), zero};
  return row;
}

// Returns whether any of a Summary's rows holds NaN or Inf.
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
  FOR_UNROLLED(int side = 0; side < 2; side++) {
    const Unbounded origins = Minus(FromDouble(light.origin[side], 0), FromDouble(total->origin[side], 0));
    gap[side] = Plus(origins, Minus(light.shift[side], total->shift[side]));
    total->shift[side] = Plus(total->shift[side], Times(gap[side], share));
    total->squares[side] =
        Plus(Plus(total->squares[side], light.squares[side]), Times(reduced, Times(gap[side], gap[side])));
  }
  total->products = Plus(Plus(total->products, light.products), Times(reduced, Times(gap[0], gap[1])));
  total->squared_weights = Plus(total->squared_weights, light.squared_weights);
  total->weight_pairs = Plus(Plus(total->weight_pairs, light.weight_pairs), Times(total->weight, light.weight));
  total->weight = weight;
}

#if FROM_ROWS

typedef struct {
  Row x, y, weights;
} Pair;

#define COLUMN_OF(array) MakeRow(AT(array, i, j) + piece * (array).piece, (array).observation, (array).type)

// Runs a statement for each row from `first` to `end` that counts, with its values as x, y and w.
#define FOR_ROWS(...)                                                                \
  for (Index p = first; p < end; p++) {                                              \
    const double x = ElementOf(pair.x, p), y = ElementOf(pair.y, p);                 \
    const double w = pair.weights.type == ABSENT ? 1.0 : ElementOf(pair.weights, p); \
    if (w != 0 && (!args->skips_nan || (x == x && y == y))) {                        \
      __VA_ARGS__;                                                                   \
    }                                                                                \
  }

// Returns the exponent by which numbers up to this magnitude are scaled down. Its power of two and that power's inverse
// are both normal.
FUNCTION Index ScaleOf(double largest) { return MAX(-1022, MIN(1022, ExponentOf(largest))); }

// Returns the Summary of the rows from `first` up to `end`. Three passes find the scales, the means, and the sums about
// the means.
FUNCTION Summary OfSegment(const Arguments* args, Pair pair, Index first, Index end) {
  double most_x = 0, most_y = 0, most_w = 0, least_w = INFINITE, x0 = 0, y0 = 0;
  FOR_ROWS({
    if (!(x - x == y - y && w > 0 && w < INFINITE)) return OfRow(NOT_A_NUMBER, 0, 1);
    most_x = MAX(most_x, ABS(x)), most_y = MAX(most_y, ABS(y)), least_w = MIN(least_w, w);
    if (w > most_w) most_w = w, x0 = x, y0 = y;
  })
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
  FOR_ROWS({
    const double v = MultiplyDoubles(w, to_w);
    weight_pairs = AddDoubles(weight_pairs, MultiplyDoubles(v, weight));
    weight = AddDoubles(weight, v), squared_weights = AddDoubles(squared_weights, MultiplyDoubles(v, v));
    shift_x = AddDoubles(shift_x, MultiplyDoubles(v, AddDoubles(MultiplyDoubles(x, to_x), -x0)));
    shift_y = AddDoubles(shift_y, MultiplyDoubles(v, AddDoubles(MultiplyDoubles(y, to_y), -y0)));
  })
  shift_x /= weight, shift_y /= weight;
  double xx = 0, yy = 0, xy = 0;
  FOR_ROWS({
    const double v = MultiplyDoubles(w, to_w);
    const double dx = AddDoubles(AddDoubles(MultiplyDoubles(x, to_x), -x0), -shift_x);
    const double dy = AddDoubles(AddDoubles(MultiplyDoubles(y, to_y), -y0), -shift_y);
    xx = AddDoubles(xx, MultiplyDoubles(v, MultiplyDoubles(dx, dx)));
    yy = AddDoubles(yy, MultiplyDoubles(v, MultiplyDoubles(dy, dy)));
    xy = AddDoubles(xy, MultiplyDoubles(v, MultiplyDoubles(dx, dy)));
  })
  summary.shift[0] = FromDouble(shift_x, ex), summary.squares[0] = FromDouble(xx, ew + 2 * ex);
  summary.shift[1] = FromDouble(shift_y, ey), summary.squares[1] = FromDouble(yy, ew + 2 * ey);
  summary.products = FromDouble(xy, ew + ex + ey), summary.weight = FromDouble(weight, ew);
  summary.squared_weights = FromDouble(squared_weights, 2 * ew);
  summary.weight_pairs = FromDouble(weight_pairs, 2 * ew);
  return summary;
}

#define PART_COUNT CEIL_DIV(args->observations, SEGMENT_ROWS)

// Returns the Summary of one segment of the rows of pair (i, j).
FUNCTION Summary OfPart(const Arguments* args, Index piece, Index i, Index j, Index part) {
  const Pair pair = {COLUMN_OF(args->x), COLUMN_OF(args->y), COLUMN_OF(args->weights)};
  return OfSegment(args, pair, part * SEGMENT_ROWS, MIN((part + 1) * SEGMENT_ROWS, args->observations));
}

#else

#define PART_COUNT args->parts

FUNCTION Summary OfPart(const Arguments* args, Index piece, Index i, Index j, Index part) {
  return *(GLOBAL const Summary*)(AT(args->summaries, i, j) + part * args->summaries.part);
}

#endif

// Joins the Summaries of all the parts of pair (i, j), GROUP at a time and level by level.
FUNCTION Summary OfPair(const Arguments* args, Index piece, Index i, Index j) {
  const int count = PART_COUNT;
  Summary totals[LEVELS], next;
  FOR_ROLLED(int part = 0; part < count; part++) {
    next = OfPart(args, piece, i, j, part);
    if (IsSpoilt(&next)) break;
    // A group that is full, or that the last part ends, goes on to the next level.
    FOR_ROLLED(int level = 0, place = part;; level++, place /= GROUP) {
      if (place % GROUP) Join(&totals[level], next);
      else totals[level] = next;
      next = totals[level];
      if (part + 1 < count ? place % GROUP != GROUP - 1 : place < GROUP) break;
    }
  }
  return next;
}

// Returns the covariance. Its divisor, W - ddof Σ w² / W, is computed by way of W² = Σ w² + 2 Σ wp wq, so that one
// dominant weight causes no cancellation.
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
  const Unbounded root = Scaled(sqrt(MultiplyDoubles(both.fraction, TwoTo(odd))), (both.exponent - odd) / 2);
  const double r = AddDoubles(ToDouble(Over(all->products, root)), 0.0);
  return r > 1 ? 1.0 : r < -1 ? -1.0 : r;
}

KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  if (args->doubts.type != ABSENT && *(GLOBAL const double*)args->doubts.at == 0) return;
  const unsigned pairs = args->rows * args->columns;
  FOR_MY_SHARE(index, (Index)args->pieces * pairs) {
    const Index piece = (unsigned)index / pairs, i = (unsigned)index % pairs / args->columns,
                j = (unsigned)index % args->columns;
    if (!IS_WANTED(i, j)) continue;
    const double so_far = *(GLOBAL const double*)AT(args->marked, i, j);
    GLOBAL char* to = AT(args->target, i, j) + piece * args->target.piece;
    if (so_far != DOUBTFUL) {
      if (!TO_SUMMARIES) *(GLOBAL double*)to = so_far;
      continue;
    }
    const Summary all = OfPair(args, piece, i, j);
    if (TO_SUMMARIES) *(GLOBAL Summary*)to = all;
    else if (IsSpoilt(&all)) *(GLOBAL double*)to = NOT_A_NUMBER;
    else *(GLOBAL double*)to = args->is_correlation ? Correlation(&all) : Covariance(&all, args->ddof);
  }
}
