// Defines Wgmma, Hopper's warpgroup instruction: C += A x B, with A 64 x 32 and B 32 x MMA_N. Both are read from local
// memory, where they lie as the lines of a slab (planes.cl). C is in the registers of 128 lanes, which must call it
// together. With w = lane / 32, g = lane % 32 / 4 and t = lane % 4:
//
//        C              column 8n + 2t   8n + 2t + 1
//     row 16w + g          c[4n]          c[4n + 1]
//     row 16w + g + 8      c[4n + 2]      c[4n + 3]
//
// `a` and `b` point to the first line, on a boundary of 1024 bytes, and p is the first index of k.

#include "gemm/int8/int8_frame.cl"

#if EMULATED

FUNCTION void Wgmma(int* c, LOCAL const char* a, LOCAL const char* b, int p) {
  for (int e = 0; e < C_REGISTERS; e++)
    for (int q = p; q < p + MMA_K; q++)
      c[e] += (signed char)a[IN_SLAB(C_ROW(LANE, e), q)] * (signed char)b[IN_SLAB(C_COLUMN(LANE, e), q)];
}

#else

// Returns the matrix descriptor of an operand. From the lowest up, its fields are the address, an unused stride, the
// 1024 bytes from 8 lines to the next 8, and the 128-byte swizzle that IN_SLAB follows. Sizes count 16 bytes as one.
FUNCTION Unsigned64 Describe(LOCAL const char* at) {
  return LOCAL_ADDRESS(at) % 0x40000 / 16 | 1 << 16 | 64ull << 32 | 1ull << 62;
}

#define SUMS_4(e) "+r"(c[e]), "+r"(c[e + 1]), "+r"(c[e + 2]), "+r"(c[e + 3])
#define SUMS_16(e) SUMS_4(e), SUMS_4(e + 4), SUMS_4(e + 8), SUMS_4(e + 12)
#define SUMS_64(e) SUMS_16(e), SUMS_16(e + 16), SUMS_16(e + 32), SUMS_16(e + 48)

// Starts the instruction. `c` and the operands stay in use until a wgmma.wait_group.
FUNCTION void Wgmma(int* c, LOCAL const char* a, LOCAL const char* b, const int p) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8 {"
               "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"
               "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,"
               "%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,"
               "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,"
               "%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79,"
               "%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95,"
               "%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111,"
               "%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
               "}, %128, %129, 1;"
               : SUMS_64(0), SUMS_64(64)
               : "l"(Describe(a) + p / 16), "l"(Describe(b) + p / 16)
               : "memory");
}

#endif
