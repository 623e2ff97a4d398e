// The kernel of sum and mean. It adds up one axis of x in runs of `run_length` terms, from left
// to right. Only the last run may be shorter.
//
//                 term ->                                         run ->
//   line   | . . . . | . . . . | . . |   x, weights        line   | s | s | s |   sums, totals
//     |    | . . . . | . . . . | . . |                       |    | s | s | s |
//
// `sums` gets the sums of weight * x, and `totals`, unless it is ABSENT, those of the weights. They start from
// `earlier_sums` and `earlier_totals`, which may be the same memory, or from +0 if those are ABSENT. A term is left out
// if its weight is 0, or if it is NaN and SKIPS_NAN is set. Unless IS_WEIGHTED is set, every weight is 1.

// Every function that takes a vector is inlined, so it does not matter how a narrower instruction set would pass one.
#if NATIVE
#pragma clang diagnostic ignored "-Wpsabi"
#endif

#include "common/arrays.cl"

// A run of one line, in one member of the batch.
typedef struct {
  Index outer, middle, inner, line, run;
} Place;

#define LINE_AT(array, place)                                                                                     \
  ((array).at + (place).outer * (array).outer + (place).middle * (array).middle + (place).inner * (array).inner + \
   (place).line * (array).line)
#define TERMS_AT(array, place) (LINE_AT(array, place) + (place).run * args->run_length * (array).term)
#define SUM_AT(array, place) (LINE_AT(array, place) + (place).run * (array).run)

FUNCTION Index MemberCount(const Arguments* args) { return (Index)args->outers * args->middles * args->inners; }

FUNCTION Place PlaceOf(const Arguments* args, unsigned member, unsigned line, unsigned run) {
  const unsigned above = member / args->inners;
  const Place place = {above / args->middles, above % args->middles, member % args->inners, line, run};
  return place;
}

FUNCTION int TermsIn(const Arguments* args, Index run) {
  return MIN(args->run_length, args->terms - run * args->run_length);
}

// Adds one term to each lane's sum and total. A term that is left out is added as 0, which changes neither.
FUNCTION void AddTerm(doubleM* sum, doubleM* total, const doubleM* term, const doubleM* its_weight) {
  const doubleM zero = 0, one = 1;
  doubleM x = *term, weight = IS_WEIGHTED ? *its_weight : one;
  if (SKIPS_NAN) weight = x == x ? weight : zero;
  if (IS_WEIGHTED || SKIPS_NAN) {
    x = weight != zero ? x : zero;
    *total = AddDoubles(*total, weight);
  }
  *sum = IS_WEIGHTED ? AddProduct(*sum, weight, x) : AddDoubles(*sum, x);
}

// Returns the value from which a sum or a total starts.
#define START_OF(array, at) ((array).type == ABSENT ? 0.0 : *(GLOBAL const double*)(at))

// A fused multiply-add that underflows can leave -0, and adding +0 makes that +0.
#define WITH_POSITIVE_ZERO(sum) ((sum) + 0.0)

#if NATIVE
#include "statistics/sum_runs_lanes.cl"
#else
#include "statistics/sum_runs_threads.cl"
#endif
