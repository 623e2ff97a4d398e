// Where the residues of the results lie, and what becomes of those that residues do not settle.
//
// A residue tile is RESIDUE_TILE x RESIDUE_TILE results. For each task it has [modulus][row][place] bytes. rebuild.cl marks each result that
// it leaves in doubt, and counts those that only their terms can settle. A residue tile with too many of them is given
// compensated sums, which take the room of its residues: [high, low][row][column] doubles.

#include "gemm/job.cl"

#define MOST_DOUBTS 32  // beyond which one compensated product is quicker than a walk along the terms of each
#define RESIDUE_TILE_RESULTS (RESIDUE_TILE * RESIDUE_TILE)

// A row's places are its columns in the order in which wgmma's lanes hold them, so that each lane stores 16 bytes.
#if NATIVE
#define COLUMN_AT_PLACE(place) (place)
#else
#define COLUMN_AT_PLACE(place) (((place) & -RESIDUE_TILE) | ((place) & 1) | ((place) >> 3 & 6) | ((place) & 14) << 2)
#endif

FUNCTION unsigned ResidueTileOf(const Job* job, int i, int j) {
  return (unsigned)i / RESIDUE_TILE * ((unsigned)job->planes.columns / RESIDUE_TILE) + (unsigned)j / RESIDUE_TILE;
}

FUNCTION GLOBAL char* FindResidueTile(const Job* job, GLOBAL char* scratch, unsigned task, int i, int j) {
  GLOBAL char* results = scratch + job->planes.start + task * job->planes.task_bytes + MOST_MODULI * job->planes.plane_bytes;
  return results + (Index)ResidueTileOf(job, i, j) * (MOST_MODULI * RESIDUE_TILE_RESULTS);
}

// For the first modulus. Each next one is RESIDUE_TILE_RESULTS further on.
FUNCTION GLOBAL char* FindResidue(const Job* job, GLOBAL char* scratch, unsigned task, int i, int place) {
  return FindResidueTile(job, scratch, task, i, place) + (unsigned)i % RESIDUE_TILE * RESIDUE_TILE + (unsigned)place % RESIDUE_TILE;
}

FUNCTION GLOBAL double* FindPair(const Job* job, GLOBAL char* scratch, unsigned task, int i, int j) {
  return (GLOBAL double*)FindResidueTile(job, scratch, task, i, j) + (unsigned)i % RESIDUE_TILE * RESIDUE_TILE + (unsigned)j % RESIDUE_TILE;
}
#define PAIR_GAP RESIDUE_TILE_RESULTS

// Marks and counts belong to a member of the batch, over all its slices. A byte has the marks of four places.
FUNCTION GLOBAL unsigned char* FindMarks(const Job* job, GLOBAL char* scratch, unsigned member, int i, int place) {
  const Index row = (Index)member * job->planes.rows + i;
  return (GLOBAL unsigned char*)scratch + job->planes.marks + row * ((unsigned)job->planes.columns / 4) + (unsigned)place / 4;
}

FUNCTION GLOBAL unsigned* FindDoubtCount(const Job* job, GLOBAL char* scratch, unsigned member, int i, int j) {
  return (GLOBAL unsigned*)(scratch + job->planes.counts) + (Index)member * ResidueTileOf(job, job->planes.rows, 0) + ResidueTileOf(job, i, j);
}

FUNCTION bool IsCompensated(const Job* job, GLOBAL char* scratch, unsigned member, int i, int j) {
  return *FindDoubtCount(job, scratch, member, i, j) > MOST_DOUBTS;
}

FUNCTION bool AnyIsCompensated(const Job* job, GLOBAL char* scratch, unsigned member, int top, int left, int rows, int columns) {
  for (int i = top & -RESIDUE_TILE; i < MIN(top + rows, job->m); i += RESIDUE_TILE)
    for (int j = left & -RESIDUE_TILE; j < MIN(left + columns, job->n); j += RESIDUE_TILE)
      if (IsCompensated(job, scratch, member, i, j)) return true;
  return false;
}
