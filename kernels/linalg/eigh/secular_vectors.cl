// Writes each merge's eigenvectors, in the basis of its halves' eigenvectors, as the rows of its block of `matrix`.
//
// The deflation's rotations are applied to these rows, and not to the halves' eigenvectors. So the products that follow
// have shapes that do not depend on the data, and skip the zero blocks.

#include "linalg/eigh/workspace.cl"

KERNEL FULL_WIDTH void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  GLOBAL const double *z = DOUBLES(COMPONENTS), *poles = DOUBLES(POLES_BY_INDEX);
  FOR_MY_SHARE(i, args->order) {
    const int block = BLOCK_OF(i, args->level), place = INTEGERS(PLACES)[i];
    const int start = BLOCK_START(block, args->level), end = BLOCK_START(block + 1, args->level);
    GLOBAL double* row = ROW(args->matrix, i);
    if (place < 0) {
      for (int j = start; j < end; j++) row[j] = 0;
      row[i] = 1;
    } else {
      const double origin = DOUBLES(ORIGINS)[place], offset = DOUBLES(OFFSETS)[place];
      for (int j = start; j < end; j++) row[j] = z[j] / (poles[j] - origin - offset);
      const double factor = 1 / sqrt(Dot(row + start, row + start, end - start));
      for (int j = start; j < end; j++) row[j] *= factor;
    }
    for (int turn = INTEGERS(ROTATIONS_END)[block] - 1; turn >= start; turn--) {
      const int p = INTEGERS(ROTATED_FROM)[turn], q = INTEGERS(ROTATED_TO)[turn];
      const double cosine = DOUBLES(COSINES)[turn], sine = DOUBLES(SINES)[turn], x = row[p], y = row[q];
      row[p] = cosine * x + sine * y, row[q] = cosine * y - sine * x;
    }
  }
}
