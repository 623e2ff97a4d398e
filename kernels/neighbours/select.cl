// Offers a block of the `base` to the heaps of the `queries`, on a CPU. A core walks along one query's row of the
// filter's `products`, in the order of the base. It finds an exact key only for a row that the bounds of rows.cl cannot
// rule out. If there are `least_lows` and `least_highs`, it passes over most chunks of the row without reading them.

#include "neighbours/bounds.cl"
#include "neighbours/heap.cl"
#include "neighbours/exact_key.cl"

#define TURNS (CHUNK / M)  // the number of vectors in a chunk
#define REMEMBERED 64      // the size of the table of rejected rows

// Returns a key below which the block has at least args->ranks rows, or Inf. The block's rows are dealt into groups,
// and each group gives the least of its upper bounds.
FULL_WIDTH FUNCTION double Ceiling(const Arguments* args, const Query* query) {
  doubleM least[TURNS];
  FOR_UNROLLED(int turn = 0; turn < TURNS; turn++) least[turn] = INFINITE;
  // With enough chunks, the best row of each can stand for it.
  const bool by_chunks = args->least_highs.type != ABSENT && args->chunks / 4 >= args->ranks;
  const int count = by_chunks ? args->chunks : args->candidates;
  for (int first = 0; first < count; first += CHUNK)
    FOR_UNROLLED(int turn = 0, j = first; turn < TURNS; turn++, j += M) {
      const int at = MIN(j, count - 1);
      const doubleM high =
          by_chunks ? VECTOR_AT(double, LEAST(least_highs, query->number) + at) : Bound(args, query, at, true);
      FOR_LANES
        if (j + lane < count && LANE_OF(high, lane) < LANE_OF(least[turn], lane))
          LANE_OF(least[turn], lane) = LANE_OF(high, lane);
    }
  // Ranking the groups takes the square of their number, so they are merged down to a few for each rank.
  int turns = TURNS;
  FOR_UNROLLED(int half_turns = TURNS / 2; half_turns; half_turns /= 2)
    if (half_turns * M / 4 >= args->ranks || half_turns * M >= count) {
      FOR_UNROLLED(int turn = 0; turn < half_turns; turn++)
        FOR_LANES
          LANE_OF(least[turn], lane) = MIN(LANE_OF(least[turn], lane), LANE_OF(least[turn + half_turns], lane));
      turns = half_turns;
    }
  double groups[CHUNK], ceiling = INFINITE;
  FOR_UNROLLED(int turn = 0; turn < TURNS; turn++)
    FOR_LANES
      groups[turn * M + lane] = LANE_OF(least[turn], lane);
  FOR_ROLLED(int mine = 0; mine < turns * M; mine++) {
    if (groups[mine] >= ceiling) continue;
    int not_above = 0;
    for (int group = 0; group < turns * M; group++) not_above += groups[group] <= groups[mine];
    if (not_above >= args->ranks) ceiling = groups[mine];
  }
  return ceiling;
}

// Offers every row of the block to the heap of the query x. The block starts at row `first_row` of the base.
FULL_WIDTH FUNCTION void Select(const Arguments* args, const Query* query, Heap heap, Row x, Index first_row) {
  Neighbour worst = At(heap, 0);
  double ceiling = INFINITE;
  // If rows came ever nearer, each would need an exact key. So after `patience` exact keys, a ceiling is found.
  // That does not repay its cost if most rows of the block will be kept anyway.
  const bool has_no_ceiling = args->ranks > CHUNK || 2 * (Index)args->ranks > args->candidates;
  int patience = has_no_ceiling ? -1 : worst.row == NO_ROW ? 0 : args->ranks + 8;
  if (patience == 0) ceiling = Ceiling(args, query), patience = -1;
  int rejected[REMEMBERED];  // originals whose key has lost, and so would lose again with a higher index
  for (int e = 0; e < REMEMBERED; e++) rejected[e] = -1;
  for (int first = 0; first < args->candidates; first += CHUNK) {
    const double limit = Limit(worst, ceiling);
    if (args->least_lows.type != ABSENT && LEAST(least_lows, query->number)[first / CHUNK] >= limit) continue;
    unsigned passed[TURNS], any = 0;  // a bit for each lane whose row the bounds did not rule out
    FOR_UNROLLED(int turn = 0, j = first; turn < TURNS; turn++, j += M) {
      const doubleM low = Bound(args, query, MIN(j, args->candidates - 1), false);
      passed[turn] = 0;
      FOR_LANES
        passed[turn] |= (unsigned)!(LANE_OF(low, lane) >= limit) << lane;
      any |= passed[turn];
    }
    if (!any) continue;

    FOR_ROLLED(int turn = 0; turn < TURNS; turn++)
      FOR_ROLLED(unsigned left = passed[turn]; left; left &= left - 1) {
        const int j = first + turn * M + Exponent((double)(left & -left));
        if (j >= args->candidates) return;
        const int original = (int)FACT(args->base_facts, FACT_ORIGINAL)[j];
        if (rejected[original % REMEMBERED] == original) continue;
        if (!WouldEnter(BestKey(query->kind, (int)FACT(args->base_facts, FACT_KIND)[j]), worst)) continue;
        if (patience == 0) ceiling = Ceiling(args, query), patience = -1;
        const doubleM low = Bound(args, query, j, false);
        if (LANE_OF(low, 0) >= Limit(worst, ceiling)) continue;
        patience -= patience > 0;
        const Neighbour found = {ExactKey(0, 1, x, ROW_OF(args->base, candidate, j), args->features), first_row + j};
        if (IsBetter(found, worst)) ReplaceWorst(heap, args->ranks, found);
        else rejected[original % REMEMBERED] = original;
        worst = At(heap, 0);
        if (IsSettled(query, worst)) return;
      }
  }
}

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  FOR_MY_GROUPS_SHARE(i, args->rows) {
    const Query query = FindQuery(args, i);
    const Heap heap = FindHeap(args, i);
    const Index seen = (Index)FACT(args->query_facts, FACT_SEEN)[i];
    const Neighbour nobody = {INFINITE - INFINITE, NO_ROW};
    for (Index place = 0; !seen && place < args->ranks; place++) PutAt(heap, place, nobody);
    if (!IsSettled(&query, At(heap, 0))) Select(args, &query, heap, ROW_OF(args->queries, row, i), seen);
    FACT(args->query_facts, FACT_SEEN)[i] = (double)(seen + args->candidates);
  }
}
