// Transposes and pads both operands into panels of floats, for tiled.cl with PACKED.
//
//   for each member of the batch:  [ A's panels, each depth x TILE_ROWS | B's panels, each depth x TILE_COLUMNS ]
//
// The depth is k rounded up to TILE_K. A work-group moves one square of PACK_EDGE x PACK_EDGE elements through
// local memory, so that both its reads and its writes are of neighbouring addresses.

#include "gemm/forms.cl"

#define PER_THREAD (PACK_EDGE * PACK_EDGE / THREADS)

// Reads a square of an operand into local memory, as [index of k][line], with zeros past `lines` and `depth`.
FUNCTION void ReadSquare(LOCAL float* square, Source source, int lines, int depth, const int type) {
  const bool along_k = ABS(source.k) <= ABS(source.line);
  float values[PER_THREAD];  // All are read before any is written, so that the loads are in flight together.
  FOR_UNROLLED(int writing = 0; writing < 2; writing++)
    FOR_UNROLLED(int turn = 0; turn < PER_THREAD; turn++) {
      const unsigned e = LOCAL_ID + turn * THREADS;
      const int line = along_k ? e / PACK_EDGE : e % PACK_EDGE, p = along_k ? e % PACK_EDGE : e / PACK_EDGE;
      if (writing) square[p * (PACK_EDGE + 1) + line] = values[turn];
      else values[turn] = line < lines && p < depth ? ReadFactor(Advance(source, line, p), type) : 0;
    }
}

#if SHAPED && THREADS == 2 * PACK_EDGE

// Reads a square as ReadSquare does, but faster if it lies wholly on one side of any diagonal. A work-item's factors
// are then two apart, and all come from one array and one part of a number. So only its pointers need to move, and its
// indices are computed once.
FUNCTION void ReadAnySquare(LOCAL float* square, Source source, int lines, int depth, const int type) {
  const bool is_plain = FORM_OF(type) == PLAIN;
  const bool is_before = !is_plain && OffDiagonal(Advance(source, 0, PACK_EDGE - 1), type) < 0;
  if (IS_PLAIN(type) || !(is_plain || is_before || OffDiagonal(Advance(source, PACK_EDGE - 1, 0), type) > 0)) {
    ReadSquare(square, source, lines, depth, type);
    return;
  }
  const bool is_second = is_before && (FORM_OF(type) == SYMMETRIC || FORM_OF(type) == JOINED);
  const Index line_stride = is_second ? source.second_line : source.line,
              k_stride = is_second ? source.second_k : source.k;
  const bool along_k = ABS(k_stride) <= ABS(line_stride);
  const Index step =
      along_k ? (2 >> (IS_COMPLEX(type) & IS_B(type))) * line_stride : (2 >> IS_COMPLEX(type)) * k_stride;
  const int near = (unsigned)LOCAL_ID % PACK_EDGE, far = (unsigned)LOCAL_ID / PACK_EDGE;
  const int line = along_k ? far : near, p = along_k ? near : far;
  const int present = near >= (along_k ? depth : lines) ? 0 : (along_k ? lines : depth) - far;
  source = Advance(source, line, p);
  float values[PER_THREAD];
  FOR_UNROLLED(int turn = 0; turn < PER_THREAD; turn++) {
    values[turn] = 2 * turn < present ? ReadFactor(source, type) : 0;
    source.at += step, source.first += step, source.second += step;
  }
  FOR_UNROLLED(int turn = 0; turn < PER_THREAD; turn++)
    square[p * (PACK_EDGE + 1) + line + 2 * turn * (along_k ? 1 : PACK_EDGE + 1)] = values[turn];
}

#else
#define ReadAnySquare ReadSquare
#endif

KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  LOCAL_ARRAY(square);
  const unsigned a_lines = CEIL_DIV(job->m, TILE_ROWS) * TILE_ROWS,
                 b_lines = CEIL_DIV(job->n, TILE_COLUMNS) * TILE_COLUMNS;
  const unsigned down = (a_lines + b_lines) / PACK_EDGE, deep = CEIL_DIV(job->panels.depth, PACK_EDGE);
  const unsigned task = GROUP_ID / (down * deep) * job->slices;  // the first slice of a member of the batch
  const int first = GROUP_ID / down % deep * PACK_EDGE;
  const bool is_a = GROUP_ID % down * PACK_EDGE < a_lines;
  const int line = GROUP_ID % down * PACK_EDGE - (is_a ? 0 : a_lines);

  const Operands operands = FIND_OPERANDS(task);
  if (is_a) ReadAnySquare(square, Advance(operands.a, line, first), job->m - line, job->k - first, TYPE_A);
  else ReadAnySquare(square, Advance(operands.b, line, first), job->n - line, job->k - first, TYPE_B);
  BARRIER();

  const int width = is_a ? TILE_ROWS : TILE_COLUMNS;
  GLOBAL char* member = scratch + job->offset.scratch + task / job->slices * job->panels.member_bytes;
  GLOBAL float* to = (GLOBAL float*)(member + (is_a ? 0 : job->panels.b));
  to += ((Index)(line / width) * job->panels.depth + first) * width + line % width;
  FOR_UNROLLED(unsigned turn = 0, e = LOCAL_ID; turn < PER_THREAD; turn++, e += THREADS)
    if (first + e / PACK_EDGE < job->panels.depth)
      to[e / PACK_EDGE * width + e % PACK_EDGE] = square[e / PACK_EDGE * (PACK_EDGE + 1) + e % PACK_EDGE];
}
