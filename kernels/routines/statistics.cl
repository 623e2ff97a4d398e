// The steps of cov and corr that are not products. sdgemm/engine/routines/covariance.py puts them together.

#include "routines/formula.cl"

#define NO_SPREAD -1.0  // Spread's result for a constant column

DEFINE_FORMULA(Number) { return job->scalars.alpha; }
DEFINE_FORMULA(Total) { return AddDoubles(ReadDouble(FIRST), ReadDouble(SECOND)); }
DEFINE_FORMULA(Quotient) { return ReadDouble(FIRST) / ReadDouble(SECOND); }
DEFINE_FORMULA(OneUnlessNan) { return ReadDouble(FIRST) == ReadDouble(FIRST) ? 1.0 : NOT_A_NUMBER; }

// Of data in some form, its weight, and the form's mean.
DEFINE_FORMULA(Weighed) {
  const double x = ReadPart(FIRST, 0, ELEMENT_OF(TYPE_A)), weight = ReadPart(SECOND, 0, ELEMENT_OF(TYPE_B));
  return MultiplyDoubles(weight, HAS_MEANS(FORM_OF(TYPE_A)) ? AboutMean(x, ReadDouble(THIRD), FORM_OF(TYPE_A)) : x);
}

FUNCTION double Correct(double products, double x, double y, double weight) {
  return AddDoubles(products, -(MultiplyDoubles(x, y) / weight));
}

// Of Σxy, Σx, Σy and Σ1: the sum of products about the rows' own means.
DEFINE_FORMULA(Corrected) { return Correct(ReadDouble(FIRST), ReadDouble(SECOND), ReadDouble(THIRD), ReadDouble(FOURTH)); }

// Of a column's Variation and of InvalidWeights (inspect.cl): the former, or NaN if any weight is invalid.
DEFINE_FORMULA(UnlessInvalid) { return ReadDouble(SECOND) == 0 ? ReadDouble(FIRST) : NOT_A_NUMBER; }

// Of Σx², Σx, Σ1 and the column's Variation: the sum of squared deviations from the rows' own mean. It is DOUBTFUL if
// a sum has overflowed, if underflow may have cost digits, or if less than the share alpha of Σx² is left. beta is 1
// if the rows are weighted.
DEFINE_FORMULA(Spread) {
  const double squares = ReadDouble(FIRST), weight = ReadDouble(THIRD), variation = ReadDouble(FOURTH);
  const double spread = Correct(squares, ReadDouble(SECOND), ReadDouble(SECOND), weight);
  if (variation != variation || weight == 0) return NOT_A_NUMBER;
  if (spread - spread != 0 || weight < 0x1p-480 || weight > 0x1p480) return DOUBTFUL;
  const bool is_one_row = job->scalars.beta == 0 && weight == 1;
  if (is_one_row || (variation == 0 && spread <= MultiplyDoubles(0x1p-38, squares))) return NO_SPREAD;
  const bool is_tiny = squares < MultiplyDoubles(0x1p-990, MAX(weight, 1 / weight));
  return is_tiny || spread < MultiplyDoubles(job->scalars.alpha, squares) ? DOUBTFUL : spread;
}

// Of the sum of products, the two spreads, and the sums of the weights and of their squares. alpha is ddof, and beta
// is 1 if the rows are weighted, in which case the divisor can lose digits.
DEFINE_FORMULA(Covariance) {
  const double products = ReadDouble(FIRST), x = ReadDouble(SECOND), y = ReadDouble(THIRD), weight = ReadDouble(FOURTH);
  if (x != x || y != y) return NOT_A_NUMBER;
  const double divisor = AddDoubles(weight, -MultiplyDoubles(job->scalars.alpha, ReadDouble(FIFTH) / weight));
  const bool is_sound = job->scalars.beta == 0 || ABS(divisor) >= MultiplyDoubles(0x1p-10, weight);
  if (x == DOUBTFUL || y == DOUBTFUL || !is_sound) return DOUBTFUL;
  if (!(divisor > 0)) return NOT_A_NUMBER;
  const double covariance = x == NO_SPREAD || y == NO_SPREAD ? 0.0 : products / divisor;
  return covariance - covariance == 0 ? covariance : DOUBTFUL;
}

// Of the sum of products, and the two spreads.
DEFINE_FORMULA(Correlation) {
  const double x = ReadDouble(SECOND), y = ReadDouble(THIRD), both = MultiplyDoubles(x, y);
  if (!(x > 0 && y > 0)) return NOT_A_NUMBER;
  if (x == DOUBTFUL || y == DOUBTFUL || ReadDouble(FIRST) - ReadDouble(FIRST) != 0) return DOUBTFUL;
  const double scale = both > 0x1p1000 ? 0x1p-600 : both < 0x1p-1000 ? 0x1p600 : 1.0;
  const double root = SQUARE_ROOT(MultiplyDoubles(MultiplyDoubles(x, scale), MultiplyDoubles(y, scale)));
  const double r = MultiplyDoubles(ReadDouble(FIRST), scale) / root;
  return r > 1 ? 1.0 : r < -1 ? -1.0 : r;
}

FUNCTION void Visit(const Job* job, const Operands* operands, Target target, int i, int j) {
  Write(job, &target, i, j, 1, FORMULA(job, operands, target, i, j));
}
