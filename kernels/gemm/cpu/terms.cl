// Adds the terms of a block of results to their Superaccumulators on the native engine, by way of levels
// (gemm/exact/levels.cl). The host defines ROWS and COLUMNS, the sides of a block.

#include "gemm/cpu/panels.cl"
#include "gemm/exact/levels.cl"

// Loops over the positions of the bits that are set in a word, lowest first.
#define FOR_BITS(bit, word) \
  for (unsigned rest = (word), bit; rest && (bit = __builtin_ctz(rest), true); rest &= rest - 1)

typedef unsigned Words __attribute__((ext_vector_type(2 * VECTOR_WIDTH), aligned(8)));

// Every element of a line is below 2^top in size, and a multiple of 2^bottom. With Inf or NaN, top is above 1024.
typedef struct {
  int top, bottom;
} Range;

// Returns the Range of a line of widened floats, from the upper word of each double. Subtracting 1 wraps a zero round
// to the largest word, so that zeros do not count as the smallest element.
FUNCTION Range FindRange(const double* line, int depth) {
  Words most = 0, least = ~0u;
  for (int p = 0; p < depth; p += VECTOR_WIDTH) {
    const Words size = *(const Words*)(line + p) & 0x7fffffffu;
    most = __builtin_elementwise_max(most, size), least = __builtin_elementwise_min(least, size - 1);
  }
  const unsigned largest = __builtin_reduce_max(most.odd), smallest = __builtin_reduce_min(least.odd);
  return largest ? (Range){(int)(largest >> 20) - 1022, (int)((smallest + 1) >> 20) - 1023 - 23} : (Range){0, 0};
}

// Reads each line into a row of `to`, with zeros up to a whole vector, and finds its Range. The packer may write one
// run past the last row.
FUNCTION void ReadLines(double (*to)[STRETCH], Range* ranges, Source from, int lines, int depth, int type) {
  if (IS_PLAIN(type) && from.k != SIZE_OF(type)) {
    // The lines lie across k, so they are packed as one panel, with the roles of lines and k exchanged.
    const Source turned = {from.at, from.k, from.line};
    PACK((Panels){*to, STRETCH, 0}, turned, depth, lines, type);
  } else if (!IS_COMPLEX(type)) {
    PACK((Panels){*to, 1, STRETCH}, from, lines, depth, type);
  } else {  // The packer is of no use here, since it writes a complex column's two lines together.
    for (int line = 0; line < lines; line++)
      for (int p = 0; p < depth; p++) to[line][p] = ReadFactor(Advance(from, line, p), type);
  }
  for (int line = 0; line < lines; line++) {
    for (int p = depth; p % VECTOR_WIDTH; p++) to[line][p] = 0;
    ranges[line] = FindRange(to[line], depth);
  }
}

// A worker's memory for one block: a stretch of each line, and the sums.
typedef struct {
  _Alignas(64) double lines[ROWS + COLUMNS + 1][STRETCH];
  Superaccumulator sums[ROWS][COLUMNS];
} ExactBlock;

// Adds k terms to each of a block's sums that is `wanted`, which has a word for each row, with a bit for each column.
// The sources stand at the block's corner.
static __attribute__((noinline)) void AddTerms(ExactBlock* restrict block, const unsigned* wanted, const Job* job,
                                               Source a, Source b, int k) {
  unsigned rows = 0, columns = 0;
  for (int r = 0; r < ROWS; r++) rows |= (wanted[r] != 0) << r, columns |= wanted[r];
  if (!rows) return;
  const int top = __builtin_ctz(rows), bottom = 32 - __builtin_clz(rows), left = __builtin_ctz(columns),
            right = 32 - __builtin_clz(columns);
  double (*x)[STRETCH] = block->lines, (*y)[STRETCH] = block->lines + ROWS;
  Superaccumulator (*sums)[COLUMNS] = block->sums;
  Range of_x[ROWS], of_y[COLUMNS];
  for (int first = 0; first < k; first += STRETCH) {
    const int depth = MIN(STRETCH, k - first);
    ReadLines(x + top, of_x + top, Advance(a, top, first), bottom - top, depth, TYPE_A);
    ReadLines(y + left, of_y + left, Advance(b, left, first), right - left, depth, TYPE_B);
    int ahead = first + STRETCH;
    for (int r = top; r < bottom; r++)
      FOR_BITS(c, wanted[r]) {
        // Each result of the block prefetches a part of the next stretch, which helps where lines lie across k.
        for (int turn = 0; turn < STRETCH / (ROWS * COLUMNS) && ahead < k; turn++, ahead++) {
          PREFETCH_TO_L2(Advance(a, top, ahead).at), PREFETCH_TO_L2(Advance(a, bottom - 1, ahead).at);
          PREFETCH_TO_L2(Advance(b, left, ahead).at), PREFETCH_TO_L2(Advance(b, right - 1, ahead).at);
        }
        const Range terms = {of_x[r].top + of_y[c].top, of_x[r].bottom + of_y[c].bottom};
        if (MAX(of_x[r].top, of_y[c].top) <= 1024)
          AddStretch(&sums[r][c], x[r], y[c], depth, terms.top, LevelsFor(terms.top, terms.bottom));
        else
          for (int p = 0; p < depth; p++)
            if (IsTerm(job, Advance(a, r, first), Advance(b, c, first), p)) AddExactly(&sums[r][c], x[r][p] * y[c][p]);
      }
  }
}
