// Adds up runs of terms, as sum_runs.cl describes, with a work-item for each run. This is the kernel of every device but
// the native engine.

// A work-item reads this many terms before it adds any, so that the loads overlap.
#define DEPTH (IS_WEIGHTED ? 16 : 32)

FUNCTION void AddOne(double* sum, double* total, Row x, Row weights, int p) {
  const double term = ElementOf(x, p), weight = IS_WEIGHTED ? ElementOf(weights, p) : 1.0;
  AddTerm(sum, total, &term, &weight);
}

// Adds DEPTH terms from index p on. With `in_fours`, they are contiguous floats, and the first is aligned.
FUNCTION void AddMany(double* sum, double* total, Row x, Row weights, int p, const bool in_fours) {
  double terms[DEPTH], factors[DEPTH];
  FOR_UNROLLED(int q = 0; q < DEPTH; q += 4) {
    if (in_fours) {
      const float4 four = *(GLOBAL const float4*)(x.at + 4 * (Index)(p + q));
      terms[q] = four.x, terms[q + 1] = four.y, terms[q + 2] = four.z, terms[q + 3] = four.w;
    } else {
      FOR_UNROLLED(int e = 0; e < 4; e++) terms[q + e] = ElementOf(x, p + q + e);
    }
  }
  FOR_UNROLLED(int q = 0; q < DEPTH; q++) factors[q] = IS_WEIGHTED ? ElementOf(weights, p + q) : 1.0;
  FOR_UNROLLED(int q = 0; q < DEPTH; q++) AddTerm(sum, total, &terms[q], &factors[q]);
}

KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  FOR_MY_SHARE(index, MemberCount(args) * args->runs * args->lines) {
    const unsigned above = (unsigned)index / args->lines;
    const Place place = PlaceOf(args, above / args->runs, (unsigned)index % args->lines, above % args->runs);
    const Row x = MakeRow(TERMS_AT(args->x, place), args->x.term, args->x.type);
    const Row weights = MakeRow(TERMS_AT(args->weights, place), args->weights.term, args->weights.type);
    double sum = START_OF(args->earlier_sums, SUM_AT(args->earlier_sums, place));
    double total = START_OF(args->earlier_totals, SUM_AT(args->earlier_totals, place));
    const int count = TermsIn(args, place.run);
    int p = 0;
    // Where the terms are contiguous, each thread of a warp reads a cache line of its own, and a load takes as many
    // cycles as it touches lines. So floats are then loaded four at a time.
    if (x.type == FLOAT32 && x.stride == 4) {
      FOR_ROLLED(; p < count && (Unsigned64)(x.at + 4 * p) % 16; p++) AddOne(&sum, &total, x, weights, p);
      FOR_ROLLED(; p + DEPTH <= count; p += DEPTH) AddMany(&sum, &total, x, weights, p, true);
    } else {
      FOR_ROLLED(; p + DEPTH <= count; p += DEPTH) AddMany(&sum, &total, x, weights, p, false);
    }
    for (; p < count; p++) AddOne(&sum, &total, x, weights, p);
    *(GLOBAL double*)SUM_AT(args->sums, place) = WITH_POSITIVE_ZERO(sum);
    if (args->totals.type != ABSENT) *(GLOBAL double*)SUM_AT(args->totals, place) = total;
  }
}
