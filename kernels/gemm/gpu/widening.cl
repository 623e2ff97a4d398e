// Widens floats to doubles with integer instructions. float-product must widen every product, and NVIDIA's conversion
// unit does only 16 a cycle in each compute unit. So with CONVERTED below 8, only that many products in eight go
// through that unit, and the others have their bits moved:
//
//   float   s eeeeeeee fffffffffffffffffffffff
//   double  s 000eeeeeeee fffffffffffffffffffffff 00000000000000000000000000000
//
// That double is the float times 2^-896, subnormals included, and the fused multiply-add takes the factor out exactly.
// Inf and NaN would come out finite, so a stage in which a product could be either uses only the conversion unit.

#include "gemm/gpu/pipeline.cl"

// Returns sum + (double)product, for a finite product.
FUNCTION double AddWidened(double sum, float product) {
  const int bits = BITS_OF_FLOAT(product);
#if PTX_ARCH  // The compiler would turn this one multiplication into two shifts.
  Index moved;
  asm("mul.wide.s32 %0, %1, 0x20000000;" : "=l"(moved) : "r"(bits));
#else
  const Index moved = (Index)bits * 0x20000000;
#endif
  return fma(DOUBLE_FROM_BITS(moved & 0x8fffffffffffffff), 0x1p896, sum);
}

// Returns the bits of the largest magnitude among the cells that this thread copied into one operand's tile. The
// operand must be packed, so that it was copied four cells at a time.
FUNCTION unsigned LargestCopied(LOCAL const char* tile, Feed feed, OPERAND) {
  unsigned largest = 0;
  FOR_UNROLLED(int c = 0; c < COPIES(4); c++) {
    if (TILE_K < RUNS_AT_ONCE(4) && feed.to >= TILE_K * PITCH(lines, false)) continue;
    const uint4 x = *(LOCAL const uint4*)(tile + 4 * (feed.to + c * RUNS_AT_ONCE(4) * PITCH(lines, false)));
    largest = MAX(largest, MAX(MAX(x.x << 1, x.y << 1), MAX(x.z << 1, x.w << 1)));
  }
  return largest >> 1;
}

// Counts the threads that copied NaN, or a factor of 2^63 or more, to this place in the ring. It returns the count's
// address, which may be read after a barrier. The counts lie after the ring, and are cleared only at the start.
FUNCTION LOCAL unsigned* CountHugeFactors(const Pipeline* pipeline, LOCAL char* ring, LOCAL const char* stage) {
  LOCAL unsigned* count = (LOCAL unsigned*)(ring + STAGES * STAGE_BYTES) + (unsigned)(stage - ring) / STAGE_BYTES;
  const unsigned a = LargestCopied(stage, pipeline->a, OPERAND_A),
                 b = LargestCopied(stage + A_BYTES, pipeline->b, OPERAND_B);
  if (MAX(a, b) >= (127u + 63) << 23) ATOMIC_ADD(count, 1);
  return count;
}

FUNCTION void ClearCounts(LOCAL char* ring) {
  if (LOCAL_ID < STAGES) ((LOCAL unsigned*)(ring + STAGES * STAGE_BYTES))[LOCAL_ID] = 0;
}
