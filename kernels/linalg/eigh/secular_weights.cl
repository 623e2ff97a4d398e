// Replaces each merge's z by a multiple of the vector for which the computed roots are exact, by Löwner's formula.
// Eigenvectors that are made from it are orthogonal however close the roots are, as Gu and Eisenstat showed.

#include "linalg/eigh/workspace.cl"

// Returns the product of (root - pole) / (the root's own pole - pole), over the places from `first` to `end`.
FUNCTION double ProductOfRatios(const Arguments* args, int first, int end, double pole) {
  GLOBAL const double *poles = DOUBLES(POLES), *origins = DOUBLES(ORIGINS), *offsets = DOUBLES(OFFSETS);
  Lanes products;
  SetLanes(&products, 1);
  int i = first;
  for (; i + LANES <= end; i += LANES) {
    FOR_EACH_VECTOR(v) {
      const int j = i + v * M;
      products.vector[v] *= (VECTOR_AT(origins + j) - pole + VECTOR_AT(offsets + j)) / (VECTOR_AT(poles + j) - pole);
    }
  }
  Lanes all = products;
  for (int lane = 0; i < end; i++, lane++) all.lane[lane] *= (origins[i] - pole + offsets[i]) / (poles[i] - pole);
  return JOINED(all, *);
}

KERNEL FULL_WIDTH void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  GLOBAL double* z = DOUBLES(COMPONENTS);
  FOR_MY_SHARE(i, args->order) {
    const int block = BLOCK_OF(i, args->level), place = INTEGERS(PLACES)[i];
    if (place < 0) continue;
    const double pole = DOUBLES(POLES)[place], to_root = DOUBLES(ORIGINS)[place] - pole + DOUBLES(OFFSETS)[place];
    const double below = ProductOfRatios(args, BLOCK_START(block, args->level), place, pole);
    const double size = sqrt(to_root * below * ProductOfRatios(args, place + 1, INTEGERS(POLES_END)[block], pole));
    z[i] = z[i] < 0 ? -size : size;
  }
}
