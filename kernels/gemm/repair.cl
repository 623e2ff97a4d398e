// Mends the results of a product with a triangular operand, whose other triangle was read as zeros. Those zeros change
// no sum unless one met Inf or NaN, so only a result that is NaN can be wrong. A work-group takes a square tile:
//
//   1. It leaves the tile alone if no result is NaN.
//   2. It lists the factors that are not finite, in each of the tile's lines of A and of B.
//   3. A NaN is right if the listed factors' own terms add up to NaN, since no other term can undo that.
//   4. Every other NaN is computed again, with only the terms that exist. On a GPU, a queue shares those out evenly.
//
// The launch has the same Job as the product's. That must have no running total, and beta = 0. Where the product's own
// results do not allow that, both launches work on its partial sums (sdgemm/gemm/families/repair.py).

#include "gemm/spans.cl"
#include "gemm/store.cl"

// Up to MOST_LISTED of a line's factors that are not finite, in any order. `count` may include some that did not fit.
typedef struct {
  unsigned count;
  float value[MOST_LISTED];
  unsigned short place[MOST_LISTED];
} List;

typedef struct {
  unsigned has_nan, queued;
  List of_a[SIDE], of_b[SIDE];
  unsigned short queue[THREADS == 1 ? 1 : SIDE * SIDE];  // row * SIDE + column
} Shared;

// The operands' sources stand at the tile's first lines.
typedef struct {
  Operands from;
  int top, left, rows, columns;
} Tile;

// The tile's results, as they are searched for NaN. They are read from C if there is one, since it is half the size of
// CD. The inner axis is the one along which they lie closest together.
typedef struct {
  GLOBAL const char* at;
  Index outer_stride, inner_stride;
  int type, outer, inner;
  bool along_rows;
} Results;

// LANES neighbouring work-items read neighbours in memory. A work-group has TEAMS such teams.
#define LANES MIN(THREADS, 32)
#define TEAMS (THREADS / LANES)
#define TEAM ((int)((unsigned)LOCAL_ID / LANES))
#define LANE ((int)((unsigned)LOCAL_ID % LANES))
#define TAKE_NUMBER(counter) (THREADS == 1 ? (counter)++ : ATOMIC_ADD(&(counter), 1))

// The type of element for which there are unrolled loops, whose loads are in flight together.
#define FAST_ELEMENT(type) (NATIVE ? FLOAT32 : ELEMENT_OF(type))
#define IS_FAST(type) (!IS_COMPLEX(type) && ELEMENT_OF(type) == FAST_ELEMENT(type))
#define READ_FAST(source, p, type) ReadPart(Advance(source, 0, p).at, 0, FAST_ELEMENT(type))
#define PROBES 8  // the factors of a line that are tested at once

FUNCTION Results FindResults(const Job* job, const Target* target, const Tile* tile) {
  const Strides strides = target->c ? job->c : job->cd;
  const bool along_rows = tile->rows == 1 || (tile->columns > 1 && ABS(strides.column) <= ABS(strides.row));
  const Results results = {AT(target->c ? target->c : target->cd, strides, tile->top, tile->left),
                           along_rows ? strides.row : strides.column,
                           along_rows ? strides.column : strides.row,
                           target->c ? FLOAT32 : FLOAT64,
                           along_rows ? tile->rows : tile->columns,
                           along_rows ? tile->columns : tile->rows,
                           along_rows};
  return results;
}

FUNCTION bool IsNan(Results results, int outer, int inner, const int type) {
  GLOBAL const char* at = results.at + outer * results.outer_stride + inner * results.inner_stride;
  if (type == FLOAT32) return *(GLOBAL const float*)at != *(GLOBAL const float*)at;
  return *(GLOBAL const double*)at != *(GLOBAL const double*)at;
}

// Returns whether this work-item's share of the results holds a NaN.
FUNCTION bool SeesNan(Results results, const int type) {
  int found = 0;
#if THREADS == 1
  Results gapless = results;
  gapless.inner_stride = SIZE_OF(type);  // With a constant stride, the compiler turns the loop into vectors.
  for (int outer = 0; outer < results.outer; outer++)
    if (results.inner_stride == SIZE_OF(type))
      for (int inner = 0; inner < results.inner; inner++) found |= IsNan(gapless, outer, inner, type);
    else
      for (int inner = 0; inner < results.inner; inner++) found |= IsNan(results, outer, inner, type);
#else
  _Pragma("unroll 16") for (int first = 0; first < SIDE * SIDE; first += THREADS) {
    const unsigned e = first + LOCAL_ID;
    found |= IsNan(results, MIN((int)(e / SIDE), results.outer - 1), MIN((int)(e % SIDE), results.inner - 1), type);
  }
#endif
  return found;
}

// Lists those of a line's factors that are not finite, among PROBES that lie `step` apart from `first`, before `end`.
FUNCTION void Probe(LOCAL List* list, Source line, int first, const int step, int end, const int type) {
  if (IS_FAST(type)) {
    factor x[PROBES], zero = 0;
    if (THREADS == 1 && first + PROBES <= end) {  // To a CPU, the bounds would cost more than the loads.
      FOR_UNROLLED(int e = 0; e < PROBES; e++) x[e] = READ_FAST(line, (Index)first + e, type);
    } else {
      FOR_UNROLLED(int e = 0; e < PROBES; e++) x[e] = READ_FAST(line, MIN(first + e * step, end - 1), type);
    }
    FOR_UNROLLED(int e = 0; e < PROBES; e++) zero += x[e] - x[e];
    if (zero == 0) return;
  }
  FOR_ROLLED(int p = first; p < MIN(first + PROBES * step, end) && (THREADS > 1 || list->count < MOST_LISTED);
             p += step) {
    const factor x = ReadFactor(Advance(line, 0, p), type);
    if (x - x == 0) continue;
    const unsigned number = TAKE_NUMBER(list->count);
    if (number < MOST_LISTED) list->value[number] = x, list->place[number] = p;
  }
}

// Fills the lists of an operand's next `lines` lines, reading it in the order in which it lies.
FUNCTION void ListLines(LOCAL List* lists, Source source, int lines, Span span, const int type) {
  const int depth = span.end - span.first;
  if (lines == 1 || ABS(source.k) <= ABS(source.line)) {
    FOR_ROLLED(int line = TEAM; line < lines; line += TEAMS)
      FOR_ROLLED(int p = span.first + LANE; p < span.end; p += PROBES * LANES)
        Probe(lists + line, Advance(source, line, 0), p, LANES, span.end, type);
  } else {
    FOR_ROLLED(int number = TEAM; number < CEIL_DIV(depth, PROBES); number += TEAMS)
      FOR_ROLLED(int line = LANE; line < lines; line += LANES)
        Probe(lists + line, Advance(source, line, 0), span.first + number * PROBES, 1, span.end, type);
  }
}

// Adds the terms within `terms` that a line's listed factors have with the `other` line. It stops at NaN.
FUNCTION runningM AddListed(runningM sum, LOCAL const List* list, Source other, Span terms, const int type) {
  FOR_ROLLED(unsigned e = 0; e < MIN(list->count, MOST_LISTED) && sum == sum; e++) {
    const int p = list->place[e];
    const factor x = list->value[e];
    if (p >= terms.first && p < terms.end)
      sum = MultiplyAdd(sum, x, x != x ? x : ReadFactor(Advance(other, 0, p), type));
  }
  return sum;
}

// Returns the sum of a line of A and a line of B, in the mode's order, without the terms that do not exist.
FUNCTION doubleM SumTerms(const Job* job, Source x, Source y, int depth) {
  const Span terms = FindTerms(job, x, 1, y, 1, depth);
  doubleM sum = 0.0;
  FOR_ROLLED(int first = terms.first / BLOCK * BLOCK; first < terms.end && sum == sum; first += BLOCK) {
    runningM running = BeginBlock(sum);
    // The diagonal, whose elements may stand for ones, is at an end of the span.
    if (IS_FAST(TYPE_A) && IS_FAST(TYPE_B) && first > terms.first && first + BLOCK < terms.end) {
      FOR_UNROLLED(int p = 0; p < BLOCK; p++)
        running = MultiplyAdd(running, READ_FAST(x, first + p, TYPE_A), READ_FAST(y, first + p, TYPE_B));
    } else {
      FOR_ROLLED(int p = MAX(first, terms.first); p < MIN(first + BLOCK, terms.end); p++)
        running = MultiplyAdd(running, ReadFactor(Advance(x, 0, p), TYPE_A), ReadFactor(Advance(y, 0, p), TYPE_B));
    }
    sum = EndBlock(sum, running);
  }
  return sum;
}

FUNCTION void Recompute(const Job* job, const Target* target, const Tile* tile, int i, int j) {
  const doubleM sum = SumTerms(job, Advance(tile->from.a, i, 0), Advance(tile->from.b, j, 0), tile->from.k);
  StoreLanes(job, target, tile->top + i, tile->left + j, 1, sum);
}

// Recomputes or queues the results that are NaN, unless the lists show that they should be.
FUNCTION void CheckNans(const Job* job, const Target* target, const Tile* tile, Results results, LOCAL Shared* shared) {
  FOR_ROLLED(int outer = TEAM; outer < results.outer; outer += TEAMS)
    FOR_ROLLED(int inner = LANE; inner < results.inner; inner += LANES) {
      if (!IsNan(results, outer, inner, results.type)) continue;
      const int i = results.along_rows ? outer : inner, j = results.along_rows ? inner : outer;
      const Source x = Advance(tile->from.a, i, 0), y = Advance(tile->from.b, j, 0);
      const Span terms = FindTerms(job, x, 1, y, 1, tile->from.k);
      const runningM sum =
          AddListed(AddListed(0, shared->of_a + i, y, terms, TYPE_B), shared->of_b + j, x, terms, TYPE_A);
      if (sum != sum) continue;
      if (THREADS == 1) Recompute(job, target, tile, i, j);
      else shared->queue[TAKE_NUMBER(shared->queued)] = i * SIDE + j;
    }
}

FUNCTION void RepairTile(const Job* job, const Target* target, const Tile* tile, LOCAL Shared* shared) {
  const Results results = FindResults(job, target, tile);
  const Operands from = tile->from;
  if (LOCAL_ID == 0) shared->has_nan = shared->queued = 0;
  MEET();
  if (results.type == FLOAT32 ? SeesNan(results, FLOAT32) : SeesNan(results, FLOAT64)) TAKE_NUMBER(shared->has_nan);
  MEET();
  if (!shared->has_nan) return;

  for (int line = LOCAL_ID; line < SIDE; line += THREADS) shared->of_a[line].count = shared->of_b[line].count = 0;
  MEET();
  const Span span = FindTerms(job, from.a, tile->rows, from.b, tile->columns, from.k);
  ListLines(shared->of_a, from.a, tile->rows, span, TYPE_A);
  ListLines(shared->of_b, from.b, tile->columns, span, TYPE_B);
  MEET();
  CheckNans(job, target, tile, results, shared);
  MEET();
  MEET_IN_MEMORY();
  FOR_ROLLED(unsigned e = LOCAL_ID; THREADS > 1 && e < shared->queued; e += THREADS)
    Recompute(job, target, tile, shared->queue[e] / SIDE, shared->queue[e] % SIDE);
}

KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  LOCAL_ARRAY(memory);
  const unsigned across = CEIL_DIV(job->n, SIDE), per_task = across * CEIL_DIV(job->m, SIDE);
#if THREADS == 1
  FOR_MY_SHARE(share, (Index)per_task * job->tasks)
#else
  const unsigned share = GROUP_ID;  // A GPU has a work-group for each tile.
#endif
  {
    const unsigned task = (unsigned)share / per_task, number = (unsigned)share % per_task;
    const int top = number / across * SIDE, left = number % across * SIDE;
    Tile tile = {FIND_OPERANDS(task), top, left, MIN(SIDE, job->m - top), MIN(SIDE, job->n - left)};
    tile.from.a = Advance(tile.from.a, top, 0), tile.from.b = Advance(tile.from.b, left, 0);
    const Target target = FIND_TARGET(task);
    RepairTile(job, &target, &tile, (LOCAL Shared*)memory);
  }
}
