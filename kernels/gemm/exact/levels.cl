// Adds a stretch of terms to a Superaccumulator with no rounding, for far less than adding each on its own would cost.
//
// The terms are first split among a few doubles, called levels. A stretch of up to 2⁸ terms, each at most 2^e in size,
// passes through a row of levels that start from these offsets:
//
//   term -> [ 1.5 * 2^(e + 9) ] -> [ 1.5 * 2^(e + 9 - 44) ] -> ... -> [ 0 ]
//
// A level's offset outweighs the terms, so the level keeps its exponent. It holds those bits of a term for which it has
// room, and passes on exactly what is left, which after the first is at most 2^(e - 44). The last level is a plain sum.
// That is exact if what reaches it spans at most 45 bits, so the range of the two lines sets the number of levels.

#include "common/superaccumulator.cl"

#define STRETCH_BITS 8
#define STRETCH (1 << STRETCH_BITS)
#define LEVEL_BITS (52 - STRETCH_BITS)
#define MOST_LEVELS 13  // not counting the plain sum; enough for lines that span all floats

// The native engine takes a vector of terms at a time, and a GPU's thread one.
#if NATIVE
#define TERM_LANES VECTOR_WIDTH
typedef double Doubles __attribute__((ext_vector_type(TERM_LANES), aligned(8)));

// Returns the sum of a vector's lanes. Together they stay within a level's room, so they add up exactly in any order.
FUNCTION double AddLanes(Doubles x) {
#pragma clang fp reassociate(on)
  double sum = x[0];
  FOR_UNROLLED(int lane = 1; lane < TERM_LANES; lane++) sum += x[lane];
  return sum;
}
#else
#define TERM_LANES 1
typedef double Doubles;
#define AddLanes(x) (x)
#endif

// Adds the products x[p] * y[p], each below 2^top in size, by way of `count` levels and the plain sum.
FUNCTION void AddByLevels(Superaccumulator* sum, LOCAL const double* x, LOCAL const double* y, int depth, int top,
                          const int count) {
  Doubles levels[MOST_LEVELS], last = 0;
#define FOR_LEVELS                                          \
  FOR_UNROLLED(int level = 0; level < MOST_LEVELS; level++) \
    if (level < count)
#define OFFSET (1.5 * PowerOfTwo(top + STRETCH_BITS + 1 - level * LEVEL_BITS))
  FOR_LEVELS
    levels[level] = OFFSET;
  for (int p = 0; p < depth; p += TERM_LANES) {
    Doubles left = *(LOCAL const Doubles*)(x + p) * *(LOCAL const Doubles*)(y + p);
    FOR_LEVELS {
      const Doubles before = levels[level];
      levels[level] += left;
      left += before - levels[level];
    }
    last += left;
  }
  FOR_LEVELS
    AddExactly(sum, AddLanes(levels[level] - OFFSET));
  AddExactly(sum, AddLanes(last));
}

// Returns how many levels suffice for finite terms that are below 2^top in size and are multiples of 2^bottom.
FUNCTION int LevelsFor(int top, int bottom) { return (top - bottom - 2) / LEVEL_BITS; }

// Calls AddByLevels with a constant number of levels that is at least `count`.
FUNCTION void AddStretch(Superaccumulator* sum, LOCAL const double* x, LOCAL const double* y, int depth, int top,
                         int count) {
#define UP_TO(most) count <= most ? AddByLevels(sum, x, y, depth, top, most)
  UP_TO(1) : UP_TO(2) : UP_TO(3) : UP_TO(4) : UP_TO(6) : AddByLevels(sum, x, y, depth, top, MOST_LEVELS);
}
