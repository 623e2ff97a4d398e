// Defines what the kernels on int8 matrix instructions share. sdgemm/gemm/families/layouts.py supplies the
// instruction's shape, and which row, column and k each register of each lane holds. docs/internals/int8.md draws
// those layouts.
//
// A team is the LANES threads that run one instruction together. It owns TEAM_ROWS x TEAM_COLUMNS of the tile. The
// tile's operands pass through a ring of STAGES stages in local memory. A stage holds the tile's lines of one slab
// (planes.cl), as [ A | B ].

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

typedef struct {
  int at[MMAS_DOWN][MMAS_ACROSS][C_REGISTERS];
} Sums;

// The part of a plane that one tile multiplies.
typedef struct {
  GLOBAL const char *a, *b;  // the tile's lines in the first slab
  Index pitch;               // the bytes from one slab to the next
  int slabs;
} Panels;

FUNCTION void CopyChunk(LOCAL char* to, GLOBAL const char* from) {
#if PTX_ARCH >= 80
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(LOCAL_ADDRESS(to)), "l"(from) : "memory");
#else
  *(LOCAL Chunk*)to = *(GLOBAL const Chunk*)from;
#endif
}

// Starts this thread's copies for one of `parts` parts of a slab, into a stage.
FUNCTION void CopySlab(LOCAL char* stage, Panels from, int slab, const int part, const int parts) {
  const int mine = 16 * LOCAL_ID, at_once = 16 * THREADS;
  FOR_UNROLLED(int at = part * at_once; at < A_BYTES; at += parts * at_once)
    if (A_BYTES % at_once == 0 || at + mine < A_BYTES)
      CopyChunk(stage + mine + at, from.a + slab * from.pitch + mine + at);
  FOR_UNROLLED(int at = part * at_once; at < B_BYTES; at += parts * at_once)
    if (B_BYTES % at_once == 0 || at + mine < B_BYTES)
      CopyChunk(stage + A_BYTES + mine + at, from.b + slab * from.pitch + mine + at);
}
