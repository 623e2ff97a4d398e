// The tensor family: double-product on NVIDIA's float64 matrix instructions. A work-group computes one tile.
//
//   caller's floats --pipeline.cl--> local memory --fragments.cl--> registers --Mma--> sums --> store_tile.cl
//
// Operands stay float until they are in registers, which halves the traffic through the memories before that. A warp
// owns WARP_ROWS x WARP_COLUMNS of the tile. Stages are padded with zeros, so only the store checks edges.

#include "gemm/gpu/store_tile.cl"
#include "gemm/gpu/fragments.cl"
#include "gemm/gpu/mma_f64.cl"

#define MMAS_DOWN (WARP_ROWS / MMA_M)
#define MMAS_ACROSS (WARP_COLUMNS / MMA_N)
#define FOR_MMAS(unroll) unroll for (int i = 0; i < MMAS_DOWN; i++) unroll for (int j = 0; j < MMAS_ACROSS; j++)

// A lane's share of its warp's fragments, for MMA_K indices of k.
typedef struct {
  double a[MMA_K / 4][WARP_ROWS / 8], b[MMA_K / 4][WARP_COLUMNS / 8];
} Factors;
typedef struct {
  doubleM at[MMAS_DOWN][MMAS_ACROSS][C_REGISTERS];
} Sums;

#define WARP ((int)((unsigned)LOCAL_ID / 32))
#define WARP_TOP (WARP / (TILE_COLUMNS / WARP_COLUMNS) * WARP_ROWS)
#define WARP_LEFT (WARP % (TILE_COLUMNS / WARP_COLUMNS) * WARP_COLUMNS)

FUNCTION void MultiplyFactors(Sums* sums, const Factors* factors, LOCAL char* ring) {
  FOR_MMAS(UNROLL_MMA) {
    double a[A_REGISTERS], b[B_REGISTERS];
    FOR_UNROLLED(int e = 0; e < A_REGISTERS; e++) a[e] = factors->a[A_K(0, e) / 4][(i * MMA_M + A_ROW(0, e)) / 8];
    FOR_UNROLLED(int e = 0; e < B_REGISTERS; e++) b[e] = factors->b[B_K(0, e) / 4][j];
    Mma(sums->at[i][j], a, b, (LOCAL double*)(ring + STAGES * STAGE_BYTES));
  }
}

// Makes the warp wait until its earlier matrix instructions have written their sums.
//
// NVIDIA's assembler can leave out the wait for a matrix instruction's sums when a branch lies before their next use.
// The wait is always there if no branch intervenes. So this function uses one sum of each matrix instruction before
// the loop branches, in an xor that leaves its bits unchanged. `zero` must be a 0 that the compiler cannot know. In a
// larger warp tile, seven or more matrix instructions lie between two on the same sums, and the xor would only disturb
// the schedule of the loop.
FUNCTION void AwaitSums(Sums* sums, unsigned zero) {
#if !EMULATED && MMAS_DOWN * MMAS_ACROSS < 8
  FOR_MMAS(UNROLL) asm volatile("xor.b64 %0, %0, %1;" : "+d"(sums->at[i][j][0]) : "l"((Unsigned64)zero));
#endif
}

// Adds the products of all the pipeline's stages to the sums. Multiplying runs MMA_K indices behind reading, so that a
// warp has work in hand when it leaves a barrier. The copies for a later stage go between the matrix instructions,
// where they cost least.
FUNCTION void MultiplyStages(Sums* sums, Pipeline* pipeline, LOCAL char* ring, LateForms* forms, int k, unsigned zero,
                             unsigned sign, bool wide, const bool has_forms) {
  const int a_start = LaneStart(WARP_TOP, WARP_ROWS, false, OPERAND_A);
  const int b_start = A_BYTES + LaneStart(WARP_LEFT, WARP_COLUMNS, true, OPERAND_B);
  Factors in_hand = {{{0}}, {{0}}};
  // The emulation runs this loop at least once. If a branch could skip it, PoCL could give all work-items the last
  // one's sum where the two paths meet.
  FOR_ROLLED(int number = 0; (EMULATED && number == 0) || number < pipeline->stage_count; number++) {
    LOCAL const char* stage = NextStage(pipeline, ring);
    BARRIER();
    const LateForms current = *forms;
    FOR_UNROLLED(int four = 0; four < TILE_K / 4 && has_forms; four++)
      FetchAlongK(forms, four, (number + 1) * TILE_K + 4 * four, k);
    UNROLL_MMA for (int part = 0; part < TILE_K / MMA_K; part++) {
      Factors next;
      FOR_UNROLLED(int q = 0; q < MMA_K / 4; q++) {
        const int p = part * MMA_K + 4 * q;
        if (COMPLEX_CELLS) {
          ReadComplexFragments(next.a[q], stage + a_start, p, WARP_ROWS, false, 0, OPERAND_A);
          ReadComplexFragments(next.b[q], stage + b_start, p, WARP_COLUMNS, true, sign, OPERAND_B);
        } else {
          ReadFragments(next.a[q], stage + a_start, p, WARP_ROWS, OPERAND_A);
          ReadFragments(next.b[q], stage + b_start, p, WARP_COLUMNS, OPERAND_B);
        }
        if (has_forms)
          ApplyLateForms(next.a[q], next.b[q], &current, part * MMA_K / 4 + q,
                         number * TILE_K + part * MMA_K + 4 * q + LANE % 4 < k);
      }
      Refill(pipeline, ring, part, TILE_K / MMA_K, wide);
      MultiplyFactors(sums, &in_hand, ring);
      in_hand = next;
    }
    AwaitSums(sums, zero);
  }
  MultiplyFactors(sums, &in_hand, ring);
  if (IN_HALVES) AwaitSums(sums, zero);
}

KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  LOCAL_ARRAY(memory);
  LOCAL char* ring = (LOCAL char*)memory;
  const Tile tile = PlaceTile(GROUP_ID, job->m, job->n);
  if (!IsWanted(job, tile.top, tile.left, TILE_ROWS, TILE_COLUMNS)) return;
  Sums sums = {{{{0}}}};
  // A joined operand has a side before its join and one after, and any other has one side (AsCopied).
  FOR_ROLLED(int side = 0; side <= IN_HALVES; side++) {
    Pipeline pipeline;
    const Operands from = AsCopied(FIND_OPERANDS(tile.task), side);
    StartPipeline(&pipeline, job, tile, from, ring);
    LateForms forms;
    StartLateForms(&forms, job, from, tile.top + WARP_TOP, tile.left + WARP_LEFT);
    const unsigned zero = (unsigned)job->k >> 31, sign = LaneSign(job);
    // One loop for each width of copy keeps branches out of both.
    if (EMULATED) MultiplyStages(&sums, &pipeline, ring, &forms, from.k, zero, sign, pipeline.wide, true);
    else if (pipeline.wide && !FormsMatter(&forms, from.k))
      MultiplyStages(&sums, &pipeline, ring, &forms, from.k, zero, sign, true, false);
    else if (pipeline.wide) MultiplyStages(&sums, &pipeline, ring, &forms, from.k, zero, sign, true, true);
    else MultiplyStages(&sums, &pipeline, ring, &forms, from.k, zero, sign, false, true);

    AWAIT_COPIES(0);
    BARRIER();
  }

  LOCAL double* finished = (LOCAL double*)ring;
  FOR_MMAS(UNROLL)
    FOR_UNROLLED(int e = 0; e < C_REGISTERS; e++) {
      const int row = LINE(WARP_ROWS, A_ALONG_K, (i * MMA_M + C_ROW(0, e)) / 8, C_ROW(LANE, 0));
      const int column = LINE(WARP_COLUMNS, B_ALONG_K, j, C_COLUMN(LANE, e));
      finished[(WARP_TOP + row) * SUM_PITCH + WARP_LEFT + column] = sums.at[i][j][e];
    }
  BARRIER();

  const Target target = FIND_TARGET(tile.task);
  StoreAnyTile(job, &target, tile, finished);
  if (EMULATED) BARRIER();  // Without this, PoCL can take work-item 0's last bounds check for every work-item's.
}
