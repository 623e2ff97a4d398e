// Multiplies int8 operands on a CPU's integer unit, from the planes of int8_planes.cl. Each worker takes blocks in
// turn:
//
//   for each block of a plane's result     blocks.rows x blocks.columns
//     for each stretch of k                blocks.depth     A's stretch stays in L2
//       for each 32 columns                                 B's panels are fetched one turn ahead
//         for each 32 rows                                  MultiplyTile
//
// Between stretches the sums are kept in the worker's part of the scratch buffer.

#include "gemm/store.cl"
#if A_BY_LINES
#include "gemm/cpu/int8_amx.cl"
#else
#include "gemm/cpu/int8_vectors.cl"
#endif
#if RESIDUES
#include "gemm/exact/reduce.cl"
#endif

#define TILE_VECTORS (32 * 32 / M)

// Stores a finished tile: as int32 results, or with RESIDUES as residues modulo the plane's modulus.
FULL_WIDTH FUNCTION void StoreTile(const Job* job, const Target* target, int plane, int top, int left,
                                   const unsignedM* tile) {
#if RESIDUES
  typedef unsigned char bytesM __attribute__((ext_vector_type(M)));
  const Modulus modulus = moduli[plane];
  char* to = FindResidue(job, target->scratch, target->task, top, left) + plane * RESIDUE_TILE_RESULTS;
  for (int i = 0; i < 32; i++, to += RESIDUE_TILE)
    FOR_UNROLLED(int v = 0; v < 32 / M; v++)
      ((bytesM*)to)[v] = __builtin_convertvector(ResidueOfSum(*tile++, modulus), bytesM);
#else
  for (int i = 0; i < 32; i++)
    FOR_UNROLLED(int j = 0; j < 32; j += M) Store(job, target, top + i, left + j, *tile++, true);
#endif
}

// Prefetches the memory that StoreTile will write.
FUNCTION void AnnounceStore(const Job* job, const Target* target, int plane, int top, int left) {
  for (int i = 0; i < 32; i++) {
#if RESIDUES
    PREFETCH_TO_L2(FindResidue(job, target->scratch, target->task, top, left) + plane * RESIDUE_TILE_RESULTS +
                   i * RESIDUE_TILE);
#else
    for (int j = 0; j <= 32; j += 16) PREFETCH_TO_L2(AT(target->cd, job->cd, top + i, left + j));
#endif
  }
}

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  const CacheBlocks blocks = job->blocks;
  char* mine = scratch + job->offset.scratch;
  unsignedM* resting = (unsignedM*)(mine + blocks.sums + GROUP_ID * blocks.worker_bytes);
  const unsigned planes = RESIDUES ? ((const Scheme*)mine)->moduli : 1;
  const unsigned down = CEIL_DIV(job->m, blocks.rows), per_plane = down * CEIL_DIV(job->n, blocks.columns);
  const Index pitch = (Index)job->planes.slabs * SQUARE_WORDS;
  StartUnit();
  FOR_MY_SHARE(share, (Index)job->tasks * planes * per_plane) {
    const unsigned task = share / per_plane / planes, plane = share / per_plane % planes;
    const int top = share % down * blocks.rows, left = share % per_plane / down * blocks.columns;
    const int rows = MIN(blocks.rows, job->m - top), columns = MIN(blocks.columns, job->n - left);
    const int squares = CEIL_DIV(FIND_OPERANDS(task).k, SQUARE_DEPTH), stretch = blocks.depth / SQUARE_DEPTH;
    const int tiles = CEIL_DIV(rows, 32), fetches = tiles < 2 ? 0 : CEIL_DIV(16, tiles / 2);
    const Target target = FIND_TARGET(task);
    for (int first = 0; first < squares; first += stretch) {
      const int count = MIN(stretch, squares - first);
      unsignedM* tile = resting;
      for (int j = left; j < left + columns; j += 32) {
        const unsigned* b_panels = FindPanel(job, mine, task, plane, true, j) + first * SQUARE_WORDS;
        unsignedM excess[32 / M];
        FindExcess(excess, b_panels, pitch, count);
        for (int t = 0, i = top; t < tiles; t++, i += 32, tile += (squares > stretch) ? TILE_VECTORS : 0) {
          if (!IsWanted(job, i, j, 32, 32)) continue;
          // Each tile prefetches a part of the next two panels of B.
          const char* upcoming = (const char*)(b_panels + (2 + t % 2) * pitch) + t / 2 * fetches * count * 64;
          if (first + count == squares) AnnounceStore(job, &target, plane, i, j);
          MultiplyTile(tile, !first, FindPanel(job, mine, task, plane, false, i) + first * SQUARE_WORDS, b_panels,
                       pitch, count, excess, upcoming, fetches);
          if (first + count == squares) StoreTile(job, &target, plane, i, j, tile);
        }
      }
    }
  }
  EndUnit();
}
