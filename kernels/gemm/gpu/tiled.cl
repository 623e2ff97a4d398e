// The direct family and, with PACKED, the GPU form of the packed one. A work-group computes one tile of the result from
// the stages that pipeline.cl brings into local memory. Those are padded, so only the store checks edges. Each thread
// keeps ROWS_PER_THREAD x COLUMNS_PER_THREAD sums in its registers.
//
//   a row of the tile, by the thread that owns each column:
//     direct   0 1 2 3 0 1 2 3 ...            neighbouring threads store neighbouring results
//     packed   0 0 0 0 1 1 1 1 ... 0 0 0 0    a thread reads four factors with one load

#include "gemm/store.cl"
#include "gemm/gpu/pipeline.cl"
#if CONVERTED < 8
#include "gemm/gpu/widening.cl"
#endif

#define THREADS_DOWN (TILE_ROWS / ROWS_PER_THREAD)
#define THREADS_ACROSS (TILE_COLUMNS / COLUMNS_PER_THREAD)
#define RUN (PACKED ? 4 : 1)
// The row or column of the tile that is number `index` among those that a thread owns.
#define OWNED(index, thread, threads) (((index) / RUN * (threads) + (thread)) * RUN + (index) % RUN)
#define ROW(r) OWNED(r, LOCAL_ID / THREADS_ACROSS, THREADS_DOWN)
#define COLUMN(v) OWNED(v, LOCAL_ID % THREADS_ACROSS, THREADS_ACROSS)
#define FOR_TILE                                    \
  FOR_UNROLLED(int r = 0; r < ROWS_PER_THREAD; r++) \
    FOR_UNROLLED(int v = 0; v < COLUMNS_PER_THREAD; v++)

KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  LOCAL_ARRAY(memory);
  LOCAL char* ring = (LOCAL char*)memory;
  const Tile tile = PlaceTile(GROUP_ID, job->m, job->n);
  if (!IsWanted(job, tile.top, tile.left, TILE_ROWS, TILE_COLUMNS)) return;
#if RESIDUES
  if (!IsCompensated(job, scratch + job->offset.scratch, tile.task / job->slices, tile.top, tile.left)) return;
#endif
  Pipeline pipeline;
  StartPipeline(&pipeline, job, tile, FIND_OPERANDS(tile.task), ring);
  const Target start = FIND_TARGET(tile.task);
  sumM sums[ROWS_PER_THREAD][COLUMNS_PER_THREAD];
  FOR_TILE
    sums[r][v] = StartSum(Offset(job, &start, tile.top + ROW(r), tile.left + COLUMN(v)));
#if CONVERTED < 8
  ClearCounts(ring);
  BARRIER();
#endif

  for (int number = 0; number < pipeline.stage_count; number++) {
    LOCAL const char* stage = NextStage(&pipeline, ring);
#if CONVERTED < 8
    LOCAL const unsigned* huge_factors = CountHugeFactors(&pipeline, ring, stage);
#endif
    BARRIER();
    Refill(&pipeline, ring, 0, 1, pipeline.wide);
#if CONVERTED < 8
    if (!*huge_factors) {
      _Pragma("unroll 8") for (int p = 0; p < TILE_K; p++)
        FOR_TILE {
          const float x = TILE_A(stage, ROW(r), p), y = TILE_B(stage, COLUMN(v), p);
          const bool converts = (r * COLUMNS_PER_THREAD + v) * CONVERTED % 8 < CONVERTED;
          sums[r][v] = converts ? MultiplyAdd(sums[r][v], x, y) : AddWidened(sums[r][v], MultiplyFloats(x, y));
        }
      continue;
    }
#endif
    FOR_ROLLED(int first = 0; first < TILE_K; first += BLOCK) {
      runningM running[ROWS_PER_THREAD][COLUMNS_PER_THREAD];
      FOR_TILE
        running[r][v] = BeginBlock(sums[r][v]);
      FOR_UNROLLED(int p = 0; p < BLOCK; p++)
        FOR_TILE
          running[r][v] =
              MultiplyAdd(running[r][v], TILE_A(stage, ROW(r), first + p), TILE_B(stage, COLUMN(v), first + p));
      FOR_TILE
        sums[r][v] = EndBlock(sums[r][v], running[r][v]);
    }
  }

  AWAIT_COPIES(0);
  const Target target = FIND_TARGET(tile.task);
  FOR_TILE
    Store(job, &target, tile.top + ROW(r), tile.left + COLUMN(v), sums[r][v], true);
}
