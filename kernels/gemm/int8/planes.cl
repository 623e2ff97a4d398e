// Lays out int8 operands in the scratch buffer for a GPU's matrix instruction. job->planes has the sizes.
//
//   scratch:  [ Scheme | with RESIDUES, the counts and marks of residue_tiles.cl | task | task | ... ]
//   task:     [ plane ] or, with RESIDUES, [ a plane for each modulus | the residues of the results ]
//   plane:    [ slab | slab | ... ], each with SLAB_DEPTH indices of k, zero past the end of k
//   slab:     [ job->planes.rows lines of A | job->planes.columns lines of B ]
//   line:     8 chunks of 16 bytes. Chunk c of line i is at place c ^ i % 8, which spreads a column over all banks.
//
// So a tile's lines of each operand in a slab are one run of bytes, which is copied to local memory as it is.

#include "gemm/job.cl"

typedef struct __attribute__((aligned(16))) {
  unsigned word[4];
} Chunk;

// The byte at which index p of a line lies within a slab.
#define IN_SLAB(line, p) ((line) * SLAB_DEPTH + ((p) ^ ((line) & 7) * 16))

FUNCTION GLOBAL char* FindPlane(const Job* job, GLOBAL char* scratch, unsigned task, int plane) {
  return scratch + job->planes.start + task * job->planes.task_bytes + plane * job->planes.plane_bytes;
}

// The part of an operand that one thread packs: one chunk of each of a few neighbouring lines.
typedef struct {
  unsigned task;
  bool of_b;
  int line, p;
  Index at;  // the offset in a plane of its operand's line 0, in its slab
} Share;

// Returns this thread's share, of `lines` lines. The 32 threads of a warp take 8 x 4 shares, so that they touch whole
// sectors of memory whichever way the operand lies. A work-group must have 256 threads.
FUNCTION Share FindShare(const Job* job, const int lines) {
  const unsigned of_a = CEIL_DIV(job->m, 32 * lines), per_slab = of_a + CEIL_DIV(job->n, 32 * lines);
  const unsigned part = GROUP_ID % per_slab, slab = GROUP_ID / per_slab % job->planes.slabs;
  Share share;
  share.task = GROUP_ID / per_slab / job->planes.slabs;
  share.of_b = part >= of_a;
  share.line = ((share.of_b ? part - of_a : part) * 32 + LOCAL_ID / 64 * 8 + LOCAL_ID % 8) * lines;
  share.p = slab * SLAB_DEPTH + LOCAL_ID / 8 % 8 * 16;
  share.at = slab * job->planes.slab_bytes + (share.of_b ? (Index)job->planes.rows * SLAB_DEPTH : 0);
  return share;
}

FUNCTION GLOBAL Chunk* FindChunk(GLOBAL char* plane, Share share, int line) {
  return (GLOBAL Chunk*)(plane + share.at + IN_SLAB((Index)line, share.p % SLAB_DEPTH));
}
