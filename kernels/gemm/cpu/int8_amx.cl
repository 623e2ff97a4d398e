// The micro-kernel for a tile of 32 x 32 int8 sums on Intel's AMX. Its eight registers each hold 16 x 16 words, and
//
//   tdpbssd C, A, B:   C[i][j] += the dot product of words A[i][w] and B[w][j], for every w
//
// Registers 0 to 3 hold the sums, 4 and 5 two squares of A, and 6 and 7 two of B. With EMULATED, plain C stands in for
// the instructions. A kernel must call StartUnit before its first tile, and EndUnit after its last.

#include "gemm/cpu/int8_planes.cl"

#if EMULATED

static _Thread_local unsigned registers[8][16][16];

FUNCTION void Move(int to, void* at, int pitch, const bool loads) {
  for (int r = 0; r < 16; r++)
    for (int w = 0; w < 16; w++) {
      unsigned* word = (unsigned*)((char*)at + r * pitch) + w;
      if (loads) registers[to][r][w] = *word;
      else *word = registers[to][r][w];
    }
}

FUNCTION void Dots(int c, int a, int b) {
  for (int i = 0; i < 16; i++)
    for (int p = 0; p < 64; p++)
      for (int j = 0; j < 16; j++)
        registers[c][i][j] += ((signed char*)registers[a][i])[p] * ((signed char*)registers[b][p / 4])[4 * j + p % 4];
}

#define CLEAR(to) __builtin_memset(registers[to], 0, sizeof registers[to])
#define LOAD(to, at, pitch) Move(to, (void*)(at), pitch, true)
#define STREAM LOAD
#define STORE(from, at, pitch) Move(from, at, pitch, false)
#define DOTS Dots
FUNCTION void StartUnit(void) {}
FUNCTION void EndUnit(void) {}

#else

#define CLEAR(to) __asm__ volatile("tilezero %%tmm" #to::)
#define LOAD(to, at, pitch) __asm__ volatile("tileloadd (%0,%1,1), %%tmm" #to::"r"(at), "r"((Index)(pitch)) : "memory")
#define STREAM(to, at, pitch) \
  __asm__ volatile("tileloaddt1 (%0,%1,1), %%tmm" #to::"r"(at), "r"((Index)(pitch)) : "memory")
#define STORE(from, at, pitch) \
  __asm__ volatile("tilestored %%tmm" #from ", (%0,%1,1)" ::"r"(at), "r"((Index)(pitch)) : "memory")
#define DOTS(c, a, b) __asm__ volatile("tdpbssd %%tmm" #b ", %%tmm" #a ", %%tmm" #c::)

typedef struct {
  unsigned char palette, reserved[15];
  unsigned short row_bytes[16];
  unsigned char rows[16];
} TileShapes;

// StartUnit loads the registers' shapes. EndUnit restores the earlier ones, since another library on this thread may
// count on its own staying loaded.
#define StartUnit()                                                                                            \
  static const TileShapes ours = {1, {0}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}}; \
  TileShapes callers;                                                                                          \
  __asm__ volatile("sttilecfg %0; ldtilecfg %1" : "=m"(callers) : "m"(ours))
#define EndUnit() __asm__ volatile("ldtilecfg %0" ::"m"(callers))

#endif

// AMX takes signed bytes in both operands, so its sums have no excess.
FUNCTION void FindExcess(unsignedM* excess, const unsigned* b, Index pitch, int squares) {}

// Adds (two panels of A) x (two panels of B) to a tile. The contract is that of MultiplyTile in int8_vectors.cl.
FUNCTION void MultiplyTile(unsignedM* tile, bool fresh, const unsigned* a, const unsigned* b, Index pitch, int squares,
                           const unsignedM* excess, const char* upcoming, int fetches) {
  unsigned* sums = (unsigned*)tile;
  if (fresh) {
    CLEAR(0);
    CLEAR(1);
    CLEAR(2);
    CLEAR(3);
  } else {
    LOAD(0, sums, 128);
    LOAD(1, sums + 16, 128);
    LOAD(2, sums + 512, 128);
    LOAD(3, sums + 528, 128);
  }
  FOR_ROLLED(int square = 0; square < squares; square++, a += SQUARE_WORDS, b += SQUARE_WORDS) {
    STREAM(4, a, 64);
    LOAD(6, b, 64);
    DOTS(0, 4, 6);
    LOAD(7, b + pitch, 64);
    DOTS(1, 4, 7);
    STREAM(5, a + pitch, 64);
    DOTS(2, 5, 6);
    DOTS(3, 5, 7);
    FOR_ROLLED(int line = 0; line < fetches; line++, upcoming += 64) PREFETCH_TO_L2(upcoming);
  }
  STORE(0, sums, 128);
  STORE(1, sums + 16, 128);
  STORE(2, sums + 512, 128);
  STORE(3, sums + 528, 128);
}
