// Solves a diagonal block of a triangular system by forward substitution: unknowns = matrix⁻¹ unknowns. The matrix is
// lower triangular, and has up to MOST_ROWS rows. `rounded`, if there is one, gets the unknowns in single precision.
//
// A work-item solves for M columns, which stay in float64 throughout. If a GPU has a work-group for each column, its
// work-items take a row each.

#include "common/arrays.cl"

#define MATRIX_AT(i, p) (args->matrix.at + (i) * args->matrix.row + (p) * args->matrix.term)

#if !IS_COMPLEX

// Rows are solved in bands, whose sums hide each other's latency. Each sum still takes its terms from left to right.
#define BAND 8
#define BAND_START(top) ((top) * ((top) + BAND) / 2)
#define FOR_BAND(r) FOR_UNROLLED(int r = 0; r < BAND; r++)

// On a GPU, WidenMatrix's loops are unrolled, so that their loads are in flight together.
#define FOR_UNROLLED_ON_GPU _Pragma("unroll (THREADS == BAND * BAND ? MOST_ROWS / BAND : 1)") for

// Copies the matrix into local memory as doubles. The band whose first row is `top` starts at BAND_START(top), and is
// laid out as [p][row of the band], for p up to the band's end. Rows past the matrix's last are the identity's.
FUNCTION void WidenMatrix(const Arguments* args, LOCAL double* bands) {
  FOR_UNROLLED_ON_GPU(int top = 0; top < MOST_ROWS; top += BAND)
    FOR_UNROLLED_ON_GPU(int first = 0; first < (top + BAND) * BAND; first += THREADS) {
      const unsigned e = first + LOCAL_ID;
      const int i = top + e % BAND, p = e / BAND;
      if (top >= args->rows && THREADS == 1) return;
      const int row = MIN(i, args->rows - 1);
      const double x = ReadNumber(MATRIX_AT(row, MIN(p, row)), args->matrix.type);
      bands[BAND_START(top) + e] = i >= args->rows || (i == p && args->has_unit_diagonal) ? i == p : x;
    }
}

FULL_WIDTH FUNCTION void WriteUnknowns(const Arguments* args, int i, int j, int lanes, doubleM x) {
  const floatM rounded = NARROW(x);
  WRITE_LANES(double, AT(args->unknowns, i, j), args->unknowns.column, lanes, x);
  if (args->rounded.type != ABSENT) WRITE_LANES(float, AT(args->rounded, i, j), args->rounded.column, lanes, rounded);
}

// Solves for columns j to j + M - 1, from the bands that WidenMatrix has written.
FULL_WIDTH FUNCTION void Solve(const Arguments* args, LOCAL const double* bands, int j) {
  const int lanes = MIN(M, args->columns - j);
#define RIGHT_SIDE(i) ReadLanes(AT(args->unknowns, MIN(i, args->rows - 1), j), args->unknowns.column, lanes)
  doubleM x[MOST_ROWS], upcoming[BAND];
  FOR_BAND(r) upcoming[r] = RIGHT_SIDE(r);
  FOR_ROLLED(int top = 0; top < args->rows; top += BAND) {
    LOCAL const double* band = bands + BAND_START(top);
    doubleM rest[BAND];
    FOR_BAND(r) rest[r] = upcoming[r], upcoming[r] = RIGHT_SIDE(top + BAND + r);
    FOR_ROLLED(int first = 0; first < top; first += BAND)
      FOR_BAND(p)
        FOR_BAND(r) rest[r] = AddProduct(rest[r], (doubleM)-band[(first + p) * BAND + r], x[first + p]);
    FOR_BAND(p) {
      const doubleM solved = x[top + p] = rest[p] = rest[p] / band[(top + p) * BAND + p];
      FOR_BAND(r)
        if (r > p) rest[r] = AddProduct(rest[r], (doubleM)-band[(top + p) * BAND + r], solved);
    }
    FOR_BAND(p)
      if (top + p < args->rows) WriteUnknowns(args, top + p, j, lanes, rest[p]);
  }
}

#if THREADS == MOST_ROWS
// Solves for column j, with the same arithmetic as Solve. Every work-item that needs a band's unknowns finds them itself,
// from the sums that the band's own work-items have left in `rests`.
FUNCTION void SolveTogether(const Arguments* args, LOCAL const double* bands, LOCAL double* rests, int j) {
  const int i = LOCAL_ID, my_top = i / BAND * BAND;
  LOCAL const double* my_row = bands + BAND_START(my_top) + i % BAND;
  double rest = ReadLanes(AT(args->unknowns, MIN(i, args->rows - 1), j), 0, 1);
  FOR_ROLLED(int top = 0; top < args->rows; top += BAND) {
    if (my_top == top) rests[i] = rest;
    BARRIER();
    if (my_top < top) continue;
    LOCAL const double* band = bands + BAND_START(top);
    double x[BAND];
    FOR_BAND(r) x[r] = rests[top + r];
    FOR_BAND(p) {
      x[p] /= band[(top + p) * BAND + p];
      FOR_BAND(r)
        if (r > p) x[r] = AddProduct(x[r], -band[(top + p) * BAND + r], x[p]);
      if (my_top > top) rest = AddProduct(rest, -my_row[(top + p) * BAND], x[p]);
      else if (i == top + p) rest = x[p];
    }
  }
  if (i < args->rows) WriteUnknowns(args, i, j, 1, rest);
}
#endif

#else

#include "common/complex.cl"

// Returns element (i, p) of the matrix, with its unit diagonal and its conjugation applied.
FUNCTION Complex ReadElement(const Arguments* args, int i, int p) {
  const Complex z =
      i == p && args->has_unit_diagonal ? MakeComplex(1, 0) : ReadComplex(MATRIX_AT(i, p), args->matrix.type);
  return MakeComplex(z.re, args->is_conjugated ? -z.im : z.im);
}

// Solves for column j of a complex system.
FUNCTION void Solve(const Arguments* args, int j) {
  Complex x[MOST_ROWS];
  for (int i = 0; i < args->rows; i++) {
    Complex rest = ReadComplex(AT(args->unknowns, i, j), COMPLEX128);
    for (int p = 0; p < i; p++) {
      const Complex known = MultiplyComplex(ReadElement(args, i, p), x[p]);
      rest = MakeComplex(rest.re - known.re, rest.im - known.im);
    }
    Complex d = ReadElement(args, i, i);
    const double size = MAX(ABS(d.re), ABS(d.im));
    if (size > 0x1p500 || size < 0x1p-500) {  // The squared length could overflow or underflow.
      d = MakeComplex(d.re / size, d.im / size);
      rest = MakeComplex(rest.re / size, rest.im / size);
    }
    const double length = AddDoubles(MultiplyDoubles(d.re, d.re), MultiplyDoubles(d.im, d.im));
    x[i] = MultiplyComplex(rest, MakeComplex(d.re / length, -d.im / length));
    WriteComplex(AT(args->unknowns, i, j), COMPLEX128, x[i]);
    if (args->rounded.type != ABSENT) WriteComplex(AT(args->rounded, i, j), COMPLEX64, x[i]);
  }
}

#endif

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
#if IS_COMPLEX
  FOR_MY_SHARE(column, args->columns) Solve(args, column);
#else
  LOCAL_ARRAY(memory);
  WidenMatrix(args, (LOCAL double*)memory);
  BARRIER();
#if THREADS == MOST_ROWS
  if (GROUP_COUNT == args->columns) {
    SolveTogether(args, (LOCAL double*)memory, (LOCAL double*)memory + BAND_START(MOST_ROWS), GROUP_ID);
    return;
  }
#endif
  FOR_MY_SHARE(share, CEIL_DIV(args->columns, M)) Solve(args, (LOCAL double*)memory, share * M);
#endif
}
