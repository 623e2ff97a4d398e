// Finds the input that a tap of a filter meets at a position of the result. All arrays hold float32.
//
// Along each of the axes plane, row and column, tap t of position p meets the input's element
//
//   start + p * stride + t * dilation
//
// which counts as 0 if the input has no such element. A dilation may be negative, but no array's stride is.

#include "common/arrays.cl"

#define MET(axis, position, tap) (args->axis##_start + (position) * args->axis##_stride + (tap) * args->axis##_dilation)
#define IS_INSIDE(axis, index) ((unsigned)(index) < (unsigned)args->axis##s)
#define FLOAT_AT(address) (*(GLOBAL float*)(address))

// Returns the fastest-varying index of a flat index, and leaves the others in `rest`.
FUNCTION int TakeIndex(unsigned* rest, unsigned length) {
  if (length == 1) return 0;
  const unsigned index = *rest % length;
  *rest /= length;
  return index;
}
