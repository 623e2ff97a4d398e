// Tears the tridiagonal matrix into the blocks of the tree's last level, and diagonalises each by the implicit QL method
// with Wilkinson's shift. A block's eigenvectors become the rows of the same block of `vectors`, in no special order.

#include "linalg/eigh/workspace.cl"

#define MOST_SWEEPS (30 * LEAF_ROWS)  // About two for each eigenvalue are usual.

typedef struct {
  doubleM vectors[LEAF_ROWS][LEAF_ROWS / M];
  double d[LEAF_ROWS], e[LEAF_ROWS];  // e[i] couples i and i + 1.
  int size;
} Leaf;

// Rotates the vectors i and i + 1.
FUNCTION void RotateVectors(Leaf* leaf, int i, double cosine, double sine) {
  for (int j = 0; j * M < leaf->size; j++) {
    const doubleM x = leaf->vectors[i][j], y = leaf->vectors[i + 1][j];
    leaf->vectors[i][j] = cosine * x - sine * y, leaf->vectors[i + 1][j] = sine * x + cosine * y;
  }
}

// Takes one QL step on the rows from `top` to `bottom`, by chasing a bulge upward. Two rows are diagonalised outright by
// a Jacobi rotation, whose sine and cosine are equal if the two diagonal elements are.
FUNCTION void TakeStep(Leaf* leaf, int top, int bottom) {
  double *d = leaf->d, *e = leaf->e;
  const double ratio = (d[top + 1] - d[top]) / (2 * e[top]), root = sqrt(ratio * ratio + 1);
  const double tangent = 1 / (ratio < 0 ? ratio - root : ratio + root), to_shift = tangent * e[top];
  if (bottom == top + 1) {
    const double cosine = 1 / sqrt(tangent * tangent + 1);
    d[top] -= to_shift, d[bottom] += to_shift, e[top] = e[bottom] = 0;
    RotateVectors(leaf, top, cosine, tangent * cosine);
    return;
  }
  double pivot = d[bottom] - d[top] + to_shift;
  double sine = 1, cosine = 1, moved = 0;
  int i = bottom;
  for (; i > top; i--) {
    const double bulge = sine * e[i - 1], coupling = cosine * e[i - 1], squares = bulge * bulge + pivot * pivot;
    if (squares < 0x1p-900) {  // The matrix has split here.
      pivot = 0;
      break;
    }
    e[i] = sqrt(squares), sine = bulge / e[i], cosine = pivot / e[i];
    const double lower = d[i] - moved, mixed = (d[i - 1] - lower) * sine + 2 * cosine * coupling;
    moved = sine * mixed, d[i] = lower + moved, pivot = cosine * mixed - coupling;
    RotateVectors(leaf, i - 1, cosine, sine);
  }
  d[i] -= moved, e[i] = pivot, e[bottom] = 0;
}

// Diagonalises a leaf, and returns whether the method converged.
FUNCTION bool Diagonalise(Leaf* leaf) {
  double largest = NEGLIGIBLE;
  for (int i = 0; i < leaf->size; i++) largest = MAX(largest, MAX(MAGNITUDE(leaf->d[i]), MAGNITUDE(leaf->e[i])));
  for (int top = 0, sweeps = 0; top < leaf->size;) {
    int bottom = top;
    while (MAGNITUDE(leaf->e[bottom]) > 0x1p-53 * largest) bottom++;
    if (bottom == top) top++;
    else if (sweeps++ == MOST_SWEEPS) return false;
    else TakeStep(leaf, top, bottom);
  }
  return true;
}

KERNEL FULL_WIDTH void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  FOR_MY_SHARE(block, 1 << args->level) {
    const int start = BLOCK_START(block, args->level), size = BLOCK_START(block + 1, args->level) - start;
    GLOBAL double *values = DOUBLES(VALUES) + start, *couplings = DOUBLES(COUPLINGS) + start;
    Leaf leaf;
    leaf.size = size;
    for (int i = 0; i < size; i++) {
      leaf.d[i] = values[i], leaf.e[i] = i + 1 < size ? couplings[i + 1] : 0;
      for (int j = 0; j < LEAF_ROWS / M; j++) leaf.vectors[i][j] = (doubleM)(0);
      LANE_OF(leaf.vectors[i][i / M], i % M) = 1;
    }
    leaf.d[0] -= MAGNITUDE(couplings[0]), leaf.d[size - 1] -= MAGNITUDE(couplings[size]);
    if (!Diagonalise(&leaf)) *DOUBLES(SCALE) = NOT_A_NUMBER;
    for (int i = 0; i < size; i++) {
      values[i] = leaf.d[i];
      for (int j = 0; j < size; j++) ROW(args->vectors, start + i)[start + j] = LANE_OF(leaf.vectors[i][j / M], j % M);
    }
  }
}
