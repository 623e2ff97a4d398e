// Multiplies int8 operands on a GPU's matrix instructions. The planes are padded to whole tiles and whole slabs, so
// only the store checks edges.
//
//   planes of planes.cl --from_registers.cl or from_local.cl--> sums --> Store, or residues
//
// Sums pass through local memory on their way out, except that with STRAIGHT each lane stores its own residues. That
// leaves the ring free for the next tile's copies, so unless it is EMULATED, a work-group takes one tile after another.

#include "gemm/store.cl"
#include "gemm/gpu/tiles.cl"
#if FROM_LOCAL
#include "gemm/int8/from_local.cl"
#else
#include "gemm/int8/from_registers.cl"
#endif
#if RESIDUES
#include "gemm/exact/reduce.cl"
#endif

#define SUM_PITCH (TILE_COLUMNS + 8)

// Shares out a tile among the threads, four neighbouring sums at a time, from row i and column j.
#define FOR_FOURS(i, j)                                                                                           \
  _Pragma("unroll 4") for (int four = LOCAL_ID, i, j; i = (unsigned)four / (TILE_COLUMNS / 4),                    \
                                                      j = (unsigned)four % (TILE_COLUMNS / 4) * 4, i < TILE_ROWS; \
                           four += THREADS)
#define FOUR_AT(sums, i, j) (*(LOCAL const Chunk*)((sums) + (i) * SUM_PITCH + (j)))

#if RESIDUES

FUNCTION unsigned ResiduesOfFour(int x0, int x1, int x2, int x3, Modulus modulus) {
  return PackFour(ResidueOfSum(x0, modulus), ResidueOfSum(x1, modulus), ResidueOfSum(x2, modulus),
                  ResidueOfSum(x3, modulus));
}

#if STRAIGHT

// Stores the residues of a lane's own sums. In each row of a residue tile, its 16 sums have neighbouring places
// (gemm/exact/residue_tiles.cl), so they take one store.
FUNCTION void StoreResidues(const Job* job, GLOBAL char* scratch, unsigned task, int plane, Tile tile,
                            const int* sums) {
  const Modulus modulus = moduli[plane];
  FOR_UNROLLED(int lower = 0; lower < 2; lower++) {
    GLOBAL char* to =
        FindResidue(job, scratch, task, tile.top + TEAM_TOP + C_ROW(LANE, 2 * lower), tile.left + LANE % 4 * 16);
    FOR_UNROLLED(int across = 0; across < TILE_COLUMNS / RESIDUE_TILE; across++) {
      Chunk chunk;
      FOR_UNROLLED(int word = 0; word < 4; word++) {
        const int* x = sums + 32 * across + 8 * word + 2 * lower;
        chunk.word[word] = ResiduesOfFour(x[0], x[1], x[4], x[5], modulus);
      }
      *(GLOBAL Chunk*)(to + (across * MOST_MODULI + plane) * RESIDUE_TILE_RESULTS) = chunk;
    }
  }
}

#else

// Stores the residues of a tile whose sums are in local memory.
FUNCTION void StoreResidues(const Job* job, GLOBAL char* scratch, unsigned task, int plane, Tile tile,
                            LOCAL const int* sums) {
  const Modulus modulus = moduli[plane];
  FOR_FOURS(i, j) {
    // Four neighbouring places are columns c, c + 1, c + 8 and c + 9.
    const int column = tile.left + j / 16 * 16 + j % 16 / 2,
              place = (column & -RESIDUE_TILE) + column % 8 * 8 + column % RESIDUE_TILE / 16 * 4;
    LOCAL const int* x = sums + i * SUM_PITCH + column - tile.left;
    *(GLOBAL unsigned*)(FindResidue(job, scratch, task, tile.top + i, place) + plane * RESIDUE_TILE_RESULTS) =
        ResiduesOfFour(x[0], x[1], x[8], x[9], modulus);
  }
}

#endif
#else

// Stores a tile whose sums are in local memory as int32 results, 16 bytes at a time where it can.
FUNCTION void StoreSums(const Job* job, Target target, Tile tile, LOCAL const int* sums) {
  const bool whole = tile.top + TILE_ROWS <= job->m && tile.left + TILE_COLUMNS <= job->n;
  const bool aligned = job->cd.column == 4 && ((size_t)target.cd | (size_t)job->cd.row) % 16 == 0;
  if (whole && aligned && !target.carry && target.beta == 0) {
    FOR_FOURS(i, j) *(GLOBAL Chunk*)AT(target.cd, job->cd, tile.top + i, tile.left + j) = FOUR_AT(sums, i, j);
    return;
  }
  for (unsigned e = LOCAL_ID; e < TILE_ROWS * TILE_COLUMNS; e += THREADS) {
    const int i = e / TILE_COLUMNS, j = e % TILE_COLUMNS;
    Store(job, &target, tile.top + i, tile.left + j, sums[i * SUM_PITCH + j], true);
  }
}

#endif

#if CLUSTER > 1 && !EMULATED
#define IN_CLUSTERS __cluster_dims__(CLUSTER, 1, 1)
#else
#define IN_CLUSTERS
#endif

KERNEL void IN_CLUSTERS ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  LOCAL_ARRAY(memory);
  LOCAL char* ring = (LOCAL char*)memory;
  if (!EMULATED && LANES == 128) ring += -LOCAL_ADDRESS(ring) % 1024;  // wgmma needs this alignment.
  GLOBAL char* mine = scratch + job->offset.scratch;
  const unsigned planes = RESIDUES ? ((GLOBAL const Scheme*)mine)->moduli : 1;
  const Index b_start = RESIDUES && ((GLOBAL const Scheme*)mine)->mirrored ? 0 : job->planes.rows;
  unsigned turn = 0;  // how many slabs have passed through the ring
#if STRAIGHT && !EMULATED
#define SKIP continue
  StartRing(ring);
  NO_UNROLL FOR_MY_GROUPS_SHARE(
      number, job->tasks * planes * (job->planes.rows / TILE_ROWS) * (job->planes.columns / TILE_COLUMNS))
#else
#define SKIP return
  const unsigned number = GROUP_ID;
#endif
  {
    const Tile tile = PlaceTile(number, job->planes.rows, job->planes.columns);
    const unsigned task = tile.task / planes;
    if (task >= job->tasks ||
        !IsWanted(job, tile.top & -(CLUSTER * TILE_ROWS), tile.left, CLUSTER * TILE_ROWS, TILE_COLUMNS))
      SKIP;
    GLOBAL char* plane = FindPlane(job, mine, task, tile.task % planes);
    const Panels panels = {plane + (Index)tile.top * SLAB_DEPTH, plane + (b_start + tile.left) * SLAB_DEPTH,
                           job->planes.slab_bytes,
                           CEIL_DIV(MIN(SLICE, job->k - (int)(task % job->slices) * SLICE), SLAB_DEPTH)};
    Sums sums = {{{{0}}}};
#if STRAIGHT
    MultiplyPanels(&sums, panels, ring, &turn);
    if (TEAM < TEAMS) StoreResidues(job, mine, task, tile.task % planes, tile, sums.at[0][0]);
#else
    StartRing(ring);
    MultiplyPanels(&sums, panels, ring, &turn);
    LeaveRing();
    LOCAL int* finished = (LOCAL int*)ring;
    if (TEAM < TEAMS) {
      LOCAL int* to = finished + (TEAM_TOP + C_ROW(LANE, 0)) * SUM_PITCH + TEAM_LEFT + C_COLUMN(LANE, 0);
      FOR_MMAS(UNROLL)
        FOR_UNROLLED(int e = 0; e < C_REGISTERS; e++)
          to[(i * MMA_M + C_ROW(0, e)) * SUM_PITCH + j * MMA_N + C_COLUMN(0, e)] = sums.at[i][j][e];
    }
    BARRIER();
#if RESIDUES
    StoreResidues(job, mine, task, tile.task % planes, tile, finished);
#else
    StoreSums(job, FIND_TARGET(task), tile, finished);
#endif
#endif
  }
  if (STRAIGHT) LeaveRing();
}
