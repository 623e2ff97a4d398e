// Sets up each merge of one level. In the basis of its two halves' eigenvectors, a block is diag(d) + rho z z'.
//
// An index whose z is negligible already has its eigenvalue. So has one of two indices whose d are close, once a
// rotation has moved its z to the other. The d that remain are the poles of the secular equation, in ascending order.

#include "linalg/eigh/workspace.cl"

// Lists the indices from `start` to `end` by ascending value, and equal values by ascending index.
FUNCTION void SortIndices(GLOBAL const double* values, int start, int end, GLOBAL int* sorted) {
  for (int i = start; i < end; i++) {
    int place = i;
    for (; place > start && values[sorted[place - 1]] > values[i]; place--) sorted[place] = sorted[place - 1];
    sorted[place] = i;
  }
}

KERNEL FULL_WIDTH void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  GLOBAL double *d = DOUBLES(VALUES), *z = DOUBLES(COMPONENTS);
  GLOBAL int* indices = INTEGERS(POLE_INDICES);
  FOR_MY_SHARE(block, 1 << args->level) {
    const int start = BLOCK_START(block, args->level), end = BLOCK_START(block + 1, args->level);
    const int middle = BLOCK_START(2 * block + 1, args->level + 1);
    const double coupling = DOUBLES(COUPLINGS)[middle], rho = MAGNITUDE(coupling);
    double largest = MAX(rho, NEGLIGIBLE);
    for (int i = start; i < end; i++) {
      GLOBAL const double* vector = ROW(args->vectors, i);
      z[i] = i < middle ? vector[middle - 1] : coupling < 0 ? -vector[middle] : vector[middle];
      largest = MAX(largest, MAGNITUDE(d[i]));
    }
    const double tolerance = 0x1p-51 * largest;

    SortIndices(d, start, end, indices);
    int poles_end = start, rotations_end = start;
    for (int place = start; place < end; place++) {
      const int q = indices[place];
      if (rho * MAGNITUDE(z[q]) <= tolerance) continue;
      if (poles_end > start) {
        const int p = indices[poles_end - 1];
        const double length = sqrt(z[p] * z[p] + z[q] * z[q]), cosine = z[q] / length, sine = z[p] / length;
        const double gap = d[q] - d[p];
        if (MAGNITUDE(gap * cosine * sine) <= tolerance) {
          d[p] += gap * sine * sine, d[q] -= gap * sine * sine, z[q] = length;
          INTEGERS(ROTATED_FROM)[rotations_end] = p, INTEGERS(ROTATED_TO)[rotations_end] = q;
          DOUBLES(COSINES)[rotations_end] = cosine, DOUBLES(SINES)[rotations_end] = sine;
          rotations_end++, poles_end--;
        }
      }
      indices[poles_end++] = q;
    }
    INTEGERS(POLES_END)[block] = poles_end, INTEGERS(ROTATIONS_END)[block] = rotations_end;

    for (int i = start; i < end; i++) INTEGERS(PLACES)[i] = -1, DOUBLES(POLES_BY_INDEX)[i] = INFINITE;
    for (int place = start; place < poles_end; place++) {
      const int i = indices[place];
      INTEGERS(PLACES)[i] = place;
      DOUBLES(POLES)[place] = DOUBLES(POLES_BY_INDEX)[i] = d[i];
      DOUBLES(WEIGHTS)[place] = rho * z[i] * z[i];
    }
  }
}
