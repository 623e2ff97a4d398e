// Adds up runs of terms, as terms.cl describes, with a work-item for each run. This is the kernel of every device but
// the native engine.

#include "statistics/terms.cl"

#define DEPTH 16  // A work-item reads this many terms before it adds any, so that the loads overlap.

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
    for (; p + DEPTH <= count; p += DEPTH) {
      double terms[DEPTH], factors[DEPTH];
      FOR_UNROLLED(int q = 0; q < DEPTH; q++) {
        terms[q] = ElementOf(x, p + q);
        factors[q] = IS_WEIGHTED ? ElementOf(weights, p + q) : 1.0;
      }
      FOR_UNROLLED(int q = 0; q < DEPTH; q++) AddTerm(&sum, &total, &terms[q], &factors[q]);
    }
    for (; p < count; p++) {
      const double term = ElementOf(x, p), factor = IS_WEIGHTED ? ElementOf(weights, p) : 1.0;
      AddTerm(&sum, &total, &term, &factor);
    }
    *(GLOBAL double*)SUM_AT(args->sums, place) = WITH_POSITIVE_ZERO(sum);
    if (args->totals.type != ABSENT) *(GLOBAL double*)SUM_AT(args->totals, place) = total;
  }
}
