// Copies `source` to `result`, where both hold doubles and one lies in memory as the transpose of the other. It works
// in tiles of TILE x TILE, so that whole cache lines are both read and written.

#include "common/arrays.cl"

#define SOURCE(i, j) (*(GLOBAL const double*)AT(args->source, i, j))
#define RESULT(i, j) (*(GLOBAL double*)AT(args->result, i, j))
#define IS_COPIED(i, j) ((i) < args->rows && (j) < args->columns && IS_WANTED(i, j))

#if SHARERS > 1

// Copies one of 128 work-items' share of a tile of 32 x 32. At each step 32 neighbouring work-items take 4 rows of 8
// columns, which is whole sectors of memory on either side. All reads come first, so that they are under way together.
FUNCTION void CopyTile(const Arguments* args, int top, int left, int sharer) {
  const int i = top + sharer / 32 * 8 + sharer / 8 % 4, j = left + sharer % 8;
  double values[8];
  FOR_UNROLLED(int e = 0; e < 8; e++)
    values[e] = IS_COPIED(i + e % 2 * 4, j + e / 2 * 8) ? SOURCE(i + e % 2 * 4, j + e / 2 * 8) : 0;
  FOR_UNROLLED(int e = 0; e < 8; e++)
    if (IS_COPIED(i + e % 2 * 4, j + e / 2 * 8)) RESULT(i + e % 2 * 4, j + e / 2 * 8) = values[e];
}

#else

#define RUN_LENGTH 4
typedef double factor;
#include "common/runs.cl"

// Copies 8 rows of 4 columns, which takes a cache line's worth from each of the source's columns.
FUNCTION void CopyBlock(const Arguments* args, int top, int left) {
  GLOBAL const char* lines[RUN_LENGTH];
  FOR_RUN(line) lines[line] = AT(args->source, top, left + line);
  FOR_RUN(line) PREFETCH(lines[line] + 128);
  FOR_UNROLLED(int down = 0; down < 8; down += RUN_LENGTH) {
    factor_run runs[RUN_LENGTH];
    ReadSquare(runs, lines, 8 * down, FLOAT64);
    FOR_RUN(q) *(GLOBAL factor_run*)AT(args->result, top + down + q, left) = runs[q];
  }
}

FUNCTION void CopyTile(const Arguments* args, int top, int left, int sharer) {
  const bool has_runs = args->source.row == 8 && args->result.column == 8;
  const int bottom = MIN(top + TILE, args->rows), right = MIN(left + TILE, args->columns);
  for (int i = top; i < bottom; i += 8) {
    int j = left;
    for (; has_runs && i + 8 <= bottom && j + 4 <= right && IS_WANTED(i, j + 3) && IS_WANTED(i + 7, j); j += 4)
      CopyBlock(args, i, j);
    FOR_ROLLED(int row = i; row < MIN(i + 8, bottom); row++)
      FOR_ROLLED(int column = j; column < right; column++)
        if (IS_WANTED(row, column)) RESULT(row, column) = SOURCE(row, column);
  }
}

#endif

KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  const unsigned across = CEIL_DIV(args->columns, TILE);
  FOR_MY_SHARE(index, (Index)CEIL_DIV(args->rows, TILE) * across * SHARERS) {
    const unsigned tile = index / SHARERS;
    const int top = tile / across * TILE, left = tile % across * TILE;
    if (IS_WANTED(top + TILE - 1, left) || IS_WANTED(top, left + TILE - 1)) CopyTile(args, top, left, index % SHARERS);
  }
}
