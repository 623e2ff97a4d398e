// Prepares a block of rows for a nearest-neighbour search. It subtracts the `centre` from each row of `data`, writes
// that to `centred` for the filter, and finds the row's `facts` (rows.cl). It also enters the row in the `hash_table`,
// if there is one.

#include "neighbours/rows.cl"

// The sums that are taken over a row x with centre c: |x - c|², (x - c)·c, |x|² and |c|². Its hash follows them.
enum { CENTRED_SQUARES, WITH_CENTRE, SQUARES, CENTRE_SQUARES, HASH, SUMS };

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  LOCAL_ARRAY(memory);
  LOCAL double* shared = (LOCAL double*)memory;
  const Row centres = MakeRow(args->centre.at, sizeof(float), FLOAT32);
  const int k = args->features;
  FOR_MY_GROUPS_SHARE(i, args->rows) {
    const Row row = ROW_OF(args->data, row, i);
    doubleM sums[SUMS] = {0};
    unsignedM hash = 0;
    _Pragma("unroll (THREADS > 1 ? 4 : 1)") for (int p = LOCAL_ID * M; p < args->padded_features; p += LANES) {
      const doubleM x = ReadFeatures(row, p, k), centre = ReadFeatures(centres, p, k), rest = x - centre;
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
      LANE_OF(sums[HASH], lane) = LANE_OF(hash, lane);
    Publish(shared, sums, SUMS);
    if (LOCAL_ID) continue;

    double total[HASH] = {0};
    unsigned mixed = 0;
    for (int lane = 0; lane < LANES; lane++) {
      FOR_UNROLLED(int v = 0; v < (METRIC == SQEUCLIDEAN ? 1 : HASH); v++) total[v] += shared[v * LANES + lane];
      mixed += (unsigned)shared[HASH * LANES + lane], mixed = (mixed ^ mixed >> 15) * 0x85ebca6bu;
    }
    const unsigned bucket = (unsigned)((Unsigned64)mixed * args->buckets >> 32);
    // Of the rows that share a bucket, any one may stay there.
    if (args->hash_table.type != ABSENT) ((volatile GLOBAL int*)args->hash_table.at)[bucket] = i;

    // `slack` covers the rounding of these sums and of the bounds themselves, and underflow in the filter.
    const double centred = total[CENTRED_SQUARES], rounding = (k + 64.0) * 0x1p-50;
    const double own = METRIC == SQEUCLIDEAN ? centred : -(total[WITH_CENTRE] + 0.5 * total[CENTRE_SQUARES]);
    double slack = rounding * (centred + total[CENTRE_SQUARES]) + (k + 64.0) * 0x1p-147;
    // Twice the product of two radii is at most the sum of their squares, so each row can carry its own share of that
    // error.
    if (METRIC == SQEUCLIDEAN) slack += args->filter_error * centred;
    const bool overflows = !(centred < 0x1p124);
    FACT(args->facts, FACT_LOW)[i] = overflows ? -INFINITE : own - slack;
    FACT(args->facts, FACT_HIGH)[i] = overflows ? INFINITE : own + slack;
    FACT(args->facts, FACT_RADIUS)[i] = sqrt(centred) * (1 + rounding);
    FACT(args->facts, FACT_WEIGHT)[i] =
        METRIC != COSINE || overflows ? 1 : (total[SQUARES] == 0 ? 0 : 1 / sqrt(total[SQUARES]));
    const int kind_if_finite = METRIC != SQEUCLIDEAN && total[SQUARES] == 0 ? ALL_ZERO : ORDINARY;
    FACT(args->facts, FACT_KIND)[i] = centred != centred ? HOLDS_NAN : centred == INFINITE ? HOLDS_INF : kind_if_finite;
    FACT(args->facts, FACT_ORIGINAL)[i] = bucket;  // find_duplicates.cl replaces this by a row's number.
    FACT(args->facts, FACT_SEEN)[i] = 0;
  }
}
