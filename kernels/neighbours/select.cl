// Offers a block of the `base` to the heaps of the `queries`. A work-group walks along one query's row of the filter's
// `products`, in the order of the base. It finds an exact key only for a row that the bounds of rows.cl cannot rule
// out. If there are `least_lows` and `least_highs`, it passes over most chunks of the row without reading them.

#include "neighbours/bounds.cl"
#include "neighbours/heap.cl"
#include "neighbours/exact_key.cl"

#define REMEMBERED 64  // the size of the table of rejected rows

// A work-group's local memory. sdgemm/neighbours/kernels.py repeats its size.
typedef struct {
  double shared[CHUNK];
  unsigned passed[TURNS];    // a bit for each lane whose row the bounds did not rule out
  int rejected[REMEMBERED];  // originals whose key has lost, and so would lose again with a higher index
} Notes;

// Returns a key below which the block has at least args->ranks rows, or Inf. The block's rows are dealt into groups,
// and each group gives the least of its upper bounds.
FULL_WIDTH FUNCTION double Ceiling(const Arguments* args, const Query* query, LOCAL Notes* notes) {
  doubleM least[TURNS];
  FOR_UNROLLED(int turn = 0; turn < TURNS; turn++) least[turn] = INFINITE;
  // With enough chunks, the best row of each can stand for it.
  const bool by_chunks = args->least_highs.type != ABSENT && args->chunks / 4 >= args->ranks;
  const int count = by_chunks ? args->chunks : args->candidates;
  for (int first = LOCAL_ID * M; first < count; first += CHUNK)
    FOR_UNROLLED(int turn = 0, j = first; turn < TURNS; turn++, j += LANES) {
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
    if (half_turns * LANES / 4 >= args->ranks) {
      FOR_UNROLLED(int turn = 0; turn < half_turns; turn++)
        FOR_LANES
          LANE_OF(least[turn], lane) = MIN(LANE_OF(least[turn], lane), LANE_OF(least[turn + half_turns], lane));
      turns = half_turns;
    }
  Publish(notes->shared, least, TURNS);
  doubleM ceiling = INFINITE;
  FOR_ROLLED(int turn = 0; turn < turns; turn++)
    FOR_LANES {
      const double mine = notes->shared[turn * LANES + LOCAL_ID * M + lane];
      int not_above = 0;
      for (int group = 0; group < turns * LANES; group++) not_above += notes->shared[group] <= mine;
      if (not_above >= args->ranks) LANE_OF(ceiling, lane) = MIN(LANE_OF(ceiling, lane), mine);
    }
  Publish(notes->shared, &ceiling, 1);
  double lowest = INFINITE;
  for (int lane = 0; lane < LANES; lane++) lowest = MIN(lowest, notes->shared[lane]);
  return lowest;
}

// Returns the key from which on no row can enter the heap. Until there is one it returns NaN, which rules nothing out.
FUNCTION double Limit(Neighbour worst, double ceiling) {
  return ceiling < INFINITE && !(worst.key < ceiling) ? ceiling : worst.key;
}

// Returns whether a key would enter the heap, if it came from a later row than all that are there.
FUNCTION bool WouldEnter(double key, Neighbour worst) {
  const Neighbour later = {key, NO_ROW - 1};
  return IsBetter(later, worst);
}

// Returns whether no later row of any kind can enter the query's heap.
FUNCTION bool IsSettled(const Query* query, Neighbour worst) {
  return !WouldEnter(BestKey(query->kind, ORDINARY), worst) && !WouldEnter(BestKey(query->kind, ALL_ZERO), worst);
}

// Returns whether row j must lose, because it duplicates a row that has lost, or because of its kind.
FUNCTION bool IsHopeless(const Arguments* args, const Query* query, LOCAL const Notes* notes, Neighbour worst, int j) {
  const int original = (int)FACT(args->base_facts, FACT_ORIGINAL)[j];
  return notes->rejected[original % REMEMBERED] == original ||
         !WouldEnter(BestKey(query->kind, (int)FACT(args->base_facts, FACT_KIND)[j]), worst);
}

// Offers every row of the block to the heap of the query x. The block starts at row `first_row` of the base.
FULL_WIDTH FUNCTION void Select(const Arguments* args, const Query* query, Heap heap, Row x, Index first_row,
                                LOCAL Notes* notes) {
  Neighbour worst = At(heap, 0);
  double ceiling = INFINITE;
  // If rows came ever nearer, each would need an exact key. So after `patience` exact keys, a ceiling is found.
  int patience = args->ranks > CHUNK ? -1 : worst.row == NO_ROW ? 0 : args->ranks + 8;
  if (patience == 0) ceiling = Ceiling(args, query, notes), patience = -1;
  for (int e = LOCAL_ID; e < REMEMBERED; e += THREADS) notes->rejected[e] = -1;
  for (int first = 0; first < args->candidates; first += CHUNK) {
    const double limit = Limit(worst, ceiling);
    if (args->least_lows.type != ABSENT && LEAST(least_lows, query->number)[first / CHUNK] >= limit) continue;
    MEET();
    for (int turn = LOCAL_ID; turn < TURNS; turn += THREADS) notes->passed[turn] = 0;
    MEET();
    unsigned mine[TURNS], any = 0;
    FOR_UNROLLED(int turn = 0, j = first + LOCAL_ID * M; turn < TURNS; turn++, j += LANES) {
      const doubleM low = Bound(args, query, MIN(j, args->candidates - 1), false);
      mine[turn] = 0;
      FOR_LANES
        mine[turn] |= (unsigned)!(LANE_OF(low, lane) >= limit) << lane;
      any |= mine[turn];
    }
    if (THREADS == 1 && !any) continue;
    FOR_UNROLLED(int turn = 0, j = first + LOCAL_ID * M; turn < TURNS; turn++, j += LANES) {
      if (THREADS == 1) notes->passed[turn] = mine[turn];
      else if (mine[turn] && j < args->candidates && !IsHopeless(args, query, notes, worst, j))
        ATOMIC_ADD(notes->passed + turn, 1u << LOCAL_ID);
    }
    MEET();

    FOR_ROLLED(int turn = 0; turn < TURNS; turn++)
      FOR_ROLLED(unsigned passed = notes->passed[turn]; passed; passed &= passed - 1) {
        const int j = first + turn * LANES + Exponent((double)(passed & -passed));
        if (j >= args->candidates || IsHopeless(args, query, notes, worst, j)) continue;
        if (patience == 0) ceiling = Ceiling(args, query, notes), patience = -1;
        const doubleM low = Bound(args, query, j, false);
        if (LANE_OF(low, 0) >= Limit(worst, ceiling)) continue;
        patience -= patience > 0;
        const Row row = ROW_OF(args->base, candidate, j);
        const Neighbour found = {ExactKey(notes->shared, x, row, args->features), first_row + j};
        const int original = (int)FACT(args->base_facts, FACT_ORIGINAL)[j];
        if (LOCAL_ID == 0) {
          if (IsBetter(found, worst)) ReplaceRoot(heap, args->ranks, found);
          else notes->rejected[original % REMEMBERED] = original;
          notes->shared[3 * LANES] = heap.keys[0], notes->shared[3 * LANES + 1] = DOUBLE_FROM_BITS(heap.rows[0]);
        }
        MEET();
        worst.key = notes->shared[3 * LANES], worst.row = BITS_OF_DOUBLE(notes->shared[3 * LANES + 1]);
        if (IsSettled(query, worst)) return;
      }
  }
}

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  LOCAL_ARRAY(memory);
  FOR_MY_GROUPS_SHARE(i, args->rows) {
    const Query query = FindQuery(args, i);
    const Heap heap = FindHeap(args, i);
    const Index seen = (Index)FACT(args->query_facts, FACT_SEEN)[i];
    const Neighbour nobody = {INFINITE - INFINITE, NO_ROW};
    for (Index place = LOCAL_ID; !seen && place < args->ranks; place += THREADS) PutAt(heap, place, nobody);
    MEET_IN_MEMORY();

    if (!IsSettled(&query, At(heap, 0)))
      Select(args, &query, heap, ROW_OF(args->queries, row, i), seen, (LOCAL Notes*)memory);
    MEET_IN_MEMORY();
    if (LOCAL_ID == 0) FACT(args->query_facts, FACT_SEEN)[i] = (double)(seen + args->candidates);
  }
}
