// Converts both operands to residues on a GPU, and lists their outliers. Each modulus has one plane of
// gemm/int8/planes.cl, and each thread converts 16 indices of k of one line.

#include "gemm/forms.cl"
#include "gemm/exact/reduce.cl"
#include "gemm/int8/planes.cl"

// Reads 16 factors along k, with zeros from number `depth` on.
FUNCTION void ReadChunk(float* to, Source from, int depth, const int type) {
  if (type == FLOAT32 && depth >= 16 && from.k == 4 && (size_t)from.at % 16 == 0) {
    FOR_UNROLLED(int four = 0; four < 4; four++) {
      const Chunk bits = ((GLOBAL const Chunk*)from.at)[four];
      FOR_UNROLLED(int e = 0; e < 4; e++) to[4 * four + e] = FLOAT_FROM_BITS(bits.word[e]);
    }
  } else {
    FOR_UNROLLED(int e = 0; e < 16; e++) to[e] = e < depth ? ReadFactor(Advance(from, 0, e), type) : 0;
  }
}

// Writes the residues of 16 factors to every plane, by way of Integers of `words` words.
FUNCTION void WriteResidues(const Job* job, GLOBAL char* scratch, Share share, const float* x, const int words) {
  GLOBAL const Scheme* scheme = (GLOBAL const Scheme*)scratch;
  const int unit =
      UnitExponent(FindLines(job, scratch, share.task, share.of_b)[share.line].norm, scheme->bits[share.of_b]);
  Integer integers[16];
  unsigned which = 0, weight = 0;
  FOR_UNROLLED(int e = 0; e < 16; e++) {
    integers[e] = ToInteger(x[e], unit, words);
    which |= (integers[e].outlier & 1) << e, weight += integers[e].outlier;
  }
  FOR_ROLLED(int of_b = share.of_b; which && of_b <= (share.of_b | scheme->mirrored); of_b++)
    ListOutliers(job, scratch, share.task, of_b, share.line, share.p, which, weight);

  const int count = scheme->moduli;
  GLOBAL char* plane = FindPlane(job, scratch, share.task, 0);
  FOR_ROLLED(int number = 0; number < count; number++, plane += job->planes.plane_bytes) {
    const Modulus modulus = moduli[number];
    Chunk chunk;
    FOR_UNROLLED(int word = 0; word < 4; word++) {
      unsigned residues[4];
      FOR_UNROLLED(int e = 0; e < 4; e++) residues[e] = ResidueOfInteger(integers + 4 * word + e, modulus, words);
      chunk.word[word] = PackFour(residues[0], residues[1], residues[2], residues[3]);
    }
    *FindChunk(plane, share, share.line) = chunk;
  }
}

KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  scratch += job->offset.scratch;
  GLOBAL const Scheme* scheme = (GLOBAL const Scheme*)scratch;
  const Share share = FindShare(job, 1);
  if (share.line >= (share.of_b ? job->n : job->m) || (share.of_b && scheme->mirrored)) return;
  const Operands operands = FIND_OPERANDS(share.task);
  float x[16];
  if (share.of_b) ReadChunk(x, Advance(operands.b, share.line, share.p), operands.k - share.p, TYPE_B);
  else ReadChunk(x, Advance(operands.a, share.line, share.p), operands.k - share.p, TYPE_A);
  if (scheme->bits[share.of_b] <= 62) WriteResidues(job, scratch, share, x, 2);
  else WriteResidues(job, scratch, share, x, 3);
}
