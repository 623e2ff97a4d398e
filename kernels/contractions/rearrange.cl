// Copies an array of up to five axes to `result`, whose elements are floats or complex numbers of either width. Both may
// have any strides. If there is no source, it writes zeros.
//
// A work-item takes RUN neighbouring elements of the last axis at a time.

#include "common/arrays.cl"
#include "common/complex.cl"

#define START_OF(array) (AT(array, row, first) + group * (array).group + block * (array).block + plane * (array).plane)

KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  const Array source = args->source, result = args->result;
  const unsigned runs = CEIL_DIV(args->columns, RUN);
  FOR_MY_SHARE(index, (Index)args->groups * args->blocks * args->planes * args->rows * runs) {
    const unsigned rows_before = (unsigned)index / runs, planes_before = rows_before / args->rows;
    const unsigned blocks_before = planes_before / args->planes;
    const Index first = (unsigned)index % runs * RUN, row = rows_before % args->rows;
    const Index plane = planes_before % args->planes, block = blocks_before % args->blocks;
    const Index group = blocks_before / args->blocks;
    GLOBAL char *from = START_OF(source), *to = START_OF(result);
    const int count = MIN(RUN, args->columns - first);
    if (source.type == FLOAT32 && result.type == FLOAT32) {  // The commonest copy converts nothing.
      for (int e = 0; e < count; e++)
        *(GLOBAL float*)(to + e * result.column) = *(GLOBAL float*)(from + e * source.column);
      continue;
    }
    FOR_ROLLED(int e = 0; e < count; e++) {
      const Complex z = source.type == ABSENT ? MakeComplex(0, 0) : ReadComplex(from + e * source.column, source.type);
      WriteComplex(to + e * result.column, result.type, z);
    }
  }
}
