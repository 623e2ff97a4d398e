// Solves a real lower triangular system of up to MOST_ROWS rows for one column, in one work-group. It has the same bits
// as the launches that sdgemm/blas/solves.py would record for these rows, each of which takes a GPU longer to start
// than to run. Blocks of SIDE rows are solved in turn. With four blocks, the halves give these stretches of terms:
//
//   s . . .     s  the diagonal block, which is solved by substitution
//   1 s . .     1  a block's first stretch: its fused sum starts from zero, and is then subtracted
//   1 1 s .     2  its second stretch
//   1 1 2 s
//
// An upper triangle arrives with both axes reversed. A product takes its terms in the caller's order, so with
// `is_reversed` each stretch is summed from its end.

#include "common/arrays.cl"

#define MATRIX_AT(i, p) (args->matrix.at + (i) * args->matrix.row + (p) * args->matrix.term)
#define UNKNOWN(i) (*(GLOBAL double*)(args->unknowns.at + (i) * args->unknowns.row))

// Rows are taken in bands, whose sums hide each other's latency.
#define BAND 8
#define FOR_BAND(r) FOR_UNROLLED(int r = 0; r < BAND; r++)

// SIDE terms of the block whose first row is `top`, after the `done` terms that it has taken already.
typedef struct {
  int top, done;
  int first, direction;  // The terms are in columns first, first + direction, and so on.
  bool ends_stretch;
} Step;

FUNCTION Step FindStep(const Arguments* args, int top, int done) {
  Step step = {top, done, done, 1, false};
  int low = 0, high = args->rows;
  while (done < top && top < args->rows) {
    const int middle = low + CEIL_DIV((high - low) / 2, SIDE) * SIDE;
    if (top < middle) {
      high = middle;
    } else if (done >= middle) {
      low = middle;
    } else {
      if (args->is_reversed) step.first = middle - 1 - (done - low), step.direction = -1;
      step.ends_stretch = done + SIDE == middle;
      break;
    }
  }
  return step;
}

// Returns x after a product with alpha = -1 and beta = 1, which turns a sum of -0 into 0 (gemm/epilogue.cl).
FUNCTION double TakeOut(double x, double sum) { return AddDoubles(-AddDoubles(sum, 0.0), x); }

FUNCTION void WriteUnknown(const Arguments* args, int i, double x) {
  UNKNOWN(i) = x;
  if (args->rounded.type != ABSENT) *(GLOBAL float*)(args->rounded.at + i * args->rounded.row) = (float)x;
}

#if THREADS == 1

// Solves the band whose first row is `first`, in the block whose first row is `top`. Rows past the last repeat it.
FUNCTION void SolveBand(const Arguments* args, double* x, int top, int first, const int element) {
  GLOBAL const char* rows[BAND];
  double rest[BAND], sums[BAND];
#define ELEMENT(r, p) ReadNumber(rows[r] + (p) * args->matrix.term, element)
  FOR_BAND(r) {
    const int i = MIN(first + r, args->rows - 1);
    rows[r] = MATRIX_AT(i, 0), rest[r] = UNKNOWN(i), sums[r] = 0;
  }
  for (int done = 0; done < top; done += SIDE) {
    const Step step = FindStep(args, top, done);
    FOR_ROLLED(int q = 0, p = step.first; q < SIDE; q++, p += step.direction)
      FOR_BAND(r) sums[r] = AddProduct(sums[r], ELEMENT(r, p), x[p]);
    if (step.ends_stretch)
      FOR_BAND(r) rest[r] = TakeOut(rest[r], sums[r]), sums[r] = 0;
  }
  FOR_ROLLED(int p = top; p < first; p++)
    FOR_BAND(r) rest[r] = AddProduct(rest[r], -ELEMENT(r, p), x[p]);
  FOR_BAND(r) x[first + r] = rest[r];
  FOR_ROLLED(int i = first; i < MIN(first + BAND, args->rows); i++) {
    double solved = x[i];
    FOR_ROLLED(int p = first; p < i; p++) solved = AddProduct(solved, -ReadNumber(MATRIX_AT(i, p), element), x[p]);
    x[i] = args->has_unit_diagonal ? solved : solved / ReadNumber(MATRIX_AT(i, i), element);
    WriteUnknown(args, i, x[i]);
  }
}

KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  double x[MOST_ROWS];
  FOR_MY_SHARE(only, 1)
    for (int first = 0; first < args->rows; first += BAND)
      WITH_ELEMENT(args->matrix.type, SolveBand(args, x, first / SIDE * SIDE, first, element))
}

#else

// All work-items fetch the next step's square of the matrix into registers, while the first SIDE of them, with a row
// each, work on this step's. A square passes through local memory in two halves, so that 32 KiB of that suffice.
#define HALF (SIDE / 2)
#define PER_HALF (SIDE * HALF / THREADS)

typedef struct {
  double terms[HALF][SIDE + 1];  // [term][row], padded against bank conflicts
  double x[MOST_ROWS];           // the right-hand side, which becomes the unknowns
  double rests[SIDE], reciprocals[SIDE];
} Shared;

// Widening an element would wait for its load, so a float stays one until it is needed.
#if CONSTANT_type_of_matrix == FLOAT64
typedef double Fetched;
#else
typedef float Fetched;
#endif

// The row and the term, within a half, of a work-item's element number s. Neighbours read neighbours in memory.
#define IS_ALONG_ROWS (ABS(args->matrix.term) <= ABS(args->matrix.row))
#define MY_ROW(s) (int)(IS_ALONG_ROWS ? (unsigned)LOCAL_ID / HALF + (s) * (THREADS / HALF) : (unsigned)LOCAL_ID % SIDE)
#define MY_TERM(s) (int)(IS_ALONG_ROWS ? (unsigned)LOCAL_ID % HALF : (unsigned)LOCAL_ID / SIDE + (s) * (THREADS / SIDE))

FUNCTION void Fetch(const Arguments* args, Step step, Fetched* square) {
  FOR_UNROLLED(int s = 0; s < 2 * PER_HALF; s++) {
    const int i = MIN(step.top + MY_ROW(s % PER_HALF), args->rows - 1);
    const int p = step.first + step.direction * (s / PER_HALF * HALF + MY_TERM(s % PER_HALF));
    square[s] = (Fetched)ReadNumber(MATRIX_AT(i, MIN(p, i)), args->matrix.type);
  }
}

// Writes the half that starts at term q of a step. Rows past the matrix's last are the identity's.
FUNCTION void ShareHalf(const Arguments* args, Step step, int q, const Fetched* fetched, LOCAL Shared* shared) {
  FOR_UNROLLED(int s = 0; s < PER_HALF; s++) {
    const int i = step.top + MY_ROW(s);
    const bool on_diagonal = i == step.done + q + MY_TERM(s);
    const bool is_implied = i >= args->rows || (on_diagonal && args->has_unit_diagonal);
    shared->terms[MY_TERM(s)][MY_ROW(s)] = is_implied ? (Fetched)on_diagonal : fetched[s];
  }
}

// If both a divisor and a quotient are moderate, nothing in Divide overflows or underflows. NaN is not moderate.
FUNCTION bool IsModerate(double x) { return ((unsigned)(BITS_OF_DOUBLE(x) >> 52) & 0x7ff) - (1023 - 400) <= 800; }

// Returns the correctly rounded x / d, given the correctly rounded 1 / d, in a fraction of a division's latency. The
// first correction leaves the quotient within an ulp. By Markstein's theorem, the second then rounds it correctly.
FUNCTION double Divide(double x, double d, double reciprocal) {
  double quotient = MultiplyDoubles(x, reciprocal);
  FOR_UNROLLED(int turn = 0; turn < 2; turn++) quotient = AddProduct(quotient, AddProduct(x, -d, quotient), reciprocal);
  return quotient;
}

// Finds the unknowns of the band that starts at row `first` of a block. Returns whether Divide could be trusted.
FUNCTION bool SolveBand(LOCAL const Shared* shared, int first, double* x, const bool by_reciprocals) {
  bool is_moderate = true;
  FOR_BAND(r) x[r] = shared->rests[first + r];
  FOR_BAND(p) {
    LOCAL const double* column = shared->terms[first % HALF + p] + first;
    x[p] = by_reciprocals ? Divide(x[p], column[p], shared->reciprocals[first + p]) : x[p] / column[p];
    is_moderate &= IsModerate(x[p]);
    FOR_BAND(r)
      if (r > p) x[r] = AddProduct(x[r], -column[r], x[p]);
  }
  return is_moderate;
}

// Takes a band's unknowns out of this work-item's row. Every work-item that needs them finds them itself, which saves a
// barrier.
FUNCTION void TakeBand(LOCAL Shared* shared, int top, int first) {
  const int i = LOCAL_ID;
  double x[BAND], mine[BAND], rest = shared->x[top + i], solved = 0;
  FOR_BAND(p) mine[p] = shared->terms[first % HALF + p][i];
  if (!SolveBand(shared, first, x, true)) SolveBand(shared, first, x, false);
  FOR_BAND(p) rest = AddProduct(rest, -mine[p], x[p]), solved = i == first + p ? x[p] : solved;
  shared->x[top + i] = i < first + BAND ? solved : rest;
  if (i / BAND == first / BAND + 1) shared->rests[i] = rest;
}

KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  LOCAL_ARRAY(memory);
  LOCAL Shared* shared = (LOCAL Shared*)memory;
  const int i = LOCAL_ID;
  Step next = FindStep(args, 0, 0);
  Fetched upcoming[2 * PER_HALF], square[2 * PER_HALF];
  Fetch(args, next, upcoming);
  for (int row = i; row < MOST_ROWS; row += THREADS) shared->x[row] = row < args->rows ? UNKNOWN(row) : 1.0;
  double sum = 0;
  while (next.top < args->rows) {
    const Step step = next;
    const bool is_diagonal = step.done == step.top;
    FOR_UNROLLED(int s = 0; s < 2 * PER_HALF; s++) square[s] = upcoming[s];
    next = FindStep(args, step.top + is_diagonal * SIDE, is_diagonal ? 0 : step.done + SIDE);
    if (next.top < args->rows) Fetch(args, next, upcoming);
    FOR_ROLLED(int q = 0; q < SIDE; q += HALF) {
      BARRIER();
      ShareHalf(args, step, q, square, shared);
      FOR_UNROLLED(int s = 0; s < PER_HALF; s++) square[s] = square[PER_HALF + s];
      BARRIER();
      if (!is_diagonal && i < SIDE) {
        FOR_UNROLLED(int p = 0; p < HALF; p++)
          sum = AddProduct(sum, shared->terms[p][i], shared->x[step.first + step.direction * (q + p)]);
        if (q && step.ends_stretch) shared->x[step.top + i] = TakeOut(shared->x[step.top + i], sum), sum = 0;
      }
      if (is_diagonal && i >= q && i < q + HALF) {
        const double d = shared->terms[i - q][i];
        shared->reciprocals[i] = IsModerate(d) ? 1.0 / d : INFINITE;  // Inf leaves no quotient moderate.
        if (i < BAND) shared->rests[i] = shared->x[step.top + i];
      }
      const int end = is_diagonal ? MIN(q + HALF, args->rows - step.top) : 0;
      FOR_ROLLED(int first = q; first < end; first += BAND) {
        BARRIER();
        if (i >= first && i < SIDE) TakeBand(shared, step.top, first);
      }
    }
  }
  BARRIER();
  for (int row = i; row < args->rows; row += THREADS) WriteUnknown(args, row, shared->x[row]);
}

#endif
