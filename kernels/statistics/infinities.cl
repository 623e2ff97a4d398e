// Under the pairwise rule, sets to NaN the results of pairs that have an Inf of x in a row that counts for them. Every
// result of a column with an Inf is doubtful, and recompute.cl would otherwise loop over the rows for each of them.
//
// Each work-item looks for the first Inf in STRETCH rows of one column. Several may write the same NaN to a result.

#include "statistics/numbers.cl"

KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  if (*(GLOBAL const double*)args->doubts.at == 0) return;
  const Row weights = MakeRow(args->weights.at, args->weights.observation, args->weights.type);
  FOR_MY_SHARE(index, (Index)CEIL_DIV(args->observations, STRETCH) * args->rows) {
    const Index i = index % args->rows, first = index / args->rows * STRETCH;
    const Row x = MakeRow(AT(args->x, i, 0), args->x.observation, args->x.type);
    Index found = -1;
    for (Index p = MIN(first + STRETCH, args->observations) - 1; p >= first; p--) {
      const double value = ElementOf(x, p);
      if (ABS(value) == INFINITE && (weights.type == ABSENT || ElementOf(weights, p) != 0)) found = p;
    }
    if (found < 0) continue;
    const Row y = MakeRow(args->y.at + found * args->y.observation, args->y.column, args->y.type);
    for (Index j = 0; j < args->columns; j++) {
      const double other = ElementOf(y, j);
      if (other == other && IS_WANTED(i, j)) *(GLOBAL double*)AT(args->results, i, j) = NOT_A_NUMBER;
    }
  }
}
