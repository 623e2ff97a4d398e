// Gives a kernel that is not a product its arguments. The kernel's KernelSpec (sdgemm/core/kernel_spec.py) names its
// axes, arrays and parameters, and generates "arguments.h". After UNPACK_ARGUMENTS, a kernel with the axes "row column"
// has
//
//   args->rows, args->columns        the length of each axis
//   args->x.at                       the address of the first element of its array x
//   args->x.type                     the type of x's elements, or ABSENT if the launch has no x
//   args->x.row, args->x.column      x's strides in bytes, which are 0 along an axis on which x does not depend
//   args->threshold                  its parameter `threshold`

#include "common/dialect.cl"
#include "common/read.cl"
#include "common/vectors.cl"
// The generated header is written in the dialect, so it comes after that.
#include "arguments.h"

// A driver compiles a kernel for each set of types and constants, so it knows their values. The native engine's kernels
// serve all of them, and read the values when they run.
#if NATIVE
#define KNOWN(name, value) (value)
#else
#define KNOWN(name, value) CONSTANT_##name
#endif

#define UNPACK_ARGUMENTS const Arguments unpacked = UNPACKED, *const args = &unpacked

// The address of an array's element in row i and column j.
#define AT(array, i, j) ((array).at + (i) * (array).row + (j) * (array).column)

// Whether result (i, j) lies in the triangle to which the launch is confined, if it is confined to one.
#define IS_WANTED(i, j) (args->triangle_sign * ((Index)(j) - (i)) >= args->triangle_least)

#define INFINITE ((double)FLOAT_FROM_BITS(0x7f800000u))

// The elements of an array along one of its axes.
typedef struct {
  GLOBAL const char* at;
  Index stride;
  int type;
} Row;

FUNCTION Row MakeRow(GLOBAL const char* at, Index stride, int type) {
  const Row row = {at, stride, type};
  return row;
}

// Returns element p of a row, as a double.
FUNCTION double ElementOf(Row row, Index p) { return ReadNumber(row.at + p * row.stride, row.type); }
