// Lays out the residues of the results in the scratch buffer, and tracks the results that residues cannot round.
//
// Results are grouped in residue tiles of RESIDUE_TILE x RESIDUE_TILE. For each task, a tile has [modulus][row][place]
// bytes. rebuild.cl marks each result that it leaves in doubt, and counts those that only their terms can settle. If a
// tile has too many of those, it is computed again with compensated sums. They take the room of its residues, as [high,
// low][row][column] doubles.

#include "gemm/job.cl"

// With more doubts than this in a tile, one compensated product is quicker than adding the terms of each.
#define MOST_DOUBTS 32
#define RESIDUE_TILE_RESULTS (RESIDUE_TILE * RESIDUE_TILE)

// A place is a column's position within a row of residues. On a GPU, places follow the order in which wgmma's lanes
// hold the columns, so that each lane stores 16 bytes at once.
#if NATIVE
#define COLUMN_AT_PLACE(place) (place)
#define PLACE_OF_COLUMN(j) (j)
#else
#define COLUMN_AT_PLACE(place) (((place) & -RESIDUE_TILE) | ((place) & 1) | ((place) >> 3 & 6) | ((place) & 14) << 2)
#define PLACE_OF_COLUMN(j) (((j) & -RESIDUE_TILE) | ((j) & 1) | ((j) & 6) << 3 | ((j) >> 2 & 14))
#endif

// Returns the number of the residue tile that holds result (i, j).
FUNCTION unsigned ResidueTileOf(const Job* job, int i, int j) {
  return (unsigned)i / RESIDUE_TILE * ((unsigned)job->planes.columns / RESIDUE_TILE) + (unsigned)j / RESIDUE_TILE;
}

FUNCTION GLOBAL char* FindResidueTile(const Job* job, GLOBAL char* scratch, unsigned task, int i, int j) {
  GLOBAL char* results =
      scratch + job->planes.start + task * job->planes.task_bytes + MOST_MODULI * job->planes.plane_bytes;
  return results + (Index)ResidueTileOf(job, i, j) * (MOST_MODULI * RESIDUE_TILE_RESULTS);
}

// Returns the address of a result's residue for the first modulus. Each next one is RESIDUE_TILE_RESULTS further on.
FUNCTION GLOBAL char* FindResidue(const Job* job, GLOBAL char* scratch, unsigned task, int i, int place) {
  return FindResidueTile(job, scratch, task, i, place) + (unsigned)i % RESIDUE_TILE * RESIDUE_TILE +
         (unsigned)place % RESIDUE_TILE;
}

// Returns the address of the high part of result (i, j)'s compensated sum. The low part is PAIR_GAP doubles further on.
FUNCTION GLOBAL double* FindPair(const Job* job, GLOBAL char* scratch, unsigned task, int i, int j) {
  return (GLOBAL double*)FindResidueTile(job, scratch, task, i, j) + (unsigned)i % RESIDUE_TILE * RESIDUE_TILE +
         (unsigned)j % RESIDUE_TILE;
}
#define PAIR_GAP RESIDUE_TILE_RESULTS

// Returns the address of the byte whose low bits mark a place and its three neighbours. Marks and counts of doubts
// belong to a member of the batch, over all its slices.
FUNCTION GLOBAL unsigned char* FindMarks(const Job* job, GLOBAL char* scratch, unsigned member, int i, int place) {
  const Index row = (Index)member * job->planes.rows + i;
  return (GLOBAL unsigned char*)scratch + job->planes.marks + row * ((unsigned)job->planes.columns / 4) +
         (unsigned)place / 4;
}

FUNCTION GLOBAL unsigned* FindDoubtCount(const Job* job, GLOBAL char* scratch, unsigned member, int i, int j) {
  return (GLOBAL unsigned*)(scratch + job->planes.counts) + (Index)member * ResidueTileOf(job, job->planes.rows, 0) +
         ResidueTileOf(job, i, j);
}

// Returns whether the residue tile of result (i, j) is computed again with compensated sums.
FUNCTION bool IsCompensated(const Job* job, GLOBAL char* scratch, unsigned member, int i, int j) {
  return *FindDoubtCount(job, scratch, member, i, j) > MOST_DOUBTS;
}

FUNCTION bool AnyIsCompensated(const Job* job, GLOBAL char* scratch, unsigned member, int top, int left, int rows,
                               int columns) {
  for (int i = top & -RESIDUE_TILE; i < MIN(top + rows, job->m); i += RESIDUE_TILE)
    for (int j = left & -RESIDUE_TILE; j < MIN(left + columns, job->n); j += RESIDUE_TILE)
      if (IsCompensated(job, scratch, member, i, j)) return true;
  return false;
}
