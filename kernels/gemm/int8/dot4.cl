// Packs four bytes into a word, and takes the dot product of two such words, for M words at a time.
//
// The host defines VNNI where a CPU has vpdpbusd for vectors of that width.

#include "gemm/arithmetic.cl"

// Returns sum + the dot product of x's four bytes, which are unsigned, with y's, which are signed.
FUNCTION unsignedM Dot4(unsignedM sum, unsignedM x, unsignedM y) {
#if PTX_ARCH >= 61
  asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(x), "r"(y));
#elif VNNI && !EMULATED && M == 16
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y));
#elif VNNI && !EMULATED
  __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(x), "x"(y));
#else
  FOR_UNROLLED(int bit = 0; bit < 32; bit += 8) sum += (x >> bit & 255) * (((y >> bit & 255) ^ 128) - 128);
#endif
  return sum;
}

// Returns a word made of the low byte of each argument, with k0's lowest.
FUNCTION unsignedM PackFour(unsignedM k0, unsignedM k1, unsignedM k2, unsignedM k3) {
#if PTX_ARCH
  unsigned word;
  asm("{ .reg .b32 low, high; prmt.b32 low, %1, %2, 0x40; prmt.b32 high, %3, %4, 0x40; "
      "prmt.b32 %0, low, high, 0x5410; }"
      : "=r"(word)
      : "r"(k0), "r"(k1), "r"(k2), "r"(k3));
  return word;
#else
  return (k0 & 255) | (k1 & 255) << 8 | (k2 & 255) << 16 | k3 << 24;
#endif
}
