// Reduces a symmetric matrix to tridiagonal form by Householder reflections, from its last row up.
//
// Row m gives the reflector I - tau v v', which acts on the leading m x m block A as A - v w' - w v', where w comes
// from A v. That update is put off until the next reflector is known. One sweep over the triangle then both applies it
// and forms the next A v, so that each element is read and written once for each reflector.
//
//     D                D  a LANES x LANES block on the diagonal, of which both halves are kept
//     x D              x  a block that serves for its transpose too
//     x x D
//
// v and w are zero beyond their ends, so the loops run over whole blocks. Each band of BAND_ROWS rows adds its share of
// A v into a vector of its own, and so threads can take the bands in any order.

#include "linalg/eigh/workspace.cl"

#define ROWS_AT_ONCE 4  // They share their loads of the vectors.

// Sweeps one band of the leading m x m block.
FUNCTION void SweepBand(const Arguments* args, int m, int band) {
  GLOBAL const double *v = ROW(args->reflectors, m), *old_v = ROW(args->reflectors, m + 1), *w = DOUBLES(UPDATE);
  GLOBAL double* share = DOUBLES(BAND_SHARES + band);
  const int first = band * BAND_ROWS, end = MIN(m, first + BAND_ROWS);
  for (int j = 0; j < end; j += M) VECTOR_AT(share + j) = (doubleM)(0);
  for (int i = first; i < end; i += ROWS_AT_ONCE) {
    GLOBAL double* rows[ROWS_AT_ONCE];
    double v_i[ROWS_AT_ONCE], old_v_i[ROWS_AT_ONCE], w_i[ROWS_AT_ONCE];
    Lanes dots[ROWS_AT_ONCE];
    FOR_UNROLLED(int r = 0; r < ROWS_AT_ONCE; r++) {
      rows[r] = ROW(args->matrix, i + r), v_i[r] = v[i + r], old_v_i[r] = old_v[i + r], w_i[r] = w[i + r];
      SetLanes(dots + r, 0);
    }
    const int diagonal = i - i % LANES;
    for (int block = 0; block <= diagonal; block += LANES) {
      FOR_EACH_VECTOR(part) {
        const int j = block + part * M;
        const doubleM v_j = VECTOR_AT(v + j), old_v_j = VECTOR_AT(old_v + j), w_j = VECTOR_AT(w + j);
        doubleM sum = VECTOR_AT(share + j);
        FOR_UNROLLED(int r = 0; r < ROWS_AT_ONCE; r++) {
          const doubleM a = VECTOR_AT(rows[r] + j) - (old_v_i[r] * w_j + w_i[r] * old_v_j);
          VECTOR_AT(rows[r] + j) = a;
          dots[r].vector[part] += a * v_j;
          sum += a * v_i[r];
        }
        if (block < diagonal) VECTOR_AT(share + j) = sum;
      }
    }
    FOR_UNROLLED(int r = 0; r < ROWS_AT_ONCE; r++) share[i + r] = JOINED(dots[r], +);
  }
}

// Forms the w of row m's reflector from the bands' shares of A v.
FUNCTION void FormUpdate(const Arguments* args, int m) {
  GLOBAL const double* v = ROW(args->reflectors, m);
  GLOBAL double* w = DOUBLES(UPDATE);
  const double tau = DOUBLES(TAU)[m];
  const int bands = CEIL_DIV(m, BAND_ROWS);
  for (int j = 0; j < m; j += M) {
    doubleM sum = (doubleM)(0);
    for (int band = j / BAND_ROWS; band < bands; band++) sum += VECTOR_AT(DOUBLES(BAND_SHARES + band) + j);
    VECTOR_AT(w + j) = tau * sum;
  }
  const double along_v = 0.5 * tau * Dot(w, v, m);
  for (int j = 0; j < m; j += M) VECTOR_AT(w + j) -= along_v * VECTOR_AT(v + j);
  for (int j = m; j % LANES; j++) w[j] = 0;
}

// Brings row m up to date, and finds its reflector and its two elements of the tridiagonal matrix.
FUNCTION void Reflect(const Arguments* args, int m) {
  if (m + 1 < args->order) FormUpdate(args, m + 1);
  GLOBAL const double *old_v = ROW(args->reflectors, m + 1), *w = DOUBLES(UPDATE);
  GLOBAL double *row = ROW(args->matrix, m), *v = ROW(args->reflectors, m);
  for (int j = 0; j <= m; j += M) VECTOR_AT(row + j) -= old_v[m] * VECTOR_AT(w + j) + w[m] * VECTOR_AT(old_v + j);
  DOUBLES(VALUES)[m] = row[m];
  if (m == 0) return;
  const double alpha = row[m - 1], squares = Dot(row, row, m - 1);
  DOUBLES(COUPLINGS)[m] = alpha;
  if (squares <= NEGLIGIBLE * NEGLIGIBLE) return;  // v and tau stay zero.
  const double length = sqrt(alpha * alpha + squares), beta = alpha < 0 ? length : -length;
  for (int j = 0; j < m - 1; j++) v[j] = row[j] / (alpha - beta);
  v[m - 1] = 1;
  DOUBLES(COUPLINGS)[m] = beta, DOUBLES(TAU)[m] = (beta - alpha) / beta;
}

KERNEL FULL_WIDTH void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  GLOBAL int* rows_left = INTEGERS(ROWS_LEFT);
  if (args->stage == SWEEP) {
    const int m = *rows_left, bands = CEIL_DIV(m, BAND_ROWS);
    FOR_MY_SHARE(turn, bands) SweepBand(args, m, bands - 1 - (int)turn);  // The longest bands go first.
    return;
  }
  FOR_MY_SHARE(only, 1) {
    while (*rows_left) {
      const int m = --*rows_left;
      Reflect(args, m);
      if (args->stage == REFLECT) break;
      for (int band = 0; band * BAND_ROWS < m; band++) SweepBand(args, m, band);
    }
  }
}
