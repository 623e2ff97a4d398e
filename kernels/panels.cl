// How int8 operands lie in the scratch buffer for a matrix instruction. sdgemm/paths/int8.py sizes it alike.
//
//   scratch:  [ Scheme | task | task | ... ]
//   task:     [ plane ] or, with RESIDUES, [ a plane for each modulus | the residues of the results ]
//   plane:    [ step | step | ... ]
//   step:     [ job.block_rows lines of A | job.block_columns lines of B ], each with STEP indices of k, zero past the end
//   line:     8 chunks of 16 bytes. Chunk c of line i is at place c ^ i % 8, which spreads a column over all banks.
//
// So a tile's share of a step is one run of bytes, which goes to local memory as it is.

#define STEP 128
#define MOST_MODULI 16
#define PLANES_PER_TASK (RESIDUES ? MOST_MODULI : 1)

// How many moduli are in use, and how many bits the integers of each operand may have.
typedef struct { int moduli, bits[2]; } Scheme;
#define SCHEME_BYTES 256

typedef struct __attribute__((aligned(16))) { unsigned word[4]; } Chunk;

#define IN_STEP(line, p) ((line) * STEP + ((p) ^ ((line) & 7) * 16))

FUNCTION Index StepBytes(const Job* job) { return (Index)(job->block_rows + job->block_columns) * STEP; }
FUNCTION Index PlaneBytes(const Job* job) { return StepBytes(job) * job->block_depth; }

FUNCTION GLOBAL char* FindPlane(const Job* job, GLOBAL char* scratch, unsigned task, int plane) {
  const Index task_bytes = PLANES_PER_TASK * (PlaneBytes(job) + RESIDUES * (Index)job->block_rows * job->block_columns);
  return scratch + SCHEME_BYTES + task * task_bytes + plane * PlaneBytes(job);
}

// The first residue of result (i, j). The moduli take turns, RESIDUE_RUN results each, so the next is that far on.
#define RESIDUE_RUN 128
FUNCTION GLOBAL char* FindResidue(const Job* job, GLOBAL char* scratch, unsigned task, int i, int j) {
  const Unsigned64 index = (Unsigned64)(unsigned)i * (unsigned)job->block_columns + (unsigned)j;
  return FindPlane(job, scratch, task, MOST_MODULI) + index / RESIDUE_RUN * (RESIDUE_RUN * MOST_MODULI) + index % RESIDUE_RUN;
}

// Four int8 in one word: the lowest k in the lowest byte, and no sign spilt over the bytes above it.
FUNCTION unsigned PackFour(int k0, int k1, int k2, int k3) {
  return (k0 & 255u) | (k1 & 255u) << 8 | (k2 & 255u) << 16 | (k3 & 255u) << 24;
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
  const unsigned part = GROUP_ID % per_step, step = GROUP_ID / per_step % job->block_depth;
  Share share;
  share.task = GROUP_ID / per_step / job->block_depth;
  share.of_b = part >= of_a;
  share.line = ((share.of_b ? part - of_a : part) * 32 + LOCAL_ID / 64 * 8 + LOCAL_ID % 8) * lines;
  share.p = step * STEP + LOCAL_ID / 8 % 8 * 16;
  share.at = step * StepBytes(job) + (share.of_b ? (Index)job->block_rows * STEP : 0);
  return share;
}

FUNCTION GLOBAL Chunk* FindChunk(GLOBAL char* plane, Share share, int line) {
  return (GLOBAL Chunk*)(plane + share.at + IN_STEP((Index)line, share.p % STEP));
}
