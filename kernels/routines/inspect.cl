// Looks over the rows for what the sums of cov and corr cannot tell. The host defines INSPECTION, the function to run.
//
//   a: the weights, as one row        b: the data, whose second array has each column's mean
//
// Each work-item takes one column over one segment. The segments' findings are added up as a product's sums are.

#include "common/forms.cl"
#include "common/store.cl"
#include "routines/numbers.cl"

// Returns the sum of the negative weights, or NaN if a weight is NaN or +Inf. So it is 0 if all weights are valid.
FUNCTION double InvalidWeights(const Job* job, Source weights, Source column, int rows) {
  double sum = 0;
  for (int p = 0; p < rows; p++) {
    const double weight = ReadPart(weights.at + p * weights.k, 0, ELEMENT_OF(TYPE_A));
    sum += weight < 0 ? weight : weight - weight;
  }
  return sum;
}

#if SHAPED
// Returns 0 if the rows that count all hold one value, which is the mean but for rounding, and otherwise 1.
// Without the pairwise rule, it returns NaN if such a row holds NaN or Inf. An ordinary column is settled by its first row.
FUNCTION double Variation(const Job* job, Source weights, Source column, int rows) {
  const bool is_pairwise = SKIPS_NAN(FORM_OF(TYPE_B));
  const double mean = ReadSecond(column, TYPE_B), tolerance = ABS(mean) > 0x1p-200 ? MultiplyDoubles(0x1p-36, ABS(mean)) : 0.0;
  const bool has_mean = mean - mean == 0;
  double earlier = NOT_A_NUMBER;
  for (int p = 0; p < rows; p++) {
    const double x = ReadPart(column.at + p * column.k, 0, ELEMENT_OF(TYPE_B));
    if (x == earlier || (is_pairwise && x != x) || ReadPart(weights.at + p * weights.k, 0, ELEMENT_OF(TYPE_A)) == 0) continue;
    if (has_mean ? earlier == earlier || ABS(x - mean) > tolerance : is_pairwise) return 1;
    if (x - x != 0) return NOT_A_NUMBER;
    earlier = x;
  }
  return !has_mean && earlier == earlier;
}
#endif

KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &told;
  FOR_MY_SHARE(index, (Index)job->tasks * job->n) {
    const unsigned task = (unsigned)index / job->n, j = (unsigned)index % job->n;
    const Operands operands = FIND_OPERANDS(task);
    const Target target = FIND_TARGET(task);
    StoreLanes(job, &target, 0, j, 1, INSPECTION(job, operands.a, Advance(operands.b, j, 0), operands.k));
  }
}
