// How int8 operands lie in the scratch buffer for a matrix instruction. job->planes has the sizes.
//
//   scratch:  [ Scheme | with RESIDUES, the counts and marks of residue_tiles.cl | task | task | ... ]
//   task:     [ plane ] or, with RESIDUES, [ a plane for each modulus | the residues of the results ]
//   plane:    [ step | step | ... ]
//   step:     [ job->planes.rows lines of A | job->planes.columns lines of B ], each with SLAB_DEPTH indices of k, zero past the end
//   line:     8 chunks of 16 bytes. Chunk c of line i is at place c ^ i % 8, which spreads a column over all banks.
//
// So a tile's share of a step is one run of bytes, which goes to local memory as it is.

#include "gemm/job.cl"

typedef struct __attribute__((aligned(16))) { unsigned word[4]; } Chunk;

#define IN_SLAB(line, p) ((line) * SLAB_DEPTH + ((p) ^ ((line) & 7) * 16))

FUNCTION GLOBAL char* FindPlane(const Job* job, GLOBAL char* scratch, unsigned task, int plane) {
  return scratch + job->planes.start + task * job->planes.task_bytes + plane * job->planes.plane_bytes;
}

// A packing thread's share: one chunk of `lines` neighbouring lines. The 32 threads of a warp take 8 x 4 of those,
// so that they touch whole sectors of memory whichever way the operand lies. A work-group has 256 threads.
typedef struct {
  unsigned task;
  bool of_b;
  int line, p;
  Index at;  // of line 0 of its operand, in its step of a plane
} Share;

FUNCTION Share FindShare(const Job* job, const int lines) {
  const unsigned of_a = CEIL_DIV(job->m, 32 * lines), per_step = of_a + CEIL_DIV(job->n, 32 * lines);
  const unsigned part = GROUP_ID % per_step, step = GROUP_ID / per_step % job->planes.slabs;
  Share share;
  share.task = GROUP_ID / per_step / job->planes.slabs;
  share.of_b = part >= of_a;
  share.line = ((share.of_b ? part - of_a : part) * 32 + LOCAL_ID / 64 * 8 + LOCAL_ID % 8) * lines;
  share.p = step * SLAB_DEPTH + LOCAL_ID / 8 % 8 * 16;
  share.at = step * job->planes.slab_bytes + (share.of_b ? (Index)job->planes.rows * SLAB_DEPTH : 0);
  return share;
}

FUNCTION GLOBAL Chunk* FindChunk(GLOBAL char* plane, Share share, int line) {
  return (GLOBAL Chunk*)(plane + share.at + IN_SLAB((Index)line, share.p % SLAB_DEPTH));
}
