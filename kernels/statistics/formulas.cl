// The small formulas that turn the sums of cov and corr into results. sdgemm/statistics/covariance.py applies them.
//
// Each computes one result from one element of each of its inputs. The host defines FORMULA as the call of one of them,
// and FOR_INPUTS(DO) as DO(name) for each input. With MARKS_DOUBTS, the number `doubts`, if the launch has it, is made
// nonzero if any result is DOUBTFUL.

#define TAKES_RUNS
#include "common/elementwise.cl"
#include "statistics/numbers.cl"

#define CONSTANT_COLUMN -1.0  // the mark that replaces the sum of squared deviations of a constant column

FUNCTION double Sum(double x, double y) { return AddDoubles(x, y); }
FUNCTION double Product(double x, double y) { return MultiplyDoubles(x, y); }
FUNCTION double Quotient(double dividend, double divisor) { return dividend / divisor; }
FUNCTION double Mean(double sum, double total) { return total == 0 ? NOT_A_NUMBER : sum / total; }
FUNCTION double OneUnlessNan(double x) { return x == x ? 1.0 : NOT_A_NUMBER; }

// Returns weight * (x - mean)^power, for a power of 0, 1 or 2. If it skips NaN, such an x counts as a deviation of 0.
FUNCTION double WeightedDeviation(double x, double mean, double weight, int power, int skips_nan) {
  const double deviation = x - mean;
  const double factor = power == 0 ? 1.0 : power == 1 ? deviation : MultiplyDoubles(deviation, deviation);
  return MultiplyDoubles(weight, skips_nan && x != x ? 0.0 : factor);
}

// Returns Σxy - Σx Σy / Σ1, which is the sum of products about the rows' own means.
FUNCTION double AboutOwnMeans(double products, double x_sum, double y_sum, double weight) {
  return AddDoubles(products, -(MultiplyDoubles(x_sum, y_sum) / weight));
}

// Returns a column's variation, or NaN if any weight is invalid. Both are findings of inspect.cl.
FUNCTION double UnlessInvalid(double variation, double invalid_weights) {
  return invalid_weights == 0 ? variation : NOT_A_NUMBER;
}

// Returns the sum of squared deviations from the rows' own mean, given Σx², Σx and Σ1. It is DOUBTFUL if a sum has
// overflowed, if underflow may have cost digits, or if less than `least_share` of Σx² is left.
FUNCTION double SquaredDeviations(double squares, double sum, double weight, double variation, double least_share,
                                  int is_weighted) {
  const double deviations = AboutOwnMeans(squares, sum, sum, weight);
  if (variation != variation || weight == 0) return NOT_A_NUMBER;
  if (deviations - deviations != 0 || weight < 0x1p-480 || weight > 0x1p480) return DOUBTFUL;
  const bool is_one_row = !is_weighted && weight == 1;
  if (is_one_row || (variation == 0 && deviations <= MultiplyDoubles(0x1p-38, squares))) return CONSTANT_COLUMN;
  const bool is_tiny = squares < MultiplyDoubles(0x1p-990, MAX(weight, 1 / weight));
  return is_tiny || deviations < MultiplyDoubles(least_share, squares) ? DOUBTFUL : deviations;
}

// Returns the covariance, given Σxy, Σx, Σy and Σ1, and x and y, the SquaredDeviations of the two columns. Only if it
// `is_corrected` is Σxy taken about the rows' own means. With weights, the divisor too can lose digits.
FUNCTION double Covariance(double products, double x_sum, double y_sum, double weight, double x, double y,
                           double squared_weights, double ddof, int is_weighted, int is_corrected) {
  if (is_corrected) products = AboutOwnMeans(products, x_sum, y_sum, weight);
  if (x != x || y != y) return NOT_A_NUMBER;
  const double divisor = AddDoubles(weight, -MultiplyDoubles(ddof, squared_weights / weight));
  const bool is_sound = !is_weighted || ABS(divisor) >= MultiplyDoubles(0x1p-10, weight);
  if (x == DOUBTFUL || y == DOUBTFUL || !is_sound) return DOUBTFUL;
  if (!(divisor > 0)) return NOT_A_NUMBER;
  const double covariance = x == CONSTANT_COLUMN || y == CONSTANT_COLUMN ? 0.0 : products / divisor;
  return covariance - covariance == 0 ? covariance : DOUBTFUL;
}

// Returns Pearson's r, given Σxy, Σx, Σy and Σ1, and x and y, the SquaredDeviations of the two columns.
FUNCTION double Correlation(double products, double x_sum, double y_sum, double weight, double x, double y) {
  products = AboutOwnMeans(products, x_sum, y_sum, weight);
  const double both = MultiplyDoubles(x, y);
  if (!(x > 0 && y > 0)) return NOT_A_NUMBER;
  if (x == DOUBTFUL || y == DOUBTFUL || products - products != 0) return DOUBTFUL;
  const double scale = both > 0x1p1000 ? 0x1p-600 : both < 0x1p-1000 ? 0x1p600 : 1.0;
  const double root = sqrt(MultiplyDoubles(MultiplyDoubles(x, scale), MultiplyDoubles(y, scale)));
  const double r = MultiplyDoubles(products, scale) / root;
  return r > 1 ? 1.0 : r < -1 ? -1.0 : r;
}

FUNCTION void ReportDoubt(const Arguments* args) {
#if MARKS_DOUBTS
  if (args->doubts.type != ABSENT) ATOMIC_OR((GLOBAL unsigned*)args->doubts.at + 1, BITS_OF_DOUBLE(1.0) >> 32);
#endif
}

#if NATIVE
// Returns a run of an input as neighbouring doubles. Unless it lies so already, it is copied to `room`.
FUNCTION const double* RunOf(Array input, int i, int j, int count, double* room) {
  const char* at = AT(input, i, j);
  if (input.type == FLOAT64 && input.column == 8) return (const double*)at;
  if (!input.column) {
    const double value = ReadNumber(at, input.type);
    for (int e = 0; e < RUN; e++) room[e] = value;
  } else if (input.type == FLOAT32 && input.column == 4) {
    FOR_VECTORISED(int e = 0; e < count; e++) room[e] = ((const float*)at)[e];
  } else {
    FOR_ROLLED(int e = 0; e < count; e++) room[e] = ReadNumber(at + e * input.column, input.type);
  }
  return room;
}

#define READ_RUN(array)     \
  double array##_room[RUN]; \
  const double* array##_run = RunOf(args->array, i, j, count, array##_room);
#define ELEMENT(array) array##_run[e]

FUNCTION bool VisitRun(const Arguments* args, int i, int j, int count) {
  if (args->result.column != 8 || count < 8) return false;
  FOR_INPUTS(READ_RUN)
  double* results = (double*)AT(args->result, i, j);
  Index has_doubts = 0;
  FOR_VECTORISED(int e = 0; e < count; e++) has_doubts |= (results[e] = FORMULA) == DOUBTFUL;
  if (has_doubts) ReportDoubt(args);
  return true;
}

#undef ELEMENT
#endif

#define ELEMENT(array) ReadNumber(AT(args->array, i, j), args->array.type)

FUNCTION void Visit(const Arguments* args, int i, int j) {
  const double result = FORMULA;
  *(GLOBAL double*)AT(args->result, i, j) = result;
  if (result == DOUBTFUL) ReportDoubt(args);
}
