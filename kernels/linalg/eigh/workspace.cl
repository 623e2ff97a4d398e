// What the kernels of eigh share: their table of vectors, the tree of blocks, and sums whose order suits any CPU.
// docs/reference/eigh.md has the method, and sdgemm/linalg/eigen/kernels.py says what each row of the table holds.
//
// The matrices and the table have one width, which is a multiple of LANES and exceeds the order. A work-group has one
// work-item. No multiplication is fused with an addition.

#include "common/arrays.cl"

#define ROW(array, i) ((GLOBAL double*)((array).at + (i) * (array).row))
#define DOUBLES(name) ((GLOBAL double*)(args->table.at + (name) * args->table.field))
#define INTEGERS(name) ((GLOBAL int*)DOUBLES(name))

#define NEGLIGIBLE 0x1p-150  // Beside the scaled matrix this is as good as zero, yet its fourth power is normal.
#define NOT_A_NUMBER DOUBLE_FROM_BITS(0x7ff8000000000000)
#define MAGNITUDE(x) DOUBLE_FROM_BITS(BITS_OF_DOUBLE(x) & 0x7fffffffffffffff)

#if M == 1
typedef double unaligned_double;
#endif
#define VECTOR_AT(pointer) (*(GLOBAL unaligned_double*)(pointer))

// Term i of a sum goes to lane i % LANES, however many lanes the processor's own vectors have.
#define VECTORS (LANES / M)
#define FOR_EACH_VECTOR(v) FOR_UNROLLED(int v = 0; v < VECTORS; v++)
typedef union {
  doubleM vector[VECTORS];
  double lane[LANES];
} Lanes;

FUNCTION void SetLanes(Lanes* x, double value) { FOR_EACH_VECTOR(v) x->vector[v] = (doubleM)(value); }

// Joins the eight lanes by halves.
#define JOINED(x, op) \
  (((x.lane[0] op x.lane[4])op(x.lane[2] op x.lane[6]))op((x.lane[1] op x.lane[5])op(x.lane[3] op x.lane[7])))

FUNCTION double Dot(GLOBAL const double* x, GLOBAL const double* y, int count) {
  Lanes sums;
  SetLanes(&sums, 0);
  int i = 0;
  for (; i + LANES <= count; i += LANES)
    FOR_EACH_VECTOR(v) sums.vector[v] += VECTOR_AT(x + i + v * M) * VECTOR_AT(y + i + v * M);
  Lanes all = sums;  // Indexing a copy lets the loop above keep its sums in registers.
  for (int lane = 0; i < count; i++, lane++) all.lane[lane] += x[i] * y[i];
  return JOINED(all, +);
}

// Level l of the tree cuts the indices into 2^l blocks. These give a block's first index, and an index's block.
#define BLOCK_START(block, level) ((int)((Index)(block) * args->order >> (level)))
#define BLOCK_OF(index, level) ((int)(((((Index)(index) + 1) << (level)) - 1) / args->order))
