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

#define HOLD_DOUBLES (VARIANT & 1)
#define COPY_PARTS_ (VARIANT & 2 ? 1 : TILE_K / MMA_K)
#if HOLD_DOUBLES
typedef double held;
#else
typedef float held;
#endif
// A lane's operands for MMA_K steps of k.
typedef struct { held a[MMAS_DOWN][A_REGISTERS], b[MMAS_ACROSS][B_REGISTERS]; } Fragments;
typedef struct { doubleM at[MMAS_DOWN][MMAS_ACROSS][C_REGISTERS]; } Sums;

#define LANE (LOCAL_ID & 31)
#define WARP_TOP ((unsigned)LOCAL_ID / 32 / (TILE_COLUMNS / WARP_COLUMNS) * WARP_ROWS)
#define WARP_LEFT ((unsigned)LOCAL_ID / 32 % (TILE_COLUMNS / WARP_COLUMNS) * WARP_COLUMNS)

FUNCTION Fragments ReadFragments(LOCAL const float* stage, int p) {
  Fragments read;
  UNROLL for (int j = 0; j < MMAS_ACROSS; j++)
    UNROLL for (int e = 0; e < B_REGISTERS; e++)
      read.b[j][e] = TILE_B(stage, WARP_LEFT + j * MMA_N + B_COLUMN(LANE), p + B_K(LANE, e));
  UNROLL for (int i = 0; i < MMAS_DOWN; i++)
    UNROLL for (int e = 0; e < A_REGISTERS; e++)
      read.a[i][e] = TILE_A(stage, WARP_TOP + i * MMA_M + A_ROW(LANE, e), p + A_K(LANE, e));
  return read;
}

FUNCTION void MultiplyFragments(Sums* sums, const Fragments* fragments, LOCAL float* ring) {
  FOR_MMAS(UNROLL_MMA) {
    double a[A_REGISTERS], b[B_REGISTERS];
    UNROLL for (int e = 0; e < A_REGISTERS; e++) a[e] = fragments->a[i][e];
    UNROLL for (int e = 0; e < B_REGISTERS; e++) b[e] = fragments->b[j][e];
    Mma(sums->at[i][j], a, b, ring + STAGES * STAGE_FLOATS);
  }
}

// Multiplying runs one step behind reading, so that a warp has work in hand when it leaves a barrier.
// The copies for a later stage go between the instructions, where they cost nothing.
FUNCTION void MultiplyStages(Sums* sums, Pipeline* pipeline, LOCAL float* ring, bool wide) {
  Fragments in_hand = {{{0}}, {{0}}};
  NO_UNROLL for (int step = 0; step < pipeline->steps; step++) {
    LOCAL const float* stage = NextStage(pipeline, ring);
    UNROLL_MMA for (int part = 0; part < TILE_K / MMA_K; part++) {
      const Fragments next = ReadFragments(stage, part * MMA_K);
      if (part < COPY_PARTS_) Refill(pipeline, ring, part, COPY_PARTS_, wide);
      MultiplyFragments(sums, &in_hand, ring);
      in_hand = next;
    }
  }
  MultiplyFragments(sums, &in_hand, ring);
}

KERNEL void sdgemm_tensor(PARAMETERS) {
  LOCAL_ARRAY(ring);
  Pipeline pipeline = StartPipeline(&job, a, b, table, ring);
  Sums sums = {{{{0}}}};
  // One loop for each width of copy keeps branches out of both.
  if (TWIN) MultiplyStages(&sums, &pipeline, ring, pipeline.wide);
  else if (pipeline.wide) MultiplyStages(&sums, &pipeline, ring, true);
  else MultiplyStages(&sums, &pipeline, ring, false);

  AWAIT_COPIES(0);
  BARRIER();
  LOCAL double* tile = (LOCAL double*)ring;
  FOR_MMAS(UNROLL) UNROLL for (int e = 0; e < C_REGISTERS; e++)
    tile[(WARP_TOP + i * MMA_M + C_ROW(LANE, e)) * SUM_PITCH + WARP_LEFT + j * MMA_N + C_COLUMN(LANE, e)] =
        sums.at[i][j][e];
  BARRIER();

  const Target target = FIND_TARGET(pipeline.task);
  const Strides strides = cd ? job.cd : job.c;
  const bool whole = pipeline.top + TILE_ROWS <= job.m && pipeline.left + TILE_COLUMNS <= job.n;
  if (job.m > 1 && MAX(strides.row, -strides.row) < MAX(strides.column, -strides.column)) {
    StoreTile(&job, &target, &pipeline, tile, false, true);
  } else if (whole && !carry && target.beta == 0) {
    const Target plain = {target.alpha, 0.0, 0, 0, target.cd, target.c};  // The constants remove branches.
    StoreTile(&job, &plain, &pipeline, tile, true, false);
  } else {
    StoreTile(&job, &target, &pipeline, tile, true, true);
  }
}
