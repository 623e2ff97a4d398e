// float-product must widen every product, and NVIDIA's converter does only 16 a cycle in each compute unit. So with
// CONVERTED below 8, only that many products in eight go through it, and integer instructions widen the rest:
//
//   float   s eeeeeeee fffffffffffffffffffffff
//   double  s 000eeeeeeee fffffffffffffffffffffff 00000000000000000000000000000
//
// That double is the float times 2^-896, subnormals included, and the fused multiply-add takes the factor out exactly.
// Inf and NaN would come out finite, so a stage in which a product could be one takes the converter alone.

#include "gemm/gpu/pipeline.cl"

FUNCTION double AddWidened(double sum, float product) {
  const int bits = BITS_OF_FLOAT(product);
#if PTX_ARCH  // The compiler would make it two shifts.
  Index moved;
  asm("mul.wide.s32 %0, %1, 0x20000000;" : "=l"(moved) : "r"(bits));
#else
  const Index moved = (Index)bits * 0x20000000;
#endif
  return fma(DOUBLE_FROM_BITS(moved & 0x8fffffffffffffff), 0x1p896, sum);
}

// The bits of the largest magnitude among the cells that this thread copied, four at a time, into a tile of a panel.
FUNCTION unsigned LargestCopied(LOCAL const char* tile, Feed feed, OPERAND) {
  unsigned largest = 0;
  UNROLL for (int c = 0; c < COPIES(4); c++) {
    if (TILE_K < RUNS_AT_ONCE(4) && feed.to >= TILE_K * PITCH(lines, false)) continue;
    const uint4 x = *(LOCAL const uint4*)(tile + 4 * (feed.to + c * RUNS_AT_ONCE(4) * PITCH(lines, false)));
    largest = MAX(largest, MAX(MAX(x.x << 1, x.y << 1), MAX(x.z << 1, x.w << 1)));
  }
  return largest >> 1;
}

// Counts, for the stage's place in the ring, the threads that have seen a factor of 2^63 or more, or NaN.
FUNCTION LOCAL unsigned* CountHugeFactors(const Pipeline* pipeline, LOCAL char* ring, LOCAL const char* stage) {
  LOCAL unsigned* count = (LOCAL unsigned*)(ring + STAGES * STAGE_BYTES) + (unsigned)(stage - ring) / STAGE_BYTES;
  const unsigned a = LargestCopied(stage, pipeline->a, OPERAND_A), b = LargestCopied(stage + A_BYTES, pipeline->b, OPERAND_B);
  if (MAX(a, b) >= (127u + 63) << 23) ATOMIC_ADD(count, 1);
  return count;
}

FUNCTION void ClearCounts(LOCAL char* ring) {
  if (LOCAL_ID < STAGES) ((LOCAL unsigned*)(ring + STAGES * STAGE_BYTES))[LOCAL_ID] = 0;
}
