// Finds each row's squared distance from the `centre`, or from the origin if there is none, with the bits of a product.
// A row may have as many segments as are joined in one group.
//
// The order of the sum leaves a row to one work-item, which on a GPU would wait for each of its loads in turn. So the
// first ROWS work-items of a group sum one tile of ROWS x TILE elements in local memory, while the last TILE fetch the
// next. The host defines both numbers. TILE divides SEGMENT.

#include "common/arrays.cl"

#define PITCH (TILE + 1)  // The padding puts the rows of a tile in different banks.

KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  LOCAL_ARRAY(memory);
  const Row centres = MakeRow(args->centre.at, args->centre.feature, args->centre.type);
  const int k = args->features, tiles = CEIL_DIV(k, TILE), column = LOCAL_ID - (THREADS - TILE);
  FOR_MY_GROUPS_SHARE(share, CEIL_DIV(args->rows, ROWS)) {
    const Index top = (Index)share * ROWS;
    double total = 0, sum = 0;
    for (int tile = 0; tile <= tiles; tile++) {
      if (column >= 0 && tile < tiles) {
        LOCAL double* next = (LOCAL double*)memory + tile % 2 * ROWS * PITCH + column;
        const int wanted = tile * TILE + column, p = MIN(wanted, k - 1);
        const double centre = args->centre.type == ABSENT ? 0 : ElementOf(centres, p);
        double x[ROWS];
        FOR_UNROLLED(int r = 0; r < ROWS; r++) {
          GLOBAL const char* row = args->data.at + MIN(top + r, args->rows - 1) * args->data.row;
          x[r] = ElementOf(MakeRow(row, args->data.feature, args->data.type), p);
        }
        FOR_UNROLLED(int r = 0; r < ROWS; r++) next[r * PITCH] = wanted < k ? x[r] - centre : 0;
      }
      if (LOCAL_ID < ROWS && tile) {
        LOCAL const double* mine = (LOCAL double*)memory + ((tile - 1) % 2 * ROWS + LOCAL_ID) * PITCH;
        FOR_UNROLLED(int p = 0; p < TILE; p++) sum = AddProduct(sum, mine[p], mine[p]);
        if (tile == tiles || tile % (SEGMENT / TILE) == 0) total = AddDoubles(total, sum), sum = 0;
      }
      MEET();
    }
    if (LOCAL_ID < ROWS && top + LOCAL_ID < args->rows)
      *(GLOBAL double*)(args->norms.at + (top + LOCAL_ID) * args->norms.row) = total;
  }
}
