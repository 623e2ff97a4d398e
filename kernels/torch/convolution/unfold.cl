// Copies the input that each tap meets at each position (im2col), so that a convolution becomes a matrix product:
//
//   result[group][channel][tap][image][position] = x[image][group][channel][the element met], or 0 in the padding
//
// The result's rows have no gaps.

#include "torch/convolution/window.cl"

#define CHANNEL_OF(array) ((array).at + image * (array).image + group * (array).group + channel * (array).channel)
#define TAP_OFFSET (tap_plane * result.tap_plane + tap_row * result.tap_row + tap_column * result.tap_column)

#if THREADS == 1

typedef float Four __attribute__((ext_vector_type(4), aligned(4)));

// Copies neighbouring floats. The last vector may overlap the one before it, so short rows need no scalar remainder.
FUNCTION void CopyRun(GLOBAL float* to, GLOBAL const float* from, int count) {
  if (count < 4) {
    FOR_ROLLED(int j = 0; j < count; j++) to[j] = from[j];
    return;
  }
  FOR_ROLLED(int j = 0; j < count - 4; j += 4) *(GLOBAL Four*)(to + j) = *(GLOBAL const Four*)(from + j);
  *(GLOBAL Four*)(to + count - 4) = *(GLOBAL const Four*)(from + count - 4);
}

// On a CPU, a work-item takes one tap of one channel, and copies it row by row.
KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  const Array x = args->x, result = args->result;
  const int taps = args->tap_planes * args->tap_rows * args->tap_columns, width = args->out_columns;
  const Index step = args->column_stride * x.column;
  FOR_MY_SHARE(index, (Index)args->images * args->groups * args->channels * taps) {
    unsigned rest = index;
    const int tap_column = TakeIndex(&rest, args->tap_columns), tap_row = TakeIndex(&rest, args->tap_rows);
    const int tap_plane = TakeIndex(&rest, args->tap_planes), image = TakeIndex(&rest, args->images);
    const int channel = TakeIndex(&rest, args->channels), group = rest;
    // The positions from `first` to `end` of each row meet the input, and the others meet its padding.
    const int left = MET(column, 0, tap_column);
    const int first = MIN(width, CEIL_DIV(MAX(0, -left), args->column_stride));
    const int end = MIN(width, CEIL_DIV(MAX(0, args->columns - left), args->column_stride));
    for (int out_plane = 0; out_plane < args->out_planes; out_plane++)
      for (int out_row = 0; out_row < args->out_rows; out_row++) {
        const int plane = MET(plane, out_plane, tap_plane), row = MET(row, out_row, tap_row);
        GLOBAL const char* from = CHANNEL_OF(x) + plane * x.plane + row * x.row + left * x.column;
        GLOBAL float* to =
            (GLOBAL float*)(CHANNEL_OF(result) + TAP_OFFSET + out_plane * result.out_plane + out_row * result.out_row);
        if (!IS_INSIDE(plane, plane) || !IS_INSIDE(row, row)) {
          for (int j = 0; j < width; j++) to[j] = 0;
          continue;
        }
        for (int j = 0; j < first; j++) to[j] = 0;
        if (step == sizeof(float)) CopyRun(to + first, (GLOBAL const float*)from + first, end - first);
        else
          for (int j = first; j < end; j++) to[j] = FLOAT_AT(from + j * step);
        for (int j = end; j < width; j++) to[j] = 0;
      }
  }
}

#else

// On a GPU, a work-item takes all the taps of one position in one channel, so that neighbours write neighbours.
KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  const Array x = args->x, result = args->result;
  const int positions = args->out_planes * args->out_rows * args->out_columns;
  FOR_MY_SHARE(index, (Index)args->images * args->groups * args->channels * positions) {
    unsigned rest = index;
    const int out_column = TakeIndex(&rest, args->out_columns), out_row = TakeIndex(&rest, args->out_rows);
    const int out_plane = TakeIndex(&rest, args->out_planes), image = TakeIndex(&rest, args->images);
    const int channel = TakeIndex(&rest, args->channels), group = rest;
    GLOBAL const char* from = CHANNEL_OF(x);
    GLOBAL char* to =
        CHANNEL_OF(result) + out_plane * result.out_plane + out_row * result.out_row + out_column * result.out_column;
    FOR_ROLLED(int tap_plane = 0; tap_plane < args->tap_planes; tap_plane++)
      FOR_ROLLED(int tap_row = 0; tap_row < args->tap_rows; tap_row++) {
        const int plane = MET(plane, out_plane, tap_plane), row = MET(row, out_row, tap_row);
        const bool has_row = IS_INSIDE(plane, plane) && IS_INSIDE(row, row);
        // Several taps are read before any is written, to have their loads in flight together.
        FOR_ROLLED(int first = 0; first < args->tap_columns; first += 4) {
          float met[4];
          FOR_UNROLLED(int e = 0; e < 4; e++) {
            const int column = MET(column, out_column, first + e);
            const bool exists = has_row && first + e < args->tap_columns && IS_INSIDE(column, column);
            met[e] = exists ? FLOAT_AT(from + plane * x.plane + row * x.row + column * x.column) : 0.0f;
          }
          FOR_UNROLLED(int e = 0; e < 4; e++) {
            const int tap_column = first + e;
            if (tap_column < args->tap_columns) FLOAT_AT(to + TAP_OFFSET) = met[e];
          }
        }
      }
  }
}

#endif
