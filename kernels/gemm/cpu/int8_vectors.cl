// The micro-kernel for a tile of 32 x 32 int8 sums on a CPU's vector unit. Each of these instructions adds the dot
// product of two words to every lane:
//
//   x86 pmaddwd   two int16        x86 vpdpbusd   four uint8 by four int8        Arm sdot   four int8
//
// A word of A goes to all lanes, and a vector of B holds M columns. ROWS x VECTORS sums stay in registers.

#include "gemm/cpu/int8_planes.cl"
#include "gemm/int8/dot4.cl"

// Returns sum + the dot product of a's word and b's word, in each lane.
FUNCTION unsignedM AddDots(unsignedM sum, unsignedM a, unsignedM b) {
#if A_UNSIGNED
  return Dot4(sum, a, b);
#elif EMULATED
  const int bits = 32 / PER_WORD;
  FOR_UNROLLED(int up = 0; up < 32; up += bits)
    sum += (unsignedM)(((intM)(a << up) >> (32 - bits)) * ((intM)(b << up) >> (32 - bits)));
  return sum;
#elif defined(__aarch64__)
  __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
  return sum;
#elif M == 4
  __asm__("pmaddwd %1, %0" : "+x"(a) : "x"(b));
  return sum + a;
#else
  unsignedM dots;  // The addition is in the assembly too, since LLVM would delay it and spill its terms.
  __asm__("vpmaddwd %3, %2, %1\n vpaddd %1, %0, %0" : "+v"(sum), "=&v"(dots) : "v"(a), "v"(b));
  return sum;
#endif
}

// Unlike AMX, a vector unit needs no setting up.
FUNCTION void StartUnit(void) {}
FUNCTION void EndUnit(void) {}

#define WORD_OF_LINE(panels, pitch, line) ((panels) + (line) / 16 * (pitch) + (line) % 16)

// Finds the excess of each of B's 32 columns: what its sums gain because A_UNSIGNED adds 128 to every byte of A.
FULL_WIDTH FUNCTION void FindExcess(unsignedM* excess, const unsigned* b, Index pitch, int squares) {
  FOR_UNROLLED(int v = 0; v < 32 / M; v++) excess[v] = 0;
  for (int w = 0; A_UNSIGNED && w < 16 * squares; w++)
    FOR_UNROLLED(int v = 0; v < 32 / M; v++)
      excess[v] =
          AddDots(excess[v], (unsignedM)0x80808080u, *(const unsignedM*)(WORD_OF_LINE(b, pitch, v * M) + 16 * w));
}

#define FOR_REGISTERS                    \
  FOR_UNROLLED(int r = 0; r < ROWS; r++) \
    FOR_UNROLLED(int v = 0; v < VECTORS; v++)

// Adds (two panels of A) x (two panels of B) to a tile, over `squares` squares of each panel (int8_planes.cl).
//
//   a, b     the first panel of each operand; the second is `pitch` words further on
//   tile     [32][32] sums, which with `fresh` are not read, and start from zero
//   excess   what FindExcess gave for the same squares of B
//
// The panels and the tile must be whole, because there are no bounds checks. The function also prefetches
// fetches * squares cache lines, starting at `upcoming`, for a later call.
FULL_WIDTH FUNCTION void MultiplyTile(unsignedM* tile, bool fresh, const unsigned* a, const unsigned* b, Index pitch,
                                      int squares, const unsignedM* excess, const char* upcoming, int fetches) {
  for (int line = 0; line < fetches * squares; line++) PREFETCH_TO_L2(upcoming + 64 * line);
  FOR_ROLLED(int left = 0; left < 32; left += VECTORS * M)
    FOR_ROLLED(int top = 0; top < 32; top += ROWS) {
      unsignedM sums[ROWS][VECTORS], *at = tile + (top * 32 + left) / M;
      FOR_REGISTERS
        sums[r][v] = (fresh ? (unsignedM)0 : at[r * 32 / M + v]) - excess[left / M + v];
      const unsigned *x = WORD_OF_LINE(a, pitch, top), *y = WORD_OF_LINE(b, pitch, left);
      _Pragma("unroll 4") for (int w = 0; w < 16 * squares; w++, x += 16, y += 16)
        FOR_REGISTERS
          sums[r][v] = AddDots(sums[r][v], (unsignedM)x[r], *(const unsignedM*)WORD_OF_LINE(y, pitch, v * M));
      FOR_REGISTERS
        at[r * 32 / M + v] = sums[r][v];
    }
}
