// Transposes and pads both operands into panels of floats, for tiled.cl with PACKED.
//
//   cd: A's panels, each [job.block_depth][TILE_ROWS]      c: B's panels, each [job.block_depth][TILE_COLUMNS]
//
// job.block_depth is k rounded up to TILE_K. A work-group moves one square of EDGE x EDGE elements through
// local memory, so that both its reads and its writes are of neighbouring addresses.

#define EDGE 32

FUNCTION void ReadSquare(LOCAL float* square, Source source, int lines, int depth, const int type) {
  const bool along_k = ABS(source.k) <= ABS(source.line);
  for (int e = LOCAL_ID; e < EDGE * EDGE; e += THREADS) {
    const int line = along_k ? e / EDGE : e % EDGE, p = along_k ? e % EDGE : e / EDGE;
    square[p * (EDGE + 1) + line] = line < lines && p < depth ? ReadFactor(Advance(source, line, p), type) : 0;
  }
}

KERNEL void sdgemm_pack_gpu(PARAMETERS) {
  LOCAL_ARRAY(square);
  const unsigned a_lines = CEIL_DIV(job.m, TILE_ROWS) * TILE_ROWS, b_lines = CEIL_DIV(job.n, TILE_COLUMNS) * TILE_COLUMNS;
  const unsigned down = (a_lines + b_lines) / EDGE, deep = CEIL_DIV(job.block_depth, EDGE);
  const unsigned task = GROUP_ID / (down * deep) * job.slices;  // the first slice of a member of the batch
  const int first = GROUP_ID / down % deep * EDGE;
  const bool is_a = GROUP_ID % down * EDGE < a_lines;
  const int line = GROUP_ID % down * EDGE - (is_a ? 0 : a_lines);

  const Operands operands = FIND_OPERANDS(task);
  if (is_a) ReadSquare(square, Advance(operands.a, line, first), job.m - line, job.k - first, TYPE_A);
  else ReadSquare(square, Advance(operands.b, line, first), job.n - line, job.k - first, TYPE_B);
  BARRIER();

  const Place place = FindPlace(&job, task);
  const int width = is_a ? TILE_ROWS : TILE_COLUMNS;
  GLOBAL float* to = (GLOBAL float*)(is_a ? cd + job.offset.cd + Displacement(job.cd, place, 0)
                                          : c + job.offset.c + Displacement(job.c, place, 0));
  to += ((Index)(line / width) * job.block_depth + first) * width + line % width;
  for (int e = LOCAL_ID; e < EDGE * EDGE; e += THREADS)
    if (first + e / EDGE < job.block_depth) to[e / EDGE * width + e % EDGE] = square[e / EDGE * (EDGE + 1) + e % EDGE];
}
