// Feeds a work-group's tile of the result with tiles of A and B, through a ring of STAGES stages in local memory.
//
//   a stage:  [ A: TILE_ROWS lines x TILE_K | B: TILE_COLUMNS lines x TILE_K ]   floats, zero past any edge
//
// A tile keeps the orientation that its operand has in memory (A_ALONG_K, B_ALONG_K), so a copy never transposes:
//
//   along k:  tile[line][TILE_K + 4]        across:  tile[k][lines + 8]
//
// The padding spreads the 8 lines x 4 steps of k that a warp reads together over all 32 banks.
// With PACKED, the operands are pack_gpu.cl's panels, and nothing is checked.

#define PITCH(lines, along_k) ((along_k) ? TILE_K + 4 : (lines) + 8)
#define TILE_FLOATS(lines, along_k) (((along_k) ? (lines) : TILE_K) * PITCH(lines, along_k))
#define STAGE_FLOATS (TILE_FLOATS(TILE_ROWS, A_ALONG_K) + TILE_FLOATS(TILE_COLUMNS, B_ALONG_K))
#define TILE_INDEX(lines, along_k, line, p) \
  ((along_k) ? (line) * PITCH(lines, 1) + (p) : (p) * PITCH(lines, 0) + (line))
#define TILE_A(stage, line, p) (stage)[TILE_INDEX(TILE_ROWS, A_ALONG_K, line, p)]
#define TILE_B(stage, line, p) \
  (stage)[TILE_FLOATS(TILE_ROWS, A_ALONG_K) + TILE_INDEX(TILE_COLUMNS, B_ALONG_K, line, p)]

// Copies `width` (1 or 4) neighbouring elements, of which the first `present` exist; the others become zero.
// From sm_80 on, floats travel by cp.async, past the registers, and have arrived after AwaitCopies.
FUNCTION void Copy(LOCAL float* to, GLOBAL const char* from, int present, const int width, const int type) {
#if PTX_ARCH >= 80
  if (type == FLOAT32) {
    if (width == 4)
      asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(LOCAL_ADDRESS(to)), "l"(from), "r"(present * 4) : "memory");
    else
      asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], 4, %2;" ::"r"(LOCAL_ADDRESS(to)), "l"(from), "r"(present * 4) : "memory");
    return;
  }
#endif
  UNROLL for (int e = 0; e < width; e++) to[e] = e < present ? Read(from + e * SIZE_OF(type), type) : 0.0f;
}

#if PTX_ARCH >= 80
FUNCTION void CommitCopies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
FUNCTION void AwaitCopies() { asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory"); }
#else
FUNCTION void CommitCopies() {}
FUNCTION void AwaitCopies() {}
#endif

// Copies `runs` runs of `length` elements, of which `runs_present` and `length_present` exist.
// Neighbouring threads take neighbouring elements. `length / width` divides THREADS.
FUNCTION void CopyRuns(LOCAL float* tile, GLOBAL const char* at, Index run_stride, Index stride, int runs_present,
                       int length_present, const int runs, const int length, const int pitch, const int width,
                       const int type, const bool checked) {
  const int per_run = length / width, runs_at_once = THREADS / per_run;
  const int run = (unsigned)LOCAL_ID / per_run, element = (unsigned)LOCAL_ID % per_run * width;
  const int present = MAX(0, MIN(width, length_present - element));
  at += run * run_stride + element * stride;
  tile += run * pitch + element;
  UNROLL for (int r = 0; r < runs; r += runs_at_once, at += runs_at_once * run_stride)
    if (runs % runs_at_once == 0 || run + r < runs)
      Copy(tile + r * pitch, at, !checked ? width : run + r < runs_present ? present : 0, width, type);
}

FUNCTION void CopyTile(LOCAL float* tile, Source source, int lines_present, int k_present, const int lines,
                       const bool along_k, const int type) {
  const Index run_stride = along_k ? source.line : source.k, stride = along_k ? source.k : source.line;
  const int runs = along_k ? lines : TILE_K, length = along_k ? TILE_K : lines;
  const bool whole = PACKED || (lines_present >= lines && k_present >= TILE_K);
  const bool wide = PACKED || (type == FLOAT32 && length % 4 == 0 && stride == 4 &&
                               ((size_t)source.at | (size_t)run_stride) % 16 == 0);
#define COPY_RUNS(width, checked)                                                                       \
  CopyRuns(tile, source.at, run_stride, stride, along_k ? lines_present : k_present,                    \
           along_k ? k_present : lines_present, runs, length, PITCH(lines, along_k), width, type, checked)
  const int widest = length % 4 == 0 ? 4 : 1;
  if (wide && whole) COPY_RUNS(widest, false);
  else if (wide) COPY_RUNS(widest, true);
  else if (whole) COPY_RUNS(1, false);
  else COPY_RUNS(1, true);
}

typedef struct {
  unsigned task;
  int top, left;      // of this work-group's tile
  int rows, columns;  // from there to the result's edges
  Operands operands;  // from the next step of k to fetch; `k` is what is left, and goes below zero
  int steps;          // stages to consume in all
  int slot;           // where the next stage to consume is
} Pipeline;

FUNCTION void Fetch(Pipeline* pipeline, LOCAL float* stage) {
  Operands* next = &pipeline->operands;
  if (next->k > 0) {
    CopyTile(&TILE_A(stage, 0, 0), next->a, pipeline->rows, next->k, TILE_ROWS, A_ALONG_K, TYPE_A);
    CopyTile(&TILE_B(stage, 0, 0), next->b, pipeline->columns, next->k, TILE_COLUMNS, B_ALONG_K, TYPE_B);
  }
  CommitCopies();
  next->a = Advance(next->a, 0, TILE_K);
  next->b = Advance(next->b, 0, TILE_K);
  next->k -= TILE_K;
}

// Tiles go down a band of this many tile rows before they move right. The work-groups that run together
// then cover a near square, and share their operands in L2.
#define BAND (2048 / MAX(TILE_ROWS, 128))

FUNCTION Pipeline StartPipeline(const Job* job, GLOBAL const char* a, GLOBAL const char* b, GLOBAL const char* table,
                                LOCAL float* ring) {
  const unsigned down = CEIL_DIV(job->m, TILE_ROWS), across = CEIL_DIV(job->n, TILE_COLUMNS);
  const unsigned tile = GROUP_ID % (down * across), band_top = tile / (BAND * across) * BAND;
  const unsigned height = MIN(BAND, down - band_top), in_band = tile - band_top * across;

  Pipeline pipeline;
  pipeline.task = GROUP_ID / (down * across);
  pipeline.top = (band_top + in_band % height) * TILE_ROWS;
  pipeline.left = in_band / height * TILE_COLUMNS;
  pipeline.rows = job->m - pipeline.top;
  pipeline.columns = job->n - pipeline.left;
  pipeline.operands = FindOperands(job, a, b, table, pipeline.task);
  pipeline.operands.a = Advance(pipeline.operands.a, pipeline.top, 0);
  pipeline.operands.b = Advance(pipeline.operands.b, pipeline.left, 0);
  if (PACKED) pipeline.operands.a.line = pipeline.operands.b.line = sizeof(float);  // within a panel
  pipeline.steps = CEIL_DIV(pipeline.operands.k, TILE_K);
  pipeline.slot = 0;
  NO_UNROLL for (int slot = 0; slot < STAGES - 1; slot++) Fetch(&pipeline, ring + slot * STAGE_FLOATS);
  return pipeline;
}

// Returns the next stage, complete, and starts to refill the one that every thread has now left.
FUNCTION LOCAL const float* NextStage(Pipeline* pipeline, LOCAL float* ring) {
  const int slot = pipeline->slot;
  AwaitCopies();
  BARRIER();
  Fetch(pipeline, ring + (slot ? slot - 1 : STAGES - 1) * STAGE_FLOATS);
  pipeline->slot = slot + 1 < STAGES ? slot + 1 : 0;
  return ring + slot * STAGE_FLOATS;
}
