// Convolves without unfolding, for groups that have too few filters to fill a product's tiles, such as depthwise ones.
//
// A sum has at most one segment of terms. It takes them from +0 by channel and then by tap, and so has the bits of the
// product. A work-item computes M neighbouring results of one row.

#include "torch/convolution/window.cl"

// Returns the elements of a row that M neighbouring positions meet, the first of which is in `column`. `last` is the
// address of the input's last element.
FULL_WIDTH FUNCTION floatM ReadMet(const Arguments* args, GLOBAL const char* line, int column,
                                   GLOBAL const char* last) {
  GLOBAL const char* from = line + column * args->x.column;
#if M == 1
  return IS_INSIDE(column, column) ? FLOAT_AT(from) : 0.0f;
#else
  const Index step = args->column_stride * args->x.column;
  unsignedM columns, bits;
  FOR_UNROLLED(int lane = 0; lane < M; lane++) columns[lane] = lane;
  columns = columns * (unsigned)args->column_stride + (unsigned)column;
  // Any address within the input's span may be read, so lanes in the padding are mostly read too, and then masked.
  if (from < args->x.at || from + (M - 1) * step > last) {
    bits = 0;
    FOR_ROLLED(int lane = 0; lane < M; lane++)
      if (IS_INSIDE(column, columns[lane])) bits[lane] = *(const unsigned*)(from + lane * step);
  } else if (step == sizeof(float)) {
    bits = *(const unaligned_unsigned*)from;
  } else {
    FOR_UNROLLED(int lane = 0; lane < M; lane++) bits[lane] = *(const unsigned*)(from + lane * step);
  }
  return (floatM)(bits & (unsignedM)(columns < (unsigned)args->columns));
#endif
}

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  const Array x = args->x, weight = args->weight, bias = args->bias, result = args->result;
  GLOBAL const char* last = AT(x, args->rows - 1, args->columns - 1) + (args->planes - 1) * x.plane +
                            (args->channels - 1) * x.channel + (args->groups - 1) * x.group +
                            (args->images - 1) * x.image;
  const int runs = CEIL_DIV(args->out_columns, M);
  FOR_MY_SHARE(index, (Index)args->images * args->groups * args->filters * args->out_planes * args->out_rows * runs) {
    unsigned rest = index;
    const int out_column = TakeIndex(&rest, runs) * M, out_row = TakeIndex(&rest, args->out_rows);
    const int out_plane = TakeIndex(&rest, args->out_planes), filter = TakeIndex(&rest, args->filters);
    const int group = TakeIndex(&rest, args->groups), image = rest;
    doubleM sum = 0.0;
    FOR_ROLLED(int channel = 0; channel < args->channels; channel++)
      FOR_ROLLED(int tap_plane = 0; tap_plane < args->tap_planes; tap_plane++)
        FOR_ROLLED(int tap_row = 0; tap_row < args->tap_rows; tap_row++) {
          const int plane = MET(plane, out_plane, tap_plane), row = MET(row, out_row, tap_row);
          const bool has_row = IS_INSIDE(plane, plane) && IS_INSIDE(row, row);
          GLOBAL const char* line =
              x.at + image * x.image + group * x.group + channel * x.channel + plane * x.plane + row * x.row;
          GLOBAL const char* taps = weight.at + group * weight.group + filter * weight.filter +
                                    channel * weight.channel + tap_plane * weight.tap_plane + tap_row * weight.tap_row;
          FOR_ROLLED(int tap = 0; tap < args->tap_columns; tap++) {
            const floatM met = has_row ? ReadMet(args, line, MET(column, out_column, tap), last) : (floatM)0.0f;
            sum = AddProduct(sum, WIDEN(met), (doubleM)(double)FLOAT_AT(taps + tap * weight.tap_column));
          }
        }
    if (bias.type != ABSENT)
      sum = AddDoubles(sum, (doubleM)(double)FLOAT_AT(bias.at + group * bias.group + filter * bias.filter));
    const floatM rounded = NARROW(sum);
    GLOBAL char* to = result.at + image * result.image + group * result.group + filter * result.filter +
                      out_plane * result.out_plane + out_row * result.out_row + out_column * result.out_column;
    WRITE_LANES(float, to, result.out_column, MIN(M, args->out_columns - out_column), rounded);
  }
}
