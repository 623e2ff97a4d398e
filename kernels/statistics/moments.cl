// Gives the statistics of Moments. STEP says what a launch computes: MEANS, COLUMNS or PAIRS.
//
// cov and corr are both a comoment, rows * Σxy - Σx * Σy, times a scale for each of the two columns. COLUMNS finds the
// scales. PAIRS estimates the product in two doubles, with a bound on its error, which nearly always tells how the
// result rounds. Results that it leaves in doubt go to exact_statistics.cl, which is some fifty times slower.

#define MEANS 0
#define COLUMNS 1
#define PAIRS 2

#if STEP == PAIRS
#define TAKES_RUNS
#endif
#include "common/elementwise.cl"
#include "common/estimate_sums.cl"
#include "statistics/exact_statistics.cl"

#define SUM(array) ((Sum)AT(args->array, i, j))

// What a pair needs to know of one of its columns. sdgemm/statistics/kernels.py repeats its size.
typedef struct {
  Estimate sum;
  Pair scale;  // It is NaN if the column's results are NaN, and 0 if they are 0.
} Column;

// Returns x * y as a rounded product and its exact error.
FUNCTION Pair TwoProduct(double x, double y) {
  const double high = MultiplyDoubles(x, y);
  const Pair product = {high, AddProduct(-high, x, y)};
  return product;
}

#if STEP == MEANS

FUNCTION void Visit(const Arguments* args, int i, int j) {
  *(GLOBAL double*)AT(args->result, i, j) = ExactMean(args, SUM(sums));
}

#elif STEP == COLUMNS

// Returns 1 / sqrt(x), by one step of Newton's method, whose own error is below 2⁻¹⁰⁰.
FUNCTION Pair InverseRoot(Pair x) {
  const double guess = 1 / sqrt(x.high);
  const Pair square = TwoProduct(guess, guess);
  const double rest =
      AddProduct(AddProduct(AddProduct(1, -x.high, square.high), -x.high, square.low), -x.low, square.high);
  const Pair root = {guess, 0.5 * guess * rest};
  return root;
}

FUNCTION void Visit(const Arguments* args, int i, int j) {
  Wide wide;
  Comoment(&wide, (Index)args->count, SUM(squares), SUM(sums), SUM(sums));
  const Pair comoment = ToPair(&wide);
  Column column = {EstimateOf(SUM(sums)), {0, 0}};
  if (SUM(sums)->infinities || (args->is_correlation && comoment.high == 0)) column.scale.high = NOT_A_NUMBER;
  else if (args->is_correlation) column.scale = InverseRoot(comoment);
  else if (comoment.high != 0) column.scale = InverseRoot(TwoProduct(args->count, args->divisor));
  *(GLOBAL Column*)AT(args->result, i, j) = column;
}

#else

// Returns a normalised Estimate of rows * products - x * y. Data with a large offset cancels heavily here, but its
// sums have few significant bits. Every step is then exact and `lost` is 0, so nothing is left in doubt.
FUNCTION Estimate EstimateComoment(double rows, Estimate products, Estimate x, Estimate y) {
  const Pair upper = TwoProduct(rows, products.high), lower = TwoProduct(rows, products.low);
  const Pair both = TwoProduct(-x.high, y.high);
  const double first = MultiplyDoubles(x.high, y.low), second = MultiplyDoubles(x.low, y.high);
  const double lost_in_sums = rows * products.lost + x.lost * (MAGNITUDE(y.high) + y.lost) + y.lost * MAGNITUDE(x.high);
  Estimate sum = {upper.high, upper.low, lost_in_sums + 0x1p-51 * (MAGNITUDE(first) + MAGNITUDE(second))};
  AddToEstimate(&sum, both.high);
  AddToLow(&sum, both.low);
  AddToLow(&sum, lower.high);
  AddToLow(&sum, lower.low);
  AddToLow(&sum, -AddDoubles(first, second));
  Normalise(&sum);
  return sum;
}

// Returns a pair's result, or DOUBTFUL if its estimate does not settle it. No step can overflow or underflow, since
// every sum is a multiple of 2⁻²⁹⁸ that is below 2³¹⁰.
FUNCTION double Estimated(const Arguments* args, Estimate products, Column x, Column y) {
  const Estimate comoment = EstimateComoment(args->count, products, x.sum, y.sum);
  Pair scale = TwoProduct(x.scale.high, y.scale.high);
  scale.low += x.scale.high * y.scale.low + x.scale.low * y.scale.high;
  const Pair product = TwoProduct(comoment.high, scale.high);
  // The relative errors of the scales, of these products and of ExactCorrelation come to less than 2⁻⁹³.
  const Estimate result = {product.high, product.low + (comoment.high * scale.low + comoment.low * scale.high),
                           comoment.lost * scale.high + 0x1p-90 * MAGNITUDE(product.high)};
  double least, most;
  RoundBothEnds(&result, &least, &most);

  // With few rows, a covariance often lies halfway between two doubles. `excess` is exact for a divisor below 2⁴⁸.
  const double divisor = MultiplyDoubles(args->count, args->divisor), half_gap = MultiplyDoubles(0.5, most - least);
  const double excess = AddProduct(AddProduct(comoment.high, -least, divisor), -half_gap, divisor);
  const bool is_tie = !IS_CORRELATION & (divisor < 0x1p48) & (comoment.lost == 0) & (excess == -comoment.low);
  return scale.high != scale.high ? NOT_A_NUMBER : (least == most) | is_tie ? AddDoubles(least, half_gap) : DOUBTFUL;
}

FUNCTION void Finish(const Arguments* args, int i, int j, double result) {
  if (result == DOUBTFUL)
    result = IS_CORRELATION
                 ? ExactCorrelation(args, SUM(products), SUM(x_sum), SUM(y_sum), SUM(x_squares), SUM(y_squares))
                 : ExactCovariance(args, SUM(products), SUM(x_sum), SUM(y_sum));
  *(GLOBAL double*)AT(args->result, i, j) = result;
}

#define COLUMN(array) ((GLOBAL const Column*)AT(args->array, i, j))

#if NATIVE
FUNCTION bool VisitRun(const Arguments* args, int i, int j, int count) {
  if (args->products.column != sizeof(Superaccumulator) || args->y.column != sizeof(Column) || args->x.column)
    return false;
  const Column x = *COLUMN(x);
  Index words[SUM_WORDS * RUN];
  double of_y[5][RUN], results[RUN];
  TransposeRecords(words, SUM(products), SUM_WORDS, count);
  TransposeRecords(of_y, COLUMN(y), 5, count);
  FOR_VECTORISED(int e = 0; e < count; e++) {
    const Column y = {{of_y[0][e], of_y[1][e], of_y[2][e]}, {of_y[3][e], of_y[4][e]}};
    results[e] = Estimated(args, EstimateOfWords(words + e, RUN), x, y);
  }
  FOR_ROLLED(int e = 0; e < count; e++) Finish(args, i, j + e, results[e]);
  return true;
}
#endif

FUNCTION void Visit(const Arguments* args, int i, int j) {
  Finish(args, i, j, Estimated(args, EstimateOf(SUM(products)), *COLUMN(x), *COLUMN(y)));
}

#endif
