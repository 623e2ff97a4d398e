// The packed family on a CPU. A work-group is one work-item, and so one core. It takes blocks of the result
// in turn, and packs what each needs into its own part of the scratch buffer, where it stays in cache:
//
//   for each block of the result     block_rows x block_columns
//     for each stretch of k          block_depth          pack B's stretch   (L3)
//       for each strip of rows       STRIP_ROWS           pack A's strip     (L2)
//         for each panel of B        TILE_COLUMNS                            (L1)
//           for each panel of A      TILE_ROWS            MultiplyTile       (registers)
//
// Between stretches the sums rest in the scratch buffer, so each is still taken left to right.
// The scratch is a counter and then, for each core, [ B's panels | A's panels | sums ]. sdgemm/paths/packed_cpu.py
// sizes it alike.

#define VECTORS (TILE_COLUMNS / M)
#define TILE_VECTORS (TILE_ROWS * VECTORS)
#define FOR_TILE UNROLL for (int r = 0; r < TILE_ROWS; r++) UNROLL for (int v = 0; v < VECTORS; v++)

// to = from + (a panel of A) x (a panel of B). `depth` is a multiple of K_UNROLL, `from` is null for zeros,
// and everything is padded: there is nothing to check.
FULL_WIDTH FUNCTION void MultiplyTile(GLOBAL const factor* a, GLOBAL const factorM* b, int depth,
                                      GLOBAL const sumM* from, GLOBAL sumM* to) {
  sumM sums[TILE_ROWS][VECTORS];
  FOR_TILE sums[r][v] = StartSum((doubleM)0.0);
  if (from) {
    FOR_TILE sums[r][v] = from[r * VECTORS + v];
    UNROLL for (int byte = 0; byte < TILE_VECTORS * sizeof(sumM); byte += 64)
      PREFETCH((GLOBAL const char*)(from + TILE_VECTORS) + byte);
  }
  const int block = MODE == INTEGER ? depth / K_UNROLL * K_UNROLL : K_UNROLL;  // A stretch of int8 is exact in float.
  NO_UNROLL for (int p = 0; p < depth; p += block) {
    runningM running[TILE_ROWS][VECTORS];
    FOR_TILE running[r][v] = BeginBlock(sums[r][v]);
    _Pragma("unroll 4") for (int q = 0; q < block; q++, a += TILE_ROWS, b += VECTORS)
      FOR_TILE running[r][v] = MultiplyAdd(running[r][v], (factorM)a[r], b[v]);
    FOR_TILE sums[r][v] = EndBlock(sums[r][v], running[r][v]);
  }
  FOR_TILE to[r * VECTORS + v] = sums[r][v];
}

FUNCTION void StartTile(const Job* job, const Target* target, int top, int left, GLOBAL sumM* sums) {
  for (int r = 0; r < TILE_ROWS; r++)
    for (int v = 0; v < VECTORS; v++) *sums++ = StartSum(Offset(job, target, top + r, left + v * M));
}

// Stores a finished strip row by row, which is how results usually lie in memory.
FUNCTION void StoreStrip(const Job job, const Target target, int top, int left, int rows, int columns,
                         GLOBAL const sumM* strip) {
  const int panel_pitch = CEIL_DIV(rows, TILE_ROWS) * TILE_VECTORS, whole = columns / TILE_COLUMNS;
  for (int i = 0; i < rows; i++) {
    GLOBAL const sumM* sums = strip + i * VECTORS;
    int j = left;
    for (int panel = 0; panel < whole; panel++, sums += panel_pitch)
      UNROLL for (int v = 0; v < VECTORS; v++, j += M) Store(&job, &target, top + i, j, sums[v], false);
    for (; j < left + columns; j += M) Store(&job, &target, top + i, j, *sums++, true);
  }
}

FULL_WIDTH KERNEL void sdgemm_packed_cpu(PARAMETERS) {
  const int strip_rows = MIN(STRIP_ROWS, job.block_rows);
  const int sum_rows = job.k > job.block_depth ? job.block_rows : strip_rows;
  const Index b_bytes = (Index)job.block_depth * job.block_columns * sizeof(factor);
  const Index a_bytes = (Index)job.block_depth * strip_rows * sizeof(factor);
  const Index sum_bytes = (Index)sum_rows * job.block_columns * (sizeof(sumM) / M);
  const Index bytes = b_bytes + CEIL_DIV(a_bytes, 128) * 128 + CEIL_DIV(sum_bytes, 128) * 128;
  GLOBAL unsigned* blocks_taken = (GLOBAL unsigned*)(scratch + job.offset.scratch);
  GLOBAL char* mine = scratch + job.offset.scratch + 128 + GROUP_ID * bytes;
  GLOBAL factor* b_panels = (GLOBAL factor*)mine;
  GLOBAL factor* a_panels = (GLOBAL factor*)(mine + b_bytes);
  GLOBAL sumM* block_sums = (GLOBAL sumM*)(mine + b_bytes + CEIL_DIV(a_bytes, 128) * 128);

  const unsigned across = CEIL_DIV(job.n, job.block_columns), per_task = across * CEIL_DIV(job.m, job.block_rows);
  const Index blocks = (Index)per_task * job.tasks;
  // Equal blocks are dealt out beforehand. Unequal ones are taken as each core comes free.
  const unsigned end = UNEVEN ? blocks : blocks * (GROUP_ID + 1) / GROUP_COUNT;
  for (unsigned block = UNEVEN ? atomic_inc(blocks_taken) : blocks * GROUP_ID / GROUP_COUNT; block < end;
       block = UNEVEN ? atomic_inc(blocks_taken) : block + 1) {
    const int top = block % per_task / across * job.block_rows, left = block % across * job.block_columns;
    const int rows = MIN(job.block_rows, job.m - top), columns = MIN(job.block_columns, job.n - left);
    if (!IsWanted(&job, top, left, rows, columns)) continue;
    const Operands operands = FIND_OPERANDS(block / per_task);
    const Target target = FIND_TARGET(block / per_task);

    for (int p = 0; p < operands.k; p += job.block_depth) {
      const int depth = MIN(job.block_depth, operands.k - p), rounded = ROUND_DEPTH(depth);
      Pack(b_panels, Advance(operands.b, left, p), columns, depth, TILE_COLUMNS, TYPE_B);
      for (int i = 0; i < rows; i += strip_rows) {
        const int height = MIN(strip_rows, rows - i);
        if (!IsWanted(&job, top + i, left, height, columns)) continue;
        const Source from_a = Advance(operands.a, top + i, p);
        const bool any_terms = HasTerms(from_a, height, depth, TYPE_A);
        if (any_terms) Pack(a_panels, from_a, height, depth, TILE_ROWS, TYPE_A);

        GLOBAL sumM* strip = block_sums + (operands.k > job.block_depth ? i * (job.block_columns / M) : 0);
        GLOBAL sumM* sums = strip;
        for (int j = 0; j < columns; j += TILE_COLUMNS) {
          const bool terms = any_terms && HasTerms(Advance(operands.b, left + j, p), TILE_COLUMNS, depth, TYPE_B);
          for (int r = 0; r < height; r += TILE_ROWS, sums += TILE_VECTORS) {
            if ((p && !terms) || !IsWanted(&job, top + i + r, left + j, TILE_ROWS, TILE_COLUMNS)) continue;
            if (MODE == CORRECTLY_ROUNDED && !p) StartTile(&job, &target, top + i + r, left + j, sums);
            MultiplyTile(a_panels + r * rounded, (GLOBAL const factorM*)(b_panels + j * rounded), terms ? rounded : 0,
                         MODE == CORRECTLY_ROUNDED || p ? sums : 0, sums);
          }
        }
        if (p + depth == operands.k) StoreStrip(job, target, top + i, left, height, columns, strip);
      }
    }
  }
}
