// Copies int8 operands of any layout into the planes of planes.cl. A thread copies 16 indices of k of four lines.

#include "gemm/int8/dot4.cl"
#include "gemm/int8/planes.cl"

KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  const Share share = FindShare(job, 4);
  const Operands operands = FIND_OPERANDS(share.task);
  const Source from = Advance(share.of_b ? operands.b : operands.a, share.line, share.p);
  const int lines = (share.of_b ? job->n : job->m) - share.line, depth = operands.k - share.p;
  if (lines <= 0) return;

  Chunk chunks[4];
  const bool whole = lines >= 4 && depth >= 16;
  if (whole && from.k == 1 && ((size_t)from.at | (size_t)from.line) % 16 == 0) {
    FOR_UNROLLED(int line = 0; line < 4; line++) chunks[line] = *(GLOBAL const Chunk*)Advance(from, line, 0).at;
  } else if (whole && from.line == 1 && ((size_t)from.at | (size_t)from.k) % 4 == 0) {
    FOR_UNROLLED(int word = 0; word < 4; word++) {
      int x[4];
      FOR_UNROLLED(int e = 0; e < 4; e++) x[e] = *(GLOBAL const int*)Advance(from, 0, 4 * word + e).at;
      FOR_UNROLLED(int line = 0; line < 4; line++)
        chunks[line].word[word] = PackFour(x[0] >> 8 * line, x[1] >> 8 * line, x[2] >> 8 * line, x[3] >> 8 * line);
    }
  } else {
    FOR_UNROLLED(int line = 0; line < 4; line++)
      FOR_UNROLLED(int word = 0; word < 4; word++) {
        int x[4];
        FOR_UNROLLED(int e = 0; e < 4; e++)
          x[e] = line < lines && 4 * word + e < depth ? *(GLOBAL const signed char*)Advance(from, line, 4 * word + e).at
                                                      : 0;
        chunks[line].word[word] = PackFour(x[0], x[1], x[2], x[3]);
      }
  }
  GLOBAL char* plane = FindPlane(job, scratch + job->offset.scratch, share.task, 0);
  FOR_UNROLLED(int line = 0; line < 4; line++) *FindChunk(plane, share, share.line + line) = chunks[line];
}
