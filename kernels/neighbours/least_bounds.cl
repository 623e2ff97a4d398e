// Finds each query's least lower bound and least upper bound in each chunk of a block of the base. A selection gives
// a query to one work-group, so with few queries this lets the whole device share the reading of the `products`.

#include "neighbours/bounds.cl"

// Returns a lower bound on the key of row j, for which the filter gives none. A key that must be NaN counts as Inf.
FUNCTION double BoundByKind(const Arguments* args, const Query* query, int j) {
  const double best = BestKey(query->kind, (int)FACT(args->base_facts, FACT_KIND)[j]);
  return best == best ? best : INFINITE;
}

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  LOCAL_ARRAY(memory);
  LOCAL double* shared = (LOCAL double*)memory;
  FOR_MY_GROUPS_SHARE(share, (Index)args->rows * args->chunks) {
    const int i = share / args->chunks, chunk = share % args->chunks;
    const Query query = FindQuery(args, i);
    doubleM least[2] = {INFINITE, INFINITE};
    FOR_UNROLLED(int turn = 0, j = chunk * CHUNK + LOCAL_ID * M; turn < CHUNK / LANES; turn++, j += LANES)
      FOR_UNROLLED(int above = 0; above < 2; above++) {
        const doubleM bounds = Bound(args, &query, MIN(j, args->candidates - 1), above);
        FOR_LANES {
          if (j + lane >= args->candidates) continue;
          double bound = LANE_OF(bounds, lane);
          if (!above && !(bound > -INFINITE)) bound = BoundByKind(args, &query, j + lane);
          if (bound < LANE_OF(least[above], lane)) LANE_OF(least[above], lane) = bound;
        }
      }
    Publish(shared, least, 2);
    for (int above = LOCAL_ID; above < 2; above += THREADS) {
      double lowest = INFINITE;
      for (int lane = 0; lane < LANES; lane++) lowest = MIN(lowest, shared[above * LANES + lane]);
      (above ? LEAST(least_highs, i) : LEAST(least_lows, i))[chunk] = lowest;
    }
  }
}
