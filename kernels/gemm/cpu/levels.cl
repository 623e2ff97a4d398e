// Adds the terms of a block of results to their Superaccumulators with no rounding, a vector of terms at a time.
//
// The terms are first split among a few doubles, called levels. A stretch of up to 2⁸ terms, each at most 2^e in size,
// passes through a row of levels that start from these offsets:
//
//   term -> [ 1.5 * 2^(e + 9) ] -> [ 1.5 * 2^(e + 9 - 44) ] -> ... -> [ 0 ]
//
// A level's offset outweighs the terms, so the level keeps its exponent. It holds those bits of a term for which it has
// room, and passes on exactly what is left, which after the first is at most 2^(e - 44). The last level is a plain sum.
// That is exact if what reaches it spans at most 45 bits, so the range of the two lines sets the number of levels.
//
// The host defines ROWS and COLUMNS, the sides of a block.

#include "gemm/cpu/panels.cl"
#include "common/estimate.cl"
#include "common/superaccumulator.cl"

#define STRETCH_BITS 8
#define STRETCH (1 << STRETCH_BITS)
#define LEVEL_BITS (52 - STRETCH_BITS)
#define MOST_LEVELS 13  // not counting the plain sum; enough for lines that span all floats
// Loops over the positions of the bits that are set in a word, lowest first.
#define FOR_BITS(bit, word) \
  for (unsigned rest = (word), bit; rest && (bit = __builtin_ctz(rest), true); rest &= rest - 1)

typedef double Doubles __attribute__((ext_vector_type(VECTOR_WIDTH), aligned(8)));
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

// Returns the sum of a vector's lanes. Together they stay within a level's room, so they add up exactly in any order.
FUNCTION double AddLanes(Doubles x) {
#pragma clang fp reassociate(on)
  double sum = x[0];
  FOR_UNROLLED(int lane = 1; lane < VECTOR_WIDTH; lane++) sum += x[lane];
  return sum;
}

// Adds the products x[p] * y[p], each below 2^top in size, by way of `count` levels and the plain sum.
FUNCTION void AddByLevels(Superaccumulator* sum, const double* x, const double* y, int depth, int top,
                          const int count) {
  Doubles levels[MOST_LEVELS], last = 0;
#define FOR_LEVELS                                          \
  FOR_UNROLLED(int level = 0; level < MOST_LEVELS; level++) \
    if (level < count)
#define OFFSET (1.5 * PowerOfTwo(top + STRETCH_BITS + 1 - level * LEVEL_BITS))
  FOR_LEVELS
    levels[level] = OFFSET;
  for (int p = 0; p < depth; p += VECTOR_WIDTH) {
    Doubles left = *(const Doubles*)(x + p) * *(const Doubles*)(y + p);
    FOR_LEVELS {
      const Doubles before = levels[level];
      levels[level] += left;
      left += before - levels[level];
    }
    last += left;
  }
  FOR_LEVELS
    AddExactly(sum, AddLanes(levels[level] - OFFSET));
  AddExactly(sum, AddLanes(last));
}

// Adds products that are below 2^top in size and are multiples of 2^bottom, with enough levels for that range.
FUNCTION void AddStretch(Superaccumulator* sum, const double* x, const double* y, int depth, int top, int bottom) {
  const int count = (top - bottom - 2) / LEVEL_BITS;
#define UP_TO(most) count <= most ? AddByLevels(sum, x, y, depth, top, most)
  UP_TO(1) : UP_TO(2) : UP_TO(3) : UP_TO(4) : UP_TO(6) : AddByLevels(sum, x, y, depth, top, MOST_LEVELS);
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
        if (MAX(of_x[r].top, of_y[c].top) <= 1024)
          AddStretch(&sums[r][c], x[r], y[c], depth, of_x[r].top + of_y[c].top, of_x[r].bottom + of_y[c].bottom);
        else
          for (int p = 0; p < depth; p++)
            if (IsTerm(job, Advance(a, r, first), Advance(b, c, first), p)) AddExactly(&sums[r][c], x[r][p] * y[c][p]);
      }
  }
}
