// Finds the exact totals of a correctly-rounded product on a GPU, as Superaccumulators. A work-group takes a block of
// ROWS x COLUMNS results, with a thread for each. A thread adds the pieces of each slice. Where those may be inexact,
// the group brings the slice's lines into local memory, and the thread adds their terms by way of levels (levels.cl).
//
// The host defines DEPTH, the length of the product's slices. A task of this launch takes a whole number of those. If
// the results are few, k is split among several tasks, whose totals merge_totals.cl then adds.

#include "gemm/target.cl"
#include "gemm/exact/levels.cl"
#include "gemm/exact/slices.cl"

#define STAGED 128  // the indices of k that local memory holds at a time

// A work-group's local memory. sdgemm/gemm/correct_rounding.py repeats its size. Odd pitches avoid bank conflicts.
typedef struct {
  union {
    double lines[ROWS + COLUMNS][STAGED + 1];
    Index words[THREADS][SUM_WORDS + 1];
  } area;
  unsigned votes[2];  // for even and for odd slices: bit c is set if some thread needs c levels for its terms
} Shared;

// Copies `depth` factors of each of `count` lines into local memory. Only the first `present` lines exist.
FUNCTION void Stage(LOCAL double (*to)[STAGED + 1], Source from, const int count, int present, int depth,
                    const int type) {
  const bool along_k = ABS(from.k) <= ABS(from.line);
  _Pragma("unroll 8") for (unsigned e = LOCAL_ID; e < count * STAGED; e += THREADS) {
    const int line = along_k ? e / STAGED : e % count, p = along_k ? e % STAGED : e / count;
    to[line][p] = line < present && p < depth ? ReadFactor(Advance(from, line, p), type) : 0;
  }
}

KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  LOCAL_ARRAY(memory);
  LOCAL Shared* shared = (LOCAL Shared*)memory;
  const unsigned across = CEIL_DIV(job->n, COLUMNS), per_task = across * CEIL_DIV(job->m, ROWS);
  const unsigned task = GROUP_ID / per_task, member = task / job->slices;
  const int top = GROUP_ID % per_task / across * ROWS, left = GROUP_ID % across * COLUMNS;
  if (!IsWanted(job, top, left, ROWS, COLUMNS)) return;
  const int r = (unsigned)LOCAL_ID / COLUMNS, v = (unsigned)LOCAL_ID % COLUMNS, i = top + r, j = left + v;
#define EXISTS(i, j) ((i) < job->m && (j) < job->n && IsWanted(job, i, j, 1, 1))
  const Operands from = FIND_OPERANDS(task);
  const Target target = FIND_TARGET(task);
  Superaccumulator sum;
  if (target.carry && EXISTS(i, j)) sum = *(GLOBAL const Superaccumulator*)AT(target.carry, job->carry, i, j);
  else ClearSuperaccumulator(&sum);
  if (LOCAL_ID < 2) shared->votes[LOCAL_ID] = 0;
  BARRIER();

  FOR_ROLLED(int first = 0; first < from.k; first += DEPTH) {
    const int slice = task % job->slices * (SLICE / DEPTH) + first / DEPTH, k = MIN(DEPTH, from.k - first);
    const Source x = Advance(from.a, i, first), y = Advance(from.b, j, first);
    const bool needs_terms =
        EXISTS(i, j) && !TakeSlice(0, &sum, false, job, target.scratch, member, slice, i, j, x, y, k);
    int highest = 0;
    bool is_finite = true;
    if (needs_terms) {
      GLOBAL const Line* lines = FindLines(job, target.scratch, member * CEIL_DIV(job->k, DEPTH) + slice, false);
      const Line row = lines[i], column = lines[job->m + j];
      highest = Exponent(row.norm) + Exponent(column.norm);
      is_finite = !HAS_MISSING_TRIANGLE && (row.outliers | column.outliers) < NOT_FINITE;
      ATOMIC_OR(shared->votes + slice % 2, 1u << MAX(0, LevelsFor(highest, row.grid + column.grid)));
    }
    BARRIER();
    const unsigned votes = shared->votes[slice % 2];
    if (LOCAL_ID == 0) shared->votes[1 - slice % 2] = 0;
    BARRIER();
    FOR_ROLLED(int p = 0; votes && p < k; p += STAGED) {
      const int depth = MIN(STAGED, k - p);
      Stage(shared->area.lines, Advance(from.a, top, first + p), ROWS, job->m - top, depth, TYPE_A);
      Stage(shared->area.lines + ROWS, Advance(from.b, left, first + p), COLUMNS, job->n - left, depth, TYPE_B);
      BARRIER();
      LOCAL const double *u = shared->area.lines[r], *w = shared->area.lines[ROWS + v];
      // All threads take the most levels that any needs, so that a warp does not diverge.
      if (needs_terms && is_finite) AddStretch(&sum, u, w, depth, highest, Exponent((double)votes));
      FOR_ROLLED(int q = 0; needs_terms && !is_finite && q < depth; q++)
        if (IsTerm(job, x, y, p + q)) AddExactly(&sum, u[q] * w[q]);
      BARRIER();
    }
  }

  // The carries are propagated on the way to local memory, from where neighbouring threads store neighbouring words.
  Index carried = 0;
  FOR_UNROLLED(int d = 0; d < DIGITS; d++) {
    carried += sum.digit[d];
    shared->area.words[LOCAL_ID][d] = d < DIGITS - 1 ? carried & DIGIT_MASK : carried;
    carried >>= 32;
  }
  shared->area.words[LOCAL_ID][DIGITS] = sum.infinities;
  MEET_IN_MEMORY();  // The running total may be overwritten, now that it has been read.
  BARRIER();
  _Pragma("unroll 4") for (unsigned e = LOCAL_ID; e < THREADS * SUM_WORDS; e += THREADS) {
    const int owner = e / SUM_WORDS, row = top + e / SUM_WORDS / COLUMNS, column = left + e / SUM_WORDS % COLUMNS;
    if (EXISTS(row, column))
      ((GLOBAL Index*)AT(target.cd, job->cd, row, column))[e % SUM_WORDS] = shared->area.words[owner][e % SUM_WORDS];
  }
}
