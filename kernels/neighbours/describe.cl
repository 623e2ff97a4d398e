// Prepares a block of rows for a nearest-neighbour search. It subtracts the `centre` from each row of `data`, writes
// that to `centred` for the filter, and finds the row's `facts` (rows.cl). It also enters the row in the `hash_table`,
// if there is one. A search has no centre if its filter keeps float64 products, which neither overflow nor underflow.
//
// The host defines TEAM, the number of work-items that read a row.

#include "neighbours/rows.cl"

// The sums that are taken over a row x with centre c: |x - c|², (x - c)·c, |x|² and |c|². Its hash follows them.
enum { CENTRED_SQUARES, WITH_CENTRE, SQUARES, CENTRE_SQUARES, HASH, SUMS };

// Adds up the sums that row i's team has published from `shared` on, and stores the facts that the search will read.
FUNCTION void StoreFacts(const Arguments* args, LOCAL const double* shared, Index i) {
  double total[HASH] = {0};
  unsigned mixed = 0;
  for (int lane = 0; lane < TEAM * M; lane++) {
    FOR_UNROLLED(int v = 0; v < (METRIC == SQEUCLIDEAN ? 1 : HASH); v++) total[v] += shared[v * LANES + lane];
    mixed += (unsigned)BITS_OF_DOUBLE(shared[HASH * LANES + lane]), mixed = (mixed ^ mixed >> 15) * 0x85ebca6bu;
  }
  if (args->hash_table.type == ABSENT) {
    FACT(args->facts, FACT_SEEN)[i] = 0;
  } else {
    const unsigned bucket = (unsigned)((Unsigned64)mixed * args->buckets >> 32);
    // Of the rows that share a bucket, any one may stay there.
    ((volatile GLOBAL int*)args->hash_table.at)[bucket] = i;
    FACT(args->facts, FACT_ORIGINAL)[i] = bucket;  // find_duplicates.cl replaces this by a row's number.
  }

  // `slack` covers the rounding of these sums and of the bounds themselves, and underflow in the filter.
  const bool has_centre = args->centre.type != ABSENT;
  const double centred = total[CENTRED_SQUARES], rounding = (args->features + 64.0) * 0x1p-50;
  const double own = METRIC == SQEUCLIDEAN ? centred : -(total[WITH_CENTRE] + 0.5 * total[CENTRE_SQUARES]);
  double slack = has_centre ? rounding * (centred + total[CENTRE_SQUARES]) + (args->features + 64.0) * 0x1p-147 : 0;
  // Twice the product of two radii is at most the sum of their squares, so each row can carry its own share of that
  // error.
  if (METRIC == SQEUCLIDEAN) slack += args->filter_error * centred;
  const bool overflows = !(centred < (has_centre ? 0x1p124 : INFINITE));
  FACT(args->facts, FACT_LOW)[i] = overflows ? -INFINITE : own - slack;
  FACT(args->facts, FACT_HIGH)[i] = overflows ? INFINITE : own + slack;
  if (METRIC != SQEUCLIDEAN) FACT(args->facts, FACT_RADIUS)[i] = sqrt(centred) * (1 + rounding);
  if (METRIC == COSINE)
    FACT(args->facts, FACT_WEIGHT)[i] = overflows ? 1 : total[SQUARES] == 0 ? 0 : 1 / sqrt(total[SQUARES]);
  const int kind_if_finite = METRIC != SQEUCLIDEAN && total[SQUARES] == 0 ? ALL_ZERO : ORDINARY;
  FACT(args->facts, FACT_KIND)[i] = centred != centred ? HOLDS_NAN : centred == INFINITE ? HOLDS_INF : kind_if_finite;
}

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  LOCAL_ARRAY(memory);
  LOCAL double* shared = (LOCAL double*)memory;
  const Row centres = MakeRow(args->centre.at, sizeof(float), FLOAT32);
  const int k = args->features, teams = THREADS / TEAM;
  const bool has_centre = METRIC != COSINE || args->centre.type != ABSENT;
  FOR_MY_GROUPS_SHARE(share, CEIL_DIV((Index)args->rows, teams)) {
    const Index first = (Index)share * teams, i = first + LOCAL_ID / TEAM;
    const Row row = ROW_OF(args->data, row, i);
    const int end = i < args->rows ? args->padded_features : 0;
    doubleM sums[SUMS] = {0};
    unsignedM hash = 0;
    _Pragma("unroll (THREADS > 1 ? 4 : 1)") for (int p = LOCAL_ID % TEAM * M; p < end; p += TEAM * M) {
      const doubleM x = ReadFeatures(row, p, k), centre = has_centre ? ReadFeatures(centres, p, k) : (doubleM)0;
      const doubleM rest = x - centre;
      WRITE_LANES(float, args->centred.at + i * args->centred.row + 4 * (Index)p, 4, M, NARROW(rest));
      sums[CENTRED_SQUARES] = AddProduct(sums[CENTRED_SQUARES], rest, rest);
      if (METRIC != SQEUCLIDEAN) {
        sums[WITH_CENTRE] = AddProduct(sums[WITH_CENTRE], rest, centre);
        sums[SQUARES] = AddProduct(sums[SQUARES], x, x);
        sums[CENTRE_SQUARES] = AddProduct(sums[CENTRE_SQUARES], centre, centre);
      }
      // Adding 0 gives -0 the hash of 0, which it equals.
#if M == 1
      hash = (hash ^ hash >> 15) * 0x9e3779b1u + BITS_OF_FLOAT(NARROW(x + 0.0));
#else
      hash = (hash ^ hash >> 15) * 0x9e3779b1u + SAME_BITS(floatM, unsignedM, NARROW(x + 0.0));
#endif
    }
    FOR_LANES
      LANE_OF(sums[HASH], lane) = DOUBLE_FROM_BITS((Index)LANE_OF(hash, lane));
    Publish(shared, sums, SUMS);
    // Neighbouring work-items finish the rows, so that few warps have to, and their stores coalesce.
    if (LOCAL_ID < teams && first + LOCAL_ID < args->rows) StoreFacts(args, shared + LOCAL_ID * TEAM, first + LOCAL_ID);
  }
}
