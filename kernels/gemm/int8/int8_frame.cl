// What the kernels on int8 matrix instructions share. sdgemm/gemm/families/layouts.py supplies the instruction's shape and
// its layout: which row, column and k each register of each lane holds. docs/int8.md draws them.
//
// A team is the LANES threads that run one instruction together. It owns TEAM_ROWS x TEAM_COLUMNS of the tile.
// The tile's operands pass through a ring of STAGES stages in local memory, each a step of planes.cl: [ A | B ].

#include "gemm/int8/planes.cl"

#define LANE ((int)((unsigned)LOCAL_ID % LANES))
#define TEAM ((int)((unsigned)LOCAL_ID / LANES))
#define TEAMS (TILE_ROWS / TEAM_ROWS * (TILE_COLUMNS / TEAM_COLUMNS))
#define TEAM_TOP (TEAM / (TILE_COLUMNS / TEAM_COLUMNS) * TEAM_ROWS)
#define TEAM_LEFT (TEAM % (TILE_COLUMNS / TEAM_COLUMNS) * TEAM_COLUMNS)

#define MMAS_DOWN (TEAM_ROWS / MMA_M)
#define MMAS_ACROSS (TEAM_COLUMNS / MMA_N)
#define FOR_MMAS(unroll) unroll for (int i = 0; i < MMAS_DOWN; i++) unroll for (int j = 0; j < MMAS_ACROSS; j++)

#define A_REGISTERS (MMA_M * MMA_K / 4 / LANES)
#define B_REGISTERS (MMA_N * MMA_K / 4 / LANES)
#define C_REGISTERS (MMA_M * MMA_N / LANES)

#define A_BYTES (TILE_ROWS * SLAB_DEPTH)
#define B_BYTES (TILE_COLUMNS * SLAB_DEPTH)
#define STAGE_BYTES (A_BYTES + B_BYTES)

typedef struct { int at[MMAS_DOWN][MMAS_ACROSS][C_REGISTERS]; } Sums;

typedef struct {
  GLOBAL const char *a, *b;  // the tile's lines in the first step
  Index pitch;               // from one step to the next
  int steps;
} Panels;

FUNCTION void CopyChunk(LOCAL char* to, GLOBAL const char* from) {
#if PTX_ARCH >= 80
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(LOCAL_ADDRESS(to)), "l"(from) : "memory");
#else
  *(LOCAL Chunk*)to = *(GLOBAL const Chunk*)from;
#endif
}

// Starts this thread's copies for one of `parts` parts of a stage.
FUNCTION void CopyStep(LOCAL char* stage, Panels from, int step, const int part, const int parts) {
  const int mine = 16 * LOCAL_ID, at_once = 16 * THREADS;
  UNROLL for (int at = part * at_once; at < A_BYTES; at += parts * at_once)
    if (A_BYTES % at_once == 0 || at + mine < A_BYTES) CopyChunk(stage + mine + at, from.a + step * from.pitch + mine + at);
  UNROLL for (int at = part * at_once; at < B_BYTES; at += parts * at_once)
    if (B_BYTES % at_once == 0 || at + mine < B_BYTES) CopyChunk(stage + A_BYTES + mine + at, from.b + step * from.pitch + mine + at);
}
