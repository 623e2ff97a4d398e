// Copies elements of an operand into a GPU's local memory. There each becomes a cell, which is a float, or a double if
// a float cannot hold it. The host defines A_CELL and B_CELL, the cells' sizes in bytes.
//
// A copy moves `width` neighbouring elements, 1 or 4, in one of two ways:
//
//   CopyAsync     from sm_80 on, elements that need no conversion go by cp.async, which bypasses the registers
//   Fetch, Put    the others wait in registers, unconverted, so that no instruction stalls for the load
//
// Elements that are not `present` are not read, and become zeros.
//
// With COMPLEX_CELLS, a cell is a whole complex number, and A_CELL and B_CELL are the sizes of its parts.

#include "gemm/forms.cl"

#define IS_ASYNC(type) (COMPLEX_CELLS || (PTX_ARCH >= 80 && ((type) == FLOAT32 || (type) == FLOAT64)))

// The bytes of an element as it is fetched, and the 32-bit words that one copy holds.
#define FETCHED_SIZE(type, cell) (IS_PLAIN(type) ? SIZE_OF(type) : (cell))
#define WORDS(width, type, cell) MAX(1, (width) * FETCHED_SIZE(type, cell) / 4)

FUNCTION void CopyAsync(LOCAL char* to, GLOBAL const char* from, bool present, const int bytes) {
#if PTX_ARCH >= 80
#define COPY_ASYNC(cache, size, offset)                                                      \
  asm volatile("{ .reg .pred absent; setp.eq.b32 absent, %2, 0;"                             \
               "  cp.async." cache ".shared.global.L2::128B [%0], [%1], " size ", absent; }" \
               :                                                                             \
               : "r"(LOCAL_ADDRESS(to + offset)), "l"(from + offset), "r"((int)present)      \
               : "memory")
  if (bytes == 4) COPY_ASYNC("ca", "4", 0);
  if (bytes == 8) COPY_ASYNC("ca", "8", 0);
  if (bytes == 16) COPY_ASYNC("cg", "16", 0);
  if (bytes == 32) {
    COPY_ASYNC("ca", "16", 0);
    COPY_ASYNC("ca", "16", 16);
  }
#else  // The emulation of the tensor family copies complex cells at once.
  FOR_UNROLLED(int w = 0; w < bytes / 4; w++)
    ((LOCAL unsigned*)to)[w] = present ? ((GLOBAL const unsigned*)from)[w] : 0;
#endif
}

// Loads `width` elements into `words`, for a later Put.
FUNCTION void Fetch(unsigned* words, Source from, bool present, const int width, const int type, const int cell) {
  const int bytes = width * FETCHED_SIZE(type, cell);
  FOR_UNROLLED(int w = 0; w < WORDS(width, type, cell); w++) words[w] = 0;
  if (!present) return;
  if (!IS_PLAIN(type)) {  // Of the forms, only ONES is ever copied four at a time.
    const factor value = ReadFactor(from, type);
    FOR_UNROLLED(int w = 0; w < bytes / 4; w++)
      words[w] = cell == 4 ? BITS_OF_FLOAT((float)value) : (unsigned)(BITS_OF_DOUBLE((double)value) >> w % 2 * 32);
  } else if (bytes <= 4) {
    words[0] = bytes == 1   ? *(GLOBAL const unsigned char*)from.at
               : bytes == 2 ? *(GLOBAL const unsigned short*)from.at
                            : *(GLOBAL const unsigned*)from.at;
  } else if (bytes == 8) {
    const uint2 two = *(GLOBAL const uint2*)from.at;
    words[0] = two.x, words[1] = two.y;
  } else {
    FOR_UNROLLED(int w = 0; w < bytes / 4; w += 4) {
      const uint4 four = *(GLOBAL const uint4*)(from.at + 4 * w);
      words[w] = four.x, words[w + 1] = four.y, words[w + 2] = four.z, words[w + 3] = four.w;
    }
  }
}

// Converts the elements that Fetch loaded into cells, and writes them to local memory.
FUNCTION void Put(LOCAL char* to, const unsigned* words, const int width, const int type, const int cell) {
  const int size = FETCHED_SIZE(type, cell);
  if (cell == 8) {
    FOR_UNROLLED(int e = 0; e < width; e++)
      ((LOCAL Unsigned64*)to)[e] = (Unsigned64)words[2 * e + 1] << 32 | words[2 * e];
    return;
  }
  float x[4];
  FOR_UNROLLED(int e = 0; e < width; e++)
    x[e] = FromBits(words[e * size / 4] >> e * size % 4 * 8, IS_PLAIN(type) ? type : FLOAT32);
  if (width == 1) {
    *(LOCAL float*)to = x[0];
  } else {
    float4 four;
    four.x = x[0], four.y = x[1], four.z = x[2], four.w = x[3];
    *(LOCAL float4*)to = four;
  }
}
