// Copies both operands into the planes of int8_planes.cl: as they are, or with RESIDUES as a plane for each modulus.
// They pass through pack.cl's panels of floats, which is how every type, form and layout is read.

#include "gemm/cpu/int8_planes.cl"
#include "gemm/cpu/panels.cl"
#include "gemm/int8/dot4.cl"
#if RESIDUES
#include "gemm/exact/reduce.cl"
#endif

#define VECTORS (16 / M)  // the vectors in one index of k of a panel
#define STRETCH 128
#define PANELS_AT_ONCE 4
#define PITCH (16 * STRETCH + 16)

typedef unsigned Row __attribute__((ext_vector_type(16)));

// Transposes 16 x 16 words, by four rounds of the perfect shuffle.
FUNCTION void Transpose(Row* rows) {
  FOR_UNROLLED(int round = 0; round < 4; round++) {
    Row next[16];
    FOR_UNROLLED(int r = 0; r < 8; r++) {
      next[2 * r] =
          __builtin_shufflevector(rows[r], rows[r + 8], 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
      next[2 * r + 1] =
          __builtin_shufflevector(rows[r], rows[r + 8], 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    }
    FOR_UNROLLED(int r = 0; r < 16; r++) rows[r] = next[r];
  }
}

// Packs the low bytes of PER_WORD consecutive indices of k into a word, in the form that the unit takes.
FUNCTION unsignedM WordOf(const unsignedM* x, bool of_b) {
#if PER_WORD == 4
  return PackFour(x[0], x[1], x[2], x[3]) ^ (A_UNSIGNED && !of_b ? 0x80808080u : 0);
#else
  return ((unsignedM)((intM)(x[0] << 24) >> 24) & 0xffff) | (unsignedM)((intM)(x[1] << 24) >> 8);
#endif
}

FUNCTION void WriteSquare(unsigned* to, Row* square, bool of_b) {
  if (A_BY_LINES && !of_b) Transpose(square);
  // Planes of residues are far larger than any cache. An ordinary store would read them first, and double the traffic.
  FOR_UNROLLED(int w = 0; w < 16; w++)
    if (RESIDUES) __builtin_nontemporal_store(square[w], (Row*)to + w);
    else ((Row*)to)[w] = square[w];
}

// Writes one square to each plane, and with RESIDUES lists its outliers. `x` holds the square's floats, as [index of
// k][line], from index p on. `units` has the exponent of each line's unit (gemm/exact/moduli.cl).
FULL_WIDTH FUNCTION void PackSquare(const Job* job, char* scratch, unsigned task, bool of_b, int line, int lines, int p,
                                    const floatM* x, const int* units) {
  unsigned* to = FindPanel(job, scratch, task, 0, of_b, line) + p / SQUARE_DEPTH * SQUARE_WORDS;
  Row square[16];
  unsignedM* words = (unsignedM*)square;
#if RESIDUES
  Integer integers[SQUARE_DEPTH * VECTORS];
  unsignedM any = 0;
  for (int e = 0; e < SQUARE_DEPTH * VECTORS; e++)
    integers[e] = ToInteger(x[e], ((const intM*)units)[e % VECTORS], 3), any |= integers[e].outlier;
  for (int l = 0; l < lines; l++)
    for (int q = 0; any[l % M] && q < SQUARE_DEPTH; q++) {
      const unsigned weight = integers[q * VECTORS + l / M].outlier[l % M];
      if (weight) ListOutliers(job, scratch, task, of_b, line + l, p + q, 1, weight);
    }
  for (int plane = 0; plane < ((const Scheme*)scratch)->moduli; plane++, to += job->planes.plane_bytes / 4) {
    const Modulus modulus = moduli[plane];
#define VALUE(e) ResidueOfInteger(integers + (e), modulus, 3)
#else
  {
#define VALUE(e) TO_UNSIGNED(x[e])
#endif
    for (int w = 0; w < 16; w++)
      FOR_UNROLLED(int v = 0; v < VECTORS; v++) {
        unsignedM values[PER_WORD];
        FOR_UNROLLED(int e = 0; e < PER_WORD; e++) values[e] = VALUE((w * PER_WORD + e) * VECTORS + v);
        words[w * VECTORS + v] = WordOf(values, of_b);
      }
    WriteSquare(to, square, of_b);
  }
}

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  scratch += job->offset.scratch;
  const unsigned of_a = CEIL_DIV(job->m, 16 * PANELS_AT_ONCE), down = of_a + CEIL_DIV(job->n, 16 * PANELS_AT_ONCE);
  const unsigned deep = CEIL_DIV(MIN(job->k, SLICE), STRETCH);
  WORKER_ARRAY(float, floats, (PANELS_AT_ONCE * PITCH));
  FOR_MY_SHARE(share, (Index)job->tasks * down * deep) {
    const unsigned task = share / deep / down, part = share / deep % down;
    const bool of_b = part >= of_a;
    const int top = (of_b ? part - of_a : part) * 16 * PANELS_AT_ONCE, first = share % deep * STRETCH;
    const Operands operands = FIND_OPERANDS(task);
    const int lines = MIN(16 * PANELS_AT_ONCE, (of_b ? job->n : job->m) - top),
              depth = MIN(STRETCH, operands.k - first);
    if (depth <= 0) continue;
    PACK((Panels){floats, 16, PITCH}, Advance(of_b ? operands.b : operands.a, top, first), lines, depth,
         of_b ? TYPE_B : TYPE_A);
    for (int line = 0; line < lines; line += 16) {
      float* panel = floats + line / 16 * PITCH;
      for (int e = 16 * depth; e % (16 * SQUARE_DEPTH); e++) panel[e] = 0;
      int units[16] __attribute__((aligned(64)));
#if RESIDUES
      for (int l = 0; l < 16; l++)
        units[l] = UnitExponent(FindLines(job, scratch, task, of_b)[top + MIN(line + l, lines - 1)].norm,
                                ((const Scheme*)scratch)->bits[of_b]);
#endif
      for (int p = 0; p < depth; p += SQUARE_DEPTH)
        PackSquare(job, scratch, task, of_b, top + line, MIN(16, lines - line), first + p,
                   (const floatM*)(panel + 16 * p), units);
    }
  }
#ifdef __x86_64__
  __builtin_ia32_sfence();
#endif
}
