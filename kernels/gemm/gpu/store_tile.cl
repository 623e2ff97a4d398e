// Stores a work-group's finished tile, whose sums lie in local memory as sums[row][SUM_PITCH].

#include "gemm/store.cl"
#include "gemm/gpu/tiles.cl"

#define SUM_PITCH (TILE_COLUMNS + 2)
#define STORES_AT_ONCE MIN(8, (TILE_ROWS * TILE_COLUMNS) / THREADS)

// Stores a tile whose sums are in local memory. Neighbouring threads store neighbours in memory, which lie along a row
// of the tile if `along_rows`, and otherwise down a column.
FUNCTION void StoreTile(const Job* job, const Target* target, Tile tile, LOCAL const double* sums,
                        const bool along_rows, const bool checked) {
  const int length = along_rows ? TILE_COLUMNS : TILE_ROWS;
  const int along = (unsigned)LOCAL_ID % length, stride = THREADS / length;
  FOR_ROLLED(int first = 0; first < TILE_ROWS * TILE_COLUMNS / THREADS; first += STORES_AT_ONCE) {
    doubleM results[STORES_AT_ONCE];
    FOR_UNROLLED(int writing = 0; writing < 2; writing++)
      FOR_UNROLLED(int s = 0; s < STORES_AT_ONCE; s++) {
        const int other = (unsigned)LOCAL_ID / length + (first + s) * stride;
        const int r = along_rows ? other : along, v = along_rows ? along : other;
        const int i = tile.top + r, j = tile.left + v;
        if (checked && (i >= job->m || j >= job->n || !IsWanted(job, i, j, 1, 1))) continue;
        if (writing) Write(job, target, i, j, 1, results[s]);
        else results[s] = Epilogue(job, target, i, j, 1, sums[r * SUM_PITCH + v]);
      }
  }
}

// Returns whether each element of a complex array can be written by one store of `bytes` bytes.
FUNCTION bool IsAligned(GLOBAL const char* at, Strides strides, const int bytes) {
  return ((size_t)at | (size_t)strides.row | (size_t)strides.column) % bytes == 0;
}

// Writes a complex result as StoreComplex does, but with one store to each array. IsAligned must hold for both.
FUNCTION void WriteAligned(const Job* job, const Target* target, int i, int j, Complex z) {
  double2 wide;
  float2 rounded;
  wide.x = z.re, wide.y = z.im, rounded.x = NARROW(z.re), rounded.y = NARROW(z.im);
  if (target->cd) *(GLOBAL double2*)AT(target->cd, job->cd, i, j) = wide;
  if (target->c) *(GLOBAL float2*)AT(target->c, job->c, i, j) = rounded;
}

// Stores alpha times a tile's complex sums, with each thread going down one column. It takes a fraction of the general
// store's instructions, which are most of the work when k is short.
FUNCTION void StoreComplexRows(const Job* job, const Target* target, Tile tile, LOCAL const double* sums,
                               Complex alpha) {
  const int v = (unsigned)LOCAL_ID % (TILE_COLUMNS / 2) * 2, j = tile.left + v;
  const int rows = j < job->n ? MIN(TILE_ROWS, job->m - tile.top) : 0;
  _Pragma("unroll 4") for (int r = (unsigned)LOCAL_ID / (TILE_COLUMNS / 2); r < rows; r += 2 * THREADS / TILE_COLUMNS) {
    const Complex sum =
        MakeComplex(AddDoubles(0.0, sums[r * SUM_PITCH + v]), AddDoubles(0.0, sums[r * SUM_PITCH + v + 1]));
    WriteAligned(job, target, tile.top + r, j >> 1, MultiplyComplex(alpha, sum));
  }
}

// Stores a tile of a complex product's final results, each of which has two neighbouring sums.
FUNCTION void StoreComplexTile(const Job* job, const Target* target, Tile tile, LOCAL const double* sums,
                               bool along_rows) {
  const bool aligned = IsAligned(target->cd, job->cd, 16) && IsAligned(target->c, job->c, 8);
  const Complex alpha = {job->scalars.alpha, job->scalars.alpha_imaginary};
  const bool only_scales =
      (alpha.re != 0 || alpha.im != 0) && job->scalars.beta == 0 && job->scalars.beta_imaginary == 0;
  if (aligned && along_rows && only_scales && !target->carry && !job->triangle_sign) {
    StoreComplexRows(job, target, tile, sums, alpha);
    return;
  }
  _Pragma("unroll 2") for (unsigned e = LOCAL_ID; e < TILE_ROWS * TILE_COLUMNS / 2; e += THREADS) {
    const int r = along_rows ? e / (TILE_COLUMNS / 2) : e % TILE_ROWS;
    const int v = 2 * (along_rows ? e % (TILE_COLUMNS / 2) : e / TILE_ROWS), i = tile.top + r, j = tile.left + v;
    if (i >= job->m || j >= job->n || !IsWanted(job, i, j, 1, 1)) continue;
    double parts[2];
    FOR_PARTS {
      const double carried = target->carry ? ReadDouble(AT(target->carry, job->carry, i, j + part)) : 0.0;
      parts[part] = AddDoubles(carried, sums[r * SUM_PITCH + v + part]);
    }
    const Complex z = ComplexEpilogue(job, target, i, j / 2, MakeComplex(parts[0], parts[1]));
    if (aligned) WriteAligned(job, target, i, j / 2, z);
    else StoreComplex(job, target, i, j / 2, z);
  }
}

// Stores a tile in the fastest way that its results allow.
FUNCTION void StoreAnyTile(const Job* job, const Target* target, Tile tile, LOCAL const double* sums) {
  const Strides strides = target->cd ? job->cd : job->c;
  const int bottom = tile.top + TILE_ROWS - 1, right = tile.left + TILE_COLUMNS - 1;
  const bool whole = bottom < job->m && right < job->n && IsWanted(job, bottom, tile.left, 1, 1) &&
                     IsWanted(job, tile.top, right, 1, 1);
  const bool along_rows = job->m == 1 || ABS(strides.row) >= ABS(strides.column);
  if (PARTS == 2 && job->final) {
    StoreComplexTile(job, target, tile, sums, along_rows);
  } else if (!along_rows) {
    StoreTile(job, target, tile, sums, false, true);
  } else if (whole && target->alpha == 1 && target->beta == 0) {
    // A constant alpha and beta save float64 operations, each of which would queue behind other warps' Mmas.
    const Target plain = {1.0, 0.0, target->carry, 0, target->cd, target->c};
    StoreTile(job, &plain, tile, sums, true, false);
  } else {
    StoreTile(job, target, tile, sums, true, true);
  }
}
