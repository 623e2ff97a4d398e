// Defines Mma, C += A x B, for the int8 matrix instructions whose operands are in registers, four elements to each. All
// the lanes of a team must call it together.
//
//   NVIDIA's mma.sync.m16n8k32, 32 lanes; g = lane / 4, t = lane % 4
//        A     k = 4t ...   16 + 4t ...        B           column g        C      column 2t   2t + 1
//     row g       a[0]         a[2]         k = 4t ...       b[0]       row g       c[0]       c[1]
//     row g + 8   a[1]         a[3]         16 + 4t ...      b[1]       row g + 8   c[2]       c[3]
//
//   AMD's v_mfma_i32_16x16x16i8, 64 lanes; g = lane / 16, t = lane % 16
//        A     k = 4g ...                      B           column t        C           column t
//     row t       a[0]                      k = 4g ...       b[0]       row 4g + e       c[e]

#include "gemm/int8/int8_frame.cl"

#if EMULATED

// Each unrolled copy of the emulation's barriers would cost PoCL seconds to compile.
#define UNROLL_MMA NO_UNROLL

// Emulates the instruction on any device, with the same layout. The lanes pass their operands through `exchange`, which
// has (MMA_M + MMA_N) x MMA_K bytes for each team. The whole work-group must call it together.
FUNCTION void Mma(int* c, const unsigned* a, const unsigned* b, LOCAL char* exchange) {
  LOCAL signed char *rows = (LOCAL signed char*)exchange + TEAM * (MMA_M + MMA_N) * MMA_K,
                    *columns = rows + MMA_M * MMA_K;
  for (int byte = 0; byte < 4; byte++) {
    for (int e = 0; e < A_REGISTERS; e++) rows[A_ROW(LANE, e) * MMA_K + A_K(LANE, e, byte)] = a[e] >> 8 * byte;
    for (int e = 0; e < B_REGISTERS; e++) columns[B_COLUMN(LANE, e) * MMA_K + B_K(LANE, e, byte)] = b[e] >> 8 * byte;
  }
  BARRIER();
  for (int e = 0; e < C_REGISTERS; e++)
    for (int p = 0; p < MMA_K; p++) c[e] += rows[C_ROW(LANE, e) * MMA_K + p] * columns[C_COLUMN(LANE, e) * MMA_K + p];
  BARRIER();
}

#else

#define UNROLL_MMA UNROLL

FUNCTION void Mma(int* c, const unsigned* a, const unsigned* b, LOCAL char* exchange) {
#if PTX_ARCH
  asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
               : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#else
  const int4 sums = __builtin_amdgcn_mfma_i32_16x16x16i8(a[0], b[0], (int4)(c[0], c[1], c[2], c[3]), 0, 0, 0);
  c[0] = sums.x, c[1] = sums.y, c[2] = sums.z, c[3] = sums.w;
#endif
}

#endif
