// Assigns tiles of the result, each TILE_ROWS x TILE_COLUMNS, to a GPU's work-groups.

#include "gemm/job.cl"

// Tiles go down a band of this many tile rows before they move right. The work-groups that run together
// then cover a near square, and share their operands in L2.
#define BAND (2048 / MAX(TILE_ROWS, 128))

typedef struct {
  unsigned task;
  int top, left;
} Tile;

// Returns tile number `among_all` of the launch, whose tasks each have `rows` x `columns` results.
FUNCTION Tile PlaceTile(unsigned among_all, int rows, int columns) {
  const unsigned down = CEIL_DIV(rows, TILE_ROWS), across = CEIL_DIV(columns, TILE_COLUMNS);
  const unsigned number = among_all % (down * across), band_top = number / (BAND * across) * BAND;
  const unsigned height = MIN(BAND, down - band_top), in_band = number - band_top * across;
  const Tile tile = {among_all / (down * across), (int)(band_top + in_band % height) * TILE_ROWS,
                     (int)(in_band / height) * TILE_COLUMNS};
  return tile;
}
