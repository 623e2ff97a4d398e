// Offers a block of the `base` to the heaps of the `queries`. A work-group walks along one query's row of the filter's
// `products`, in the order of the base. It finds an exact key only for a row that the bounds of rows.cl cannot rule
// out.

#include "neighbours/heap.cl"
#include "neighbours/exact_key.cl"

#define TURNS 16       // the number of vectors that a work-item tests at once
#define REMEMBERED 64  // the size of the table of rejected rows
#define FACTOR (METRIC == SQEUCLIDEAN ? -2.0 : -1.0)

// One query's row of the filter's products, and its own terms of the bounds.
typedef struct {
  GLOBAL const float* products;
  double low, high, error, weight;
} Query;

// A work-group's local memory. sdgemm/neighbours/kernels.py repeats its size.
typedef struct {
  double shared[TURNS * LANES];
  unsigned passed[TURNS];    // a bit for each lane whose row the bounds did not rule out
  int rejected[REMEMBERED];  // originals whose key has lost, and so would lose again with a higher index
} Notes;

#if M == 1
#define VECTOR_AT(type, at) (*(at))
#else
#define VECTOR_AT(type, at) (*(const unaligned_##type*)(at))
#endif

// Returns upper or lower bounds on the keys of rows j to j + M - 1. The arrays are padded for reads past their ends.
FUNCTION doubleM Bound(const Arguments* args, const Query* query, int j, const bool above) {
  doubleM key = AddProduct(
      VECTOR_AT(double, FACT(args->base_facts, above ? FACT_HIGH : FACT_LOW) + j) + (above ? query->high : query->low),
      (doubleM)FACTOR, WIDEN(VECTOR_AT(float, query->products + j)));
  if (METRIC == SQEUCLIDEAN) return key;
  key += (above ? query->error : -query->error) * VECTOR_AT(double, FACT(args->base_facts, FACT_RADIUS) + j);
  if (METRIC == INNER_PRODUCT) return key;
  return key * query->weight * VECTOR_AT(double, FACT(args->base_facts, FACT_WEIGHT) + j) +
         (above ? 1 + 0x1p-46 : 1 - 0x1p-46);
}

// Returns a key below which the block has at least args->ranks rows, or Inf. The block's rows are dealt into groups,
// and each group gives the least of its upper bounds.
FULL_WIDTH FUNCTION double Ceiling(const Arguments* args, const Query* query, LOCAL Notes* notes) {
  doubleM least[TURNS];
  FOR_UNROLLED(int turn = 0; turn < TURNS; turn++) least[turn] = INFINITE;
  for (int first = LOCAL_ID * M; first < args->candidates; first += TURNS * LANES)
    FOR_UNROLLED(int turn = 0, j = first; turn < TURNS; turn++, j += LANES) {
      const doubleM high = Bound(args, query, MIN(j, args->candidates - 1), true);
      FOR_LANES
        if (j + lane < args->candidates && LANE_OF(high, lane) < LANE_OF(least[turn], lane))
          LANE_OF(least[turn], lane) = LANE_OF(high, lane);
    }
  Publish(notes->shared, least, TURNS);
  doubleM ceiling = INFINITE;
  FOR_ROLLED(int turn = 0; turn < TURNS; turn++)
    FOR_LANES {
      const double mine = notes->shared[turn * LANES + LOCAL_ID * M + lane];
      int not_above = 0;
      for (int group = 0; group < TURNS * LANES; group++) not_above += notes->shared[group] <= mine;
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

// Returns whether row j must lose, because it duplicates a row that has lost, or holds NaN when the heap is full.
FUNCTION bool IsHopeless(const Arguments* args, const Query* query, LOCAL const Notes* notes, Neighbour worst, int j) {
  const int original = (int)FACT(args->base_facts, FACT_ORIGINAL)[j];
  return notes->rejected[original % REMEMBERED] == original ||
         (worst.row != NO_ROW && FACT(args->base_facts, FACT_KIND)[j] == HOLDS_NAN);
}

// Offers every row of the block to the heap of the query x. The block starts at row `first_row` of the base.
FULL_WIDTH FUNCTION void Select(const Arguments* args, const Query* query, Heap heap, Row x, Index first_row,
                                LOCAL Notes* notes) {
  Neighbour worst = At(heap, 0);
  double ceiling = INFINITE;
  // If rows came ever nearer, each would need an exact key. So after `patience` exact keys, a ceiling is found.
  int patience = args->ranks > TURNS * LANES ? -1 : worst.row == NO_ROW ? 0 : args->ranks + 8;
  for (int e = LOCAL_ID; e < REMEMBERED; e += THREADS) notes->rejected[e] = -1;
  for (int first = 0; first < args->candidates; first += TURNS * LANES) {
    MEET();
    for (int turn = LOCAL_ID; turn < TURNS; turn += THREADS) notes->passed[turn] = 0;
    MEET();
    const double limit = Limit(worst, ceiling);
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
      }
  }
}

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  LOCAL_ARRAY(memory);
  FOR_MY_GROUPS_SHARE(i, args->rows) {
#define OWN(which) FACT(args->query_facts, which)[i]
    const Query query = {(GLOBAL const float*)(args->products.at + i * args->products.row), OWN(FACT_LOW),
                         OWN(FACT_HIGH), args->filter_error * OWN(FACT_RADIUS), OWN(FACT_WEIGHT)};
    const Heap heap = FindHeap(args, i);
    const Index seen = (Index)OWN(FACT_SEEN);
    const Neighbour nobody = {INFINITE - INFINITE, NO_ROW};
    for (Index place = LOCAL_ID; !seen && place < args->ranks; place += THREADS) PutAt(heap, place, nobody);
    MEET_IN_MEMORY();

    // A query that holds NaN has only NaN keys. A query of zeros has equal keys, except with rows that hold Inf or NaN.
    // So once the heap is full of such keys, no later row can enter it.
    const double kind = OWN(FACT_KIND);
    const Neighbour worst = At(heap, 0);
    const bool is_settled = worst.row != NO_ROW && (kind == HOLDS_NAN || (kind == ALL_ZERO && worst.key == worst.key));
    if (!is_settled) Select(args, &query, heap, ROW_OF(args->queries, row, i), seen, (LOCAL Notes*)memory);
    MEET_IN_MEMORY();
    if (LOCAL_ID == 0) OWN(FACT_SEEN) = (double)(seen + args->candidates);
  }
}
