// Surveys the operands of a correctly-rounded product. In one pass it finds the norm and the grid of each line
// (docs/correct-rounding.md), and writes them to the Lines of lines.cl.
//
// A work-group has CELLS cells, PER_THREAD in each thread. Each cell tallies a part of one line, and neighbouring cells
// read neighbouring elements:
//
//   along k:  CELLS / WIDTH lines, each shared by WIDTH cells      across:  WIDTH lines, each by CELLS / WIDTH

#include "gemm/forms.cl"
#include "gemm/exact/lines.cl"

#define CELLS (THREADS * PER_THREAD)
#define WIDTH MIN(CELLS, 32)
#define WAYS(along_k) ((along_k) ? WIDTH : CELLS / WIDTH)
#define LINES(along_k) (CELLS / WAYS(along_k))
#define RANKS (RESIDUES ? 4 : 1)

// The tallies of one thread's cells: the sum of squares, and the RANKS finest grids so far.
//
// An element's grid is the value of its last set bit: 0.25 for 1.75. It is held as the bit pattern of that float, less
// 1. Such patterns order as the floats do, and a zero, which has no set bit, wraps round to the largest.
typedef struct {
  double squares[PER_THREAD];
  unsigned finest[RANKS][PER_THREAD];  // in rising order
} Tallies;

// Inserts a grid among a cell's finest.
FUNCTION void Rank(Tallies* tallies, int cell, unsigned grid) {
  FOR_UNROLLED(int rank = 0; rank < RANKS; rank++) {
    const unsigned held = tallies->finest[rank][cell];
    tallies->finest[rank][cell] = MIN(held, grid);
    grid = MAX(held, grid);
  }
}

// Adds an element to a cell's tallies. Inf and NaN count as 0.
FUNCTION void Count(Tallies* tallies, int cell, float x) {
  const unsigned magnitude = BITS_OF_FLOAT(x) & 0x7fffffffu, bits = magnitude < 0x7f800000u ? magnitude : 0;
  const float size = FLOAT_FROM_BITS(bits),
              without_last_bit = FLOAT_FROM_BITS(bits & 0x7fffffu ? bits & (bits - 1) : 0);
  Rank(tallies, cell, BITS_OF_FLOAT(size - without_last_bit) - 1);
  tallies->squares[cell] = AddProduct(tallies->squares[cell], size, size);
}

FUNCTION void Clear(Tallies* tallies, int cell) {
  tallies->squares[cell] = 0;
  FOR_UNROLLED(int rank = 0; rank < RANKS; rank++) tallies->finest[rank][cell] = 0x7f7fffffu;
}

// Tallies the indices of k from `first` up to `end`. Unless `checked`, every cell must have an element at every turn.
FUNCTION void CountAll(Tallies* tallies, Source source, int lines, int first, int end, const bool checked,
                       const bool along_k, const int type) {
  _Pragma("unroll (THREADS > 1 ? 8 : 1)") for (; first < end; first += WAYS(along_k)) {
    if (!along_k) PREFETCH(Advance(source, 0, first + 16).at);
    for (int mine = 0; mine < PER_THREAD; mine++) {
      const int cell = LOCAL_ID * PER_THREAD + mine, slow = (unsigned)cell / WIDTH, fast = (unsigned)cell % WIDTH;
      const int line = along_k ? slow : fast, p = first + (along_k ? fast : slow);
      Count(tallies, mine, !checked || (line < lines && p < end) ? ReadFactor(Advance(source, line, p), type) : 0);
    }
  }
}

// Calls CountAll for neighbouring elements with no gaps. As a constant, the stride lets a CPU's compiler use vectors.
FUNCTION void CountGapless(Tallies* tallies, Source source, int end, const bool along_k, const int element) {
  *(along_k ? &source.k : &source.line) = SIZE_OF(element);
  CountAll(tallies, source, 0, 0, end, false, along_k, element);
}

// Surveys a work-group's lines, and writes their Lines to `to`. Each is also written `echo` Lines further on, which
// serves B's columns if B is A's transpose.
FUNCTION void Survey(GLOBAL Line* to, int echo, Source source, int lines, int k, LOCAL Tallies* all, const bool along_k,
                     const int type) {
  Tallies tallies;
  for (int mine = 0; mine < PER_THREAD; mine++) Clear(&tallies, mine);
  int done = 0;
  if (IS_PLAIN(type) && lines >= LINES(along_k) && (along_k ? source.k : source.line) == SIZE_OF(type)) {
    done = k / WAYS(along_k) * WAYS(along_k);
    WITH_ELEMENT(type, CountGapless(&tallies, source, done, along_k, element))
  }
  CountAll(&tallies, source, lines, done, k, true, along_k, type);
  all[LOCAL_ID] = tallies;
  MEET();
  for (int line = LOCAL_ID; line < MIN(lines, LINES(along_k)); line += THREADS) {
    Clear(&tallies, 0);
    for (int way = 0; way < WAYS(along_k); way++) {
      const int cell = along_k ? line * WIDTH + way : way * WIDTH + line;
      tallies.squares[0] += all[cell / PER_THREAD].squares[cell % PER_THREAD];
      FOR_UNROLLED(int rank = 0; rank < RANKS; rank++)
        Rank(&tallies, 0, all[cell / PER_THREAD].finest[rank][cell % PER_THREAD]);
    }
    to[line].norm = PowerOfTwo(MAX(-149, (Exponent(2.25 * tallies.squares[0]) + 2) >> 1));
    to[line].grid = MIN(128, Exponent(FLOAT_FROM_BITS(tallies.finest[0][0] + 1)));
    to[line].coarse_grid = MIN(128, Exponent(FLOAT_FROM_BITS(tallies.finest[RANKS - 1][0] + 1)));
    to[line].outliers = 0;
    to[line + echo] = to[line];
  }
  MEET();
}

KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  LOCAL_ARRAY(memory);
  const unsigned of_a = CEIL_DIV(job->m, LINES(A_ALONG_K)), echo = IsMirrored(job, a, b) ? job->m : 0;
  const unsigned per_task = of_a + (echo ? 0 : CEIL_DIV(job->n, LINES(B_ALONG_K)));
  FOR_MY_GROUPS_SHARE(number, per_task * job->tasks) {
    const unsigned task = (unsigned)number / per_task, part = (unsigned)number % per_task;
    const Operands operands = FIND_OPERANDS(task);
    const int line = part < of_a ? part * LINES(A_ALONG_K) : (part - of_a) * LINES(B_ALONG_K);
    GLOBAL Line* to = FindLines(job, scratch + job->offset.scratch, task, part >= of_a) + line;
#define SURVEY(source, lines, along_k, type)                                                                       \
  (along_k)                                                                                                        \
      ? Survey(to, echo, Advance(source, line, 0), (lines) - line, operands.k, (LOCAL Tallies*)memory, true, type) \
      : Survey(to, echo, Advance(source, line, 0), (lines) - line, operands.k, (LOCAL Tallies*)memory, false, type)
    if (part < of_a) SURVEY(operands.a, job->m, A_ALONG_K, TYPE_A);
    else SURVEY(operands.b, job->n, B_ALONG_K, TYPE_B);
  }
}
