// Surveys the operands of a correctly-rounded product. In one pass it finds the norm and the grid of each line
// (docs/internals/correct-rounding.md), and writes them to the Lines of lines.cl.
//
// A work-group has CELLS cells, PER_THREAD in each thread. A line is shared by a number of cells, its `ways`, each of
// which tallies a part of it. Neighbouring cells read neighbouring elements, whether those lie along k or across it.
// For a GPU, the host defines A_WAYS and B_WAYS.
//
// Since it runs first, this kernel also clears the marks that store_pairs.cl will set.

#include "gemm/forms.cl"
#include "gemm/exact/lines.cl"

#define CELLS (THREADS * PER_THREAD)
#if THREADS == 1
// The cells are a CPU's vector lanes. They share a line only if it is long enough to repay their merging.
#define A_WAYS (A_ALONG_K && job->k >= 2 * CELLS ? CELLS : 1)
#define B_WAYS (B_ALONG_K && job->k >= 2 * CELLS ? CELLS : 1)
#endif
#define LINES(ways) (CELLS / (ways))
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

// How cells are dealt to lines, as the last arguments of the functions below.
#define DEAL const bool along_k, const int ways

// Tallies the indices of k from `first` up to `end`. Unless `checked`, every cell must have an element at every turn.
FUNCTION void CountAll(Tallies* tallies, Source source, int lines, int first, int end, const bool checked,
                       const int type, DEAL) {
  _Pragma("unroll (THREADS > 1 ? 8 : 1)") for (; first < end; first += ways) {
    if (!along_k) PREFETCH(Advance(source, 0, first + 16).at);
    float x[PER_THREAD];  // All are read first, so that a CPU counts them as one vector even if it reads them singly.
    for (int mine = 0; mine < PER_THREAD; mine++) {
      const unsigned cell = LOCAL_ID * PER_THREAD + mine;
      const int line = along_k ? cell / ways : cell % LINES(ways),
                p = first + (along_k ? cell % ways : cell / LINES(ways));
      x[mine] = !checked || (line < lines && p < end) ? ReadFactor(Advance(source, line, p), type) : 0;
    }
    for (int mine = 0; mine < PER_THREAD; mine++) Count(tallies, mine, x[mine]);
  }
}

// Tallies a plain operand's lines. Where no gaps lie between neighbours, a constant stride lets a CPU use vector loads.
FUNCTION void CountPlain(Tallies* tallies, Source source, int lines, int end, const int element, DEAL) {
  Index* stride = along_k ? &source.k : &source.line;
  if (lines >= LINES(ways) && *stride == SIZE_OF(element)) {
    *stride = SIZE_OF(element);
    CountAll(tallies, source, 0, 0, end, false, element, along_k, ways);
  } else {
    CountAll(tallies, source, lines, 0, end, true, element, along_k, ways);
  }
}

// Surveys a work-group's lines, and writes their Lines to `to`. Each is also written `echo` Lines further on, which
// serves B's columns if B is A's transpose.
FUNCTION void Survey(GLOBAL Line* to, int echo, Source source, int lines, int k, LOCAL Tallies* all, const int type,
                     DEAL) {
  Tallies tallies;
  for (int mine = 0; mine < PER_THREAD; mine++) Clear(&tallies, mine);
  const int done = IS_PLAIN(type) ? k / ways * ways : 0;
  if (IS_PLAIN(type)) WITH_ELEMENT(type, CountPlain(&tallies, source, lines, done, element, along_k, ways))
  CountAll(&tallies, source, lines, done, k, true, type, along_k, ways);
  all[LOCAL_ID] = tallies;
  MEET();
  for (int line = LOCAL_ID; line < MIN(lines, LINES(ways)); line += THREADS) {
    Clear(&tallies, 0);
    for (int way = 0; way < ways; way++) {
      const int cell = along_k ? line * ways + way : way * LINES(ways) + line;
      tallies.squares[0] += all[cell / PER_THREAD].squares[cell % PER_THREAD];
      FOR_UNROLLED(int rank = 0; rank < RANKS; rank++)
        Rank(&tallies, 0, all[cell / PER_THREAD].finest[rank][cell % PER_THREAD]);
    }
    const Line found = {PowerOfTwo(MAX(-149, (Exponent(2.25 * tallies.squares[0]) + 2) >> 1)),
                        (short)MIN(128, Exponent(FLOAT_FROM_BITS(tallies.finest[0][0] + 1))),
                        (short)MIN(128, Exponent(FLOAT_FROM_BITS(tallies.finest[RANKS - 1][0] + 1))), 0};
    to[line] = found, to[line + echo] = found;
  }
  MEET();
}

KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  LOCAL_ARRAY(memory);
  LOCAL Tallies* all = (LOCAL Tallies*)memory;
#if !RESIDUES
  // The marks are cleared, eight at a time. On the native engine, only worker 0 is sure to run.
  const Index words = job->exact.rounds_early ? CEIL_DIV((Index)job->tasks * job->m * job->n, 8) : 0;
  GLOBAL Index* marks = (GLOBAL Index*)FindMark(job, scratch + job->offset.scratch, 0, 0, 0);
#if NATIVE
  for (Index word = 0; word < words && GROUP_ID == 0; word++) marks[word] = 0;
#else
  FOR_MY_SHARE(word, words) marks[word] = 0;
#endif
#endif
  const unsigned of_a = CEIL_DIV(job->m, LINES(A_WAYS)), echo = IsMirrored(job, a, b) ? job->m : 0;
  const unsigned per_task = of_a + (echo ? 0 : CEIL_DIV(job->n, LINES(B_WAYS)));
  FOR_MY_GROUPS_SHARE(number, per_task * job->tasks) {
    const unsigned task = (unsigned)number / per_task, part = (unsigned)number % per_task;
    const Operands operands = FIND_OPERANDS(task);
    const int line = part < of_a ? part * LINES(A_WAYS) : (part - of_a) * LINES(B_WAYS);
    GLOBAL Line* to = FindLines(job, scratch + job->offset.scratch, task, part >= of_a) + line;
#if THREADS == 1
#define SURVEY(from, lines, type, along_k, ways)                                                            \
  (ways) > 1 ? Survey(to, echo, Advance(from, line, 0), (lines) - line, operands.k, all, type, true, CELLS) \
             : Survey(to, echo, Advance(from, line, 0), (lines) - line, operands.k, all, type, false, 1)
#else
#define SURVEY(from, lines, ...) Survey(to, echo, Advance(from, line, 0), (lines) - line, operands.k, all, __VA_ARGS__)
#endif
    if (part < of_a) SURVEY(operands.a, job->m, TYPE_A, A_ALONG_K, A_WAYS);
    else SURVEY(operands.b, job->n, TYPE_B, B_ALONG_K, B_WAYS);
  }
}
