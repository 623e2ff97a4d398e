// Rounds each Superaccumulator of `sums` to the nearest float64.

#include "common/elementwise.cl"
#include "common/superaccumulator.cl"

FUNCTION void Visit(const Arguments* args, int i, int j) {
  Superaccumulator sum = *(GLOBAL const Superaccumulator*)AT(args->sums, i, j);
  *(GLOBAL double*)AT(args->result, i, j) = Nearest(&sum);
}
