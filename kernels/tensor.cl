// double-product on float64 matrix instructions.
//
//   caller's floats --pipeline.cl--> local memory --widen--> registers --Mma--> sums --local memory--> Store
//
// Operands stay float until they are in registers, which halves the traffic at every level above.
// A warp owns WARP_ROWS x WARP_COLUMNS of the work-group's tile.

#define MMAS_DOWN (WARP_ROWS / MMA_M)
#define MMAS_ACROSS (WARP_COLUMNS / MMA_N)
#define FOR_MMAS(unroll) unroll for (int i = 0; i < MMAS_DOWN; i++) unroll for (int j = 0; j < MMAS_ACROSS; j++)

#define SUM_PITCH (TILE_COLUMNS + 2)
#define STORES_AT_ONCE MIN(8, TILE_ROWS * TILE_COLUMNS / THREADS)

// Neighbouring threads store neighbours in memory: along a row of the tile, or else down a column.
FUNCTION void StoreTile(const Job* job, const Target* target, const Pipeline* pipeline, LOCAL const double* tile,
                        const bool along_rows, const bool checked) {
  const int length = along_rows ? TILE_COLUMNS : TILE_ROWS;
  const int along = (unsigned)LOCAL_ID % length, step = THREADS / length;
  NO_UNROLL for (int first = 0; first < TILE_ROWS * TILE_COLUMNS / THREADS; first += STORES_AT_ONCE) {
    doubleM results[STORES_AT_ONCE];
    UNROLL for (int writing = 0; writing < 2; writing++)
      UNROLL for (int s = 0; s < STORES_AT_ONCE; s++) {
        const int other = (unsigned)LOCAL_ID / length + (first + s) * step;
        const int r = along_rows ? other : along, v = along_rows ? along : other;
        const int i = pipeline->top + r, j = pipeline->left + v;
        if (checked && (i >= job->m || j >= job->n)) continue;
        if (writing) Write(job, target, i, j, 1, results[s]);
        else results[s] = Epilogue(job, target, i, j, 1, tile[r * SUM_PITCH + v]);
      }
  }
}

KERNEL void sdgemm_tensor(PARAMETERS) {
  LOCAL_ARRAY(ring);
  const int lane = LOCAL_ID % 32, warp = LOCAL_ID / 32;
  const int top = warp / (TILE_COLUMNS / WARP_COLUMNS) * WARP_ROWS, left = warp % (TILE_COLUMNS / WARP_COLUMNS) * WARP_COLUMNS;
  Pipeline pipeline = StartPipeline(&job, a, b, table, ring);
  doubleM sums[MMAS_DOWN][MMAS_ACROSS][C_REGISTERS];
  FOR_MMAS(UNROLL) UNROLL for (int e = 0; e < C_REGISTERS; e++) sums[i][j][e] = 0.0;

  for (int step = 0; step < pipeline.steps; step++) {
    LOCAL const float* stage = NextStage(&pipeline, ring);
    UNROLL_MMA for (int p = 0; p < TILE_K; p += MMA_K) {
      double from_a[MMAS_DOWN][A_REGISTERS], from_b[MMAS_ACROSS][B_REGISTERS];
      UNROLL for (int j = 0; j < MMAS_ACROSS; j++)
        UNROLL for (int e = 0; e < B_REGISTERS; e++)
          from_b[j][e] = TILE_B(stage, left + j * MMA_N + B_COLUMN(lane), p + B_K(lane, e));
      UNROLL for (int i = 0; i < MMAS_DOWN; i++)
        UNROLL for (int e = 0; e < A_REGISTERS; e++)
          from_a[i][e] = TILE_A(stage, top + i * MMA_M + A_ROW(lane, e), p + A_K(lane, e));
      FOR_MMAS(UNROLL_MMA) Mma(sums[i][j], from_a[i], from_b[j], ring + STAGES * STAGE_FLOATS);
    }
  }

  BARRIER();
  LOCAL double* tile = (LOCAL double*)ring;
  FOR_MMAS(UNROLL) UNROLL for (int e = 0; e < C_REGISTERS; e++)
    tile[(top + i * MMA_M + C_ROW(lane, e)) * SUM_PITCH + left + j * MMA_N + C_COLUMN(lane, e)] = sums[i][j][e];
  BARRIER();

  const Target target = FIND_TARGET(pipeline.task);
  const Strides strides = cd ? job.cd : job.c;
  if (job.m > 1 && MAX(strides.row, -strides.row) < MAX(strides.column, -strides.column))
    StoreTile(&job, &target, &pipeline, tile, false, true);
  else if (pipeline.rows < TILE_ROWS || pipeline.columns < TILE_COLUMNS)
    StoreTile(&job, &target, &pipeline, tile, true, true);
  else
    StoreTile(&job, &target, &pipeline, tile, true, false);
}
