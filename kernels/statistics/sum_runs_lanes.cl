// Adds up runs of terms on the native engine, as sum_runs.cl describes. Each lane of a vector holds a sum of its own, so
// the order of the additions is the same whichever axis is contiguous. The lanes are neighbouring lines, or where there
// are few lines, neighbouring runs of one line. If it is the terms that are contiguous, they are transposed in squares.

#define RUN_LENGTH M
typedef double factor;
#include "common/runs.cl"

#define WIDEST_TILE 1024  // lanes whose sums and totals stay in the first-level cache
#define SHALLOW 8         // terms taken at a time across a wide tile, where each is a stream for the prefetcher
#define DEEP 32           // terms taken at a time along one vector of lanes

// Reads `count` terms of up to M lanes into vectors. Spare lanes repeat the last.
FUNCTION void ReadTermsOf(factor_run* to, const char* at, Index lane_stride, Index term_stride, int lanes, int count,
                          const int element) {
  if (lane_stride == SIZE_OF(element) && lanes == M) {
    FOR_ROLLED(int q = 0; q < count; q++) ReadRun(to + q, at + q * term_stride, element);
  } else if (!lane_stride) {
    FOR_ROLLED(int q = 0; q < count; q++) to[q] = ReadNumber(at + q * term_stride, element);
  } else {
    const char* lines[M];
    FOR_RUN(lane) lines[lane] = at + MIN(lane, lanes - 1) * lane_stride;
    int q = 0;
    if (term_stride == SIZE_OF(element))
      FOR_ROLLED(; q + M <= count; q += M) ReadSquare(to + q, lines, q * term_stride, element);
    FOR_ROLLED(; q < count; q++) GatherRun(to + q, lines, q * term_stride, element);
  }
}

static FULL_WIDTH __attribute__((noinline)) void ReadTerms(factor_run* restrict to, const char* at, Index lane_stride,
                                                           Index term_stride, int lanes, int count, int type) {
  WITH_ELEMENT(type, ReadTermsOf(to, at, lane_stride, term_stride, lanes, count, element));
}

// The distance in bytes from one lane to the next: in x or the weights, and in an array of sums.
#define TERM_LANE(array) (by_runs ? args->run_length * (array).term : (array).line)
#define SUM_LANE(array) (by_runs ? (array).run : (array).line)

FUNCTION void Start(doubleM* to, const Array* earlier, Place place, bool by_runs, int first, int lanes) {
  *to = 0;
  if (earlier->type != ABSENT)
    *to = ReadLanes(SUM_AT(*earlier, place) + first * SUM_LANE(*earlier), SUM_LANE(*earlier), lanes);
}

FUNCTION void Finish(const doubleM* from, const Array* target, Place place, bool by_runs, int first, int lanes) {
  if (target->type == ABSENT) return;
  const doubleM value = WITH_POSITIVE_ZERO(*from);
  WRITE_LANES(double, SUM_AT(*target, place) + first * SUM_LANE(*target), SUM_LANE(*target), lanes, value);
}

// Computes `width` sums of equal length, from `place` on. `state` has room for a sum and a total in each lane.
FUNCTION void SumTile(const Arguments* args, doubleM* state, Place place, bool by_runs, int width, int depth) {
  doubleM *const sums = state, *const totals = state + WIDEST_TILE / M;
  for (int first = 0; first < width; first += M) {
    Start(sums + first / M, &args->earlier_sums, place, by_runs, first, MIN(M, width - first));
    Start(totals + first / M, &args->earlier_totals, place, by_runs, first, MIN(M, width - first));
  }
  const char *const x = TERMS_AT(args->x, place), *const weights = TERMS_AT(args->weights, place);
  const Index x_lane = TERM_LANE(args->x), weight_lane = TERM_LANE(args->weights);
  const int length = TermsIn(args, place.run), weights_vary = args->weights.term != 0;
  doubleM terms[DEEP], factors[DEEP];
  for (int p = 0; p < length; p += depth) {
    const int count = MIN(depth, length - p);
    for (int first = 0; first < width; first += M) {
      const int lanes = MIN(M, width - first);
      ReadTerms((factor_run*)terms, x + first * x_lane + p * args->x.term, x_lane, args->x.term, lanes, count,
                args->x.type);
      // The weights that were read last still hold, unless they differ along an axis that has moved on since.
      if (IS_WEIGHTED && (weight_lane && width > M ? true : !first && (weights_vary || !p)))
        ReadTerms((factor_run*)factors, weights + first * weight_lane + p * args->weights.term, weight_lane,
                  args->weights.term, lanes, weights_vary ? count : 1, args->weights.type);
      doubleM sum = sums[first / M], total = totals[first / M];
      FOR_ROLLED(int q = 0; q < count; q++) AddTerm(&sum, &total, terms + q, factors + q * weights_vary);
      sums[first / M] = sum, totals[first / M] = total;
    }
  }
  for (int first = 0; first < width; first += M) {
    Finish(sums + first / M, &args->sums, place, by_runs, first, MIN(M, width - first));
    Finish(totals + first / M, &args->totals, place, by_runs, first, MIN(M, width - first));
  }
}

KERNEL FULL_WIDTH void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  WORKER_ARRAY(doubleM, state, 2 * WIDEST_TILE / M);
  const int whole_runs = args->terms / args->run_length;
  const bool by_runs = args->lines < M && args->lines < whole_runs;
  const int lanes = by_runs ? whole_runs : args->lines, others = by_runs ? args->lines : args->runs;

  // A tile is wide if its lanes lie close together. It is then narrowed until every worker has a few.
  const bool is_wide = ABS(TERM_LANE(args->x)) < ABS(args->x.term) || MIN(args->terms, args->run_length) <= DEEP;
  const Index sharers = turns->workers > 1 ? 2 * turns->workers : 1;
  int width = is_wide ? WIDEST_TILE : M;
  while (width > 8 * M && MemberCount(args) * others * CEIL_DIV(lanes, width) < sharers) width /= 2;
  const int depth = ABS(TERM_LANE(args->x)) < ABS(args->x.term) && lanes > 4 * M ? SHALLOW : DEEP;

  // Where the lanes are runs, a short last run is a tile of its own.
  const unsigned tiles = CEIL_DIV(lanes, width) + (by_runs && whole_runs < args->runs);
  FOR_MY_SHARE(index, MemberCount(args) * tiles * others) {
    const unsigned other = (unsigned)index % others, above = (unsigned)index / others, member = above / tiles;
    const int first = MIN((int)(above % tiles) * width, lanes);
    const Place place = by_runs ? PlaceOf(args, member, other, first) : PlaceOf(args, member, first, other);
    SumTile(args, state, place, by_runs, MAX(1, MIN(width, lanes - first)), depth);
  }
}
