// Factorises the `width` columns of `matrix` that start at `first`, with partial pivoting, on one core of a CPU. Whole
// rows of the matrix are swapped, and the elements of `order` with them. With no `order`, none are. A pivot of 0 stays
// on the diagonal, and divides nothing.
//
// The panel is copied into `scratch`, in tiles of TILE rows that are each laid out as [column][row]. Columns are then
// finished from left to right, so each step reads the earlier ones in one sweep and writes only its own.

#include "linalg/contiguous.cl"

#define TILE PANEL_COLUMNS  // So the first tile holds all of U.
#define PANEL(i, j) panel[(Index)((unsigned)(i) / TILE) * (TILE * TILE) + (j) * TILE + (unsigned)(i) % TILE]
#define FOR_VECTORS(v) FOR_UNROLLED(int v = 0; v < TILE / M; v++)
// This stands for `for`, where the compiler would use gathers and scatters, which many processors run slowly.
#define FOR_SCALARS _Pragma("clang loop vectorize(disable) unroll_count(4)") for

// Subtracts the earlier columns' parts from column j of the first tile, where each row of U is needed for the next.
FULL_WIDTH FUNCTION void UpdateFirstTile(GLOBAL double* panel, int j) {
  double u[TILE];
  for (int p = 0; p < j; p++) {
    const doubleM factor = -(u[p] = PANEL(p, j));
    FOR_VECTORS(v) STORE(&PANEL(v * M, j), AddProduct(LOAD(&PANEL(v * M, j)), LOAD(&PANEL(v * M, p)), factor));
  }
  for (int p = 0; p < j; p++) PANEL(p, j) = u[p];
}

// Does the same for a later tile, and returns the largest magnitude that results.
FULL_WIDTH FUNCTION double UpdateTile(GLOBAL const double* panel, GLOBAL double* tile, int j) {
  doubleM rest[TILE / M], largest = 0;
  FOR_VECTORS(v) rest[v] = LOAD(tile + j * TILE + v * M);
  FOR_ROLLED(int p = 0; p < j; p++)
    FOR_VECTORS(v) rest[v] = AddProduct(rest[v], LOAD(tile + p * TILE + v * M), (doubleM)-PANEL(p, j));
  FOR_VECTORS(v) {
    STORE(tile + j * TILE + v * M, rest[v]);
    const doubleM size = MAGNITUDE(rest[v]);
    largest = MAX(size, largest);
  }
  double most = 0;
  FOR_UNROLLED(int lane = 0; lane < M; lane++) most = MAX(largest[lane], most);
  return most;
}

// Updates column j, and returns the first row from j on whose element is largest.
FULL_WIDTH FUNCTION int UpdateAndFindPivot(GLOBAL double* panel, int rows, int j) {
  UpdateFirstTile(panel, j);
  int pivot = j;
  double largest = 0;
  for (int top = 0; top < rows; top += TILE) {
    if (top && !(UpdateTile(panel, &PANEL(top, 0), j) > largest)) continue;
    for (int i = MAX(top, j); i < MIN(top + TILE, rows); i++)
      if (ABS(PANEL(i, j)) > largest) largest = ABS(PANEL(i, j)), pivot = i;
  }
  return pivot;
}

#define SWAP(type, x, y) \
  do {                   \
    const type kept = x; \
    x = y, y = kept;     \
  } while (0)

FULL_WIDTH FUNCTION void SwapRows(const Arguments* args, GLOBAL double* panel, int i, int other) {
  GLOBAL double *x = DOUBLES_IN_ROW(args->matrix, i), *y = DOUBLES_IN_ROW(args->matrix, other);
  for (int j = 0; j < args->columns; j++) SWAP(double, x[j], y[j]);
  for (int j = 0; j < args->width; j++) SWAP(double, PANEL(i, j), PANEL(other, j));
  GLOBAL int* order = (GLOBAL int*)args->order.at;
  SWAP(int, order[i], order[other]);
}

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  GLOBAL double* panel = (GLOBAL double*)args->scratch.at;
  const int rows = args->rows, width = args->width;
  FOR_MY_SHARE(only, 1) {
    for (int i = 0; i < CEIL_DIV(rows, TILE) * TILE; i++) {
      GLOBAL const double* row = DOUBLES_IN_ROW(args->matrix, MIN(i, rows - 1)) + args->first;
      GLOBAL const double* ahead = DOUBLES_IN_ROW(args->matrix, MIN(i + 8, rows - 1)) + args->first;
      for (int j = 0; j < width; j += 8) PREFETCH(ahead + j);
      FOR_SCALARS(int j = 0; j < width; j++) PANEL(i, j) = i < rows ? row[j] : 0;
    }
    for (int j = 0; j < width; j++) {
      const int chosen = UpdateAndFindPivot(panel, rows, j);
      if (chosen != j && args->order.type != ABSENT) SwapRows(args, panel, j, chosen);
      const double pivot = PANEL(j, j);
      if (pivot == 0) continue;
      for (int i = j + 1; i < MIN(TILE, rows); i++) PANEL(i, j) /= pivot;
      FOR_ROLLED(int i = TILE; i < rows; i += M) STORE(&PANEL(i, j), LOAD(&PANEL(i, j)) / pivot);
    }
    for (int i = 0; i < rows; i++) {
      GLOBAL double* row = DOUBLES_IN_ROW(args->matrix, i) + args->first;
      FOR_SCALARS(int j = 0; j < width; j++) row[j] = PANEL(i, j);
    }
  }
}
