// Rounds and stores the sums of a correctly-rounded product: all of them, or with RESIDUES those that rebuild.cl has
// marked. Each slice of k has left either a compensated sum or residues, which give a few doubles, its pieces. A result
// takes as many of three attempts as it needs:
//
//   1. an Estimate of the slices' pieces
//   2. the same, with the terms themselves in the place of any slice whose pieces may be inexact
//   3. those again, in a Superaccumulator
//
// A launch that is not final makes only the last attempt, and leaves the Superaccumulator in cd, where a later launch
// takes it as its carry. The host defines DEPTH, the length of the slices. This launch's own slice is all of k.
//
// With TOGETHER, such a launch has few results and many slices, so a whole work-group adds up each result.
//
// The native engine uses gemm/cpu/round_blocks.cl instead of this kernel.

#include "gemm/store.cl"
#include "gemm/exact/slices.cl"
#if !RESIDUES && !TOGETHER
#include "gemm/each_result.cl"
#endif

#define TERMS_AT_ONCE (HOST_CPU ? 1 : 16)  // A GPU reads several, to have their loads in flight together.

// Adds every `step`-th of the k products of two lines, one by one.
FUNCTION void TakeTerms(Estimate* estimate, Superaccumulator* exact, const Job* job, Source x, Source y, int k,
                        const int step) {
  FOR_ROLLED(int first = 0; first < k; first += TERMS_AT_ONCE * step) {
    double terms[TERMS_AT_ONCE];
    FOR_UNROLLED(int e = 0; e < TERMS_AT_ONCE; e++) {
      const int p = MIN(first + e * step, k - 1);
      const double term = (double)ReadFactor(Advance(x, 0, p), TYPE_A) * ReadFactor(Advance(y, 0, p), TYPE_B);
      terms[e] = first + e * step < k && IsTerm(job, x, y, p) ? term : 0;
    }
    FOR_UNROLLED(int e = 0; e < TERMS_AT_ONCE; e++) Take(estimate, exact, terms[e]);
  }
}

// Adds every slice of one result, as pieces or as terms. `place` is its column, or with RESIDUES that column's place.
FUNCTION void TakeAll(Estimate* estimate, Superaccumulator* exact, bool is_first_attempt, const Job* job,
                      const Operands* operands, const Target* target, int i, int place) {
  unsigned task = target->task * CEIL_DIV(job->k, DEPTH);
#if RESIDUES
  const int j = COLUMN_AT_PLACE(place);
  const bool has_pairs = IsCompensated(job, target->scratch, target->task, i, j);
#else
  const int j = place;
#endif
  FOR_ROLLED(int first = 0; first < job->k; first += DEPTH, task++) {
    const Source x = Advance(operands->a, i, first), y = Advance(operands->b, j, first);
    const int k = MIN(DEPTH, job->k - first);
    bool is_taken;
#if RESIDUES
    if (!has_pairs) is_taken = TakeResidues(estimate, exact, job, target->scratch, task, i, place, x, y);
    else
#endif
      is_taken = TakePair(estimate, exact, is_first_attempt, job, target->scratch, task, i, j, k);
    if (!is_taken) TakeTerms(estimate, exact, job, x, y, k, 1);
  }
}

// Returns the correctly rounded sum of row i and column j, whose place is `place`. A launch that is not final stores
// the Superaccumulator instead, and returns 0.
FUNCTION double RoundedSum(const Job* job, const Operands* operands, const Target* target, int i, int j, int place) {
  FOR_ROLLED(int attempt = 0; attempt < 2 && job->final && !target->carry; attempt++) {
    Estimate sum = {0, 0, 0};
    TakeAll(&sum, 0, !attempt, job, operands, target, i, place);
    double least, most;
    RoundBothEnds(&sum, &least, &most);
    if (least == most) return least;
    // If this much cancels, the second attempt would fail too.
    if (!(ABS(least - most) < 0x1p-30 * ABS(least + most))) break;
  }
  Superaccumulator sum;
  if (target->carry) sum = *(GLOBAL const Superaccumulator*)AT(target->carry, job->carry, i, j);
  else ClearSuperaccumulator(&sum);
  TakeAll(0, &sum, false, job, operands, target, i, place);
  if (job->final) return Nearest(&sum);
  Carry(&sum);
  *(GLOBAL Superaccumulator*)AT(target->cd, job->cd, i, j) = sum;
  return 0;
}

// Rounds and stores one result, whose first part is in column j. The other part of a complex result is next to that,
// both as a place and as a column.
FUNCTION void Settle(const Job* job, const Operands* operands, Target target, int i, int j, int place) {
  double sums[2];
  FOR_ROLLED(int part = 0; part < PARTS; part++)
    sums[part] = RoundedSum(job, operands, &target, i, j + part, place + part);
  target.carry = 0;
  if (job->final) StoreResult(job, &target, i, WHOLE(j), sums);
}

#if RESIDUES

// A work-item takes the marks of SCANNED places, which are nearly always clear.
KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  const unsigned across = CEIL_DIV(job->n, RESIDUE_TILE) * (RESIDUE_TILE / SCANNED), per_member = across * job->m;
  FOR_MY_SHARE(share, (Index)per_member * job->tasks) {
    const unsigned member = (unsigned)share / per_member, at = (unsigned)share % per_member;
    const int i = at / across, first = at % across * SCANNED;
    GLOBAL const unsigned char* bytes = FindMarks(job, scratch + job->offset.scratch, member, i, first);
    unsigned marks = SCANNED == 16 ? *(GLOBAL const unsigned*)bytes : *bytes >> first % 4 & ((1 << SCANNED) - 1);
    if (!marks) continue;
    const Operands operands = FIND_OPERANDS(member);
    const Target target = FIND_TARGET(member);
    // Each turn takes the next mark, so that a GPU's neighbouring work-items settle theirs at the same time.
    FOR_ROLLED(marks &= PARTS == 2 ? 0x55555555 : ~0u; marks; marks &= marks - 1) {
      const int bit = Exponent((double)(marks & -marks)), place = first + bit / 8 * 4 + bit % 4;
      Settle(job, &operands, target, i, COLUMN_AT_PLACE(place), place);
    }
  }
}

#elif TOGETHER

// Adds this work-item's share of the sum of row i and column j. It takes the pieces of every THREADS-th slice, and
// every THREADS-th term of any slice whose pieces may be inexact. `needs_terms` has a place for each work-item.
FUNCTION void TakeShare(Superaccumulator* sum, const Job* job, const Operands* operands, const Target* target, int i,
                        int j, LOCAL Index* needs_terms) {
  const int slices = CEIL_DIV(job->k, DEPTH);
  const Source x = Advance(operands->a, i, 0), y = Advance(operands->b, j, 0);
  FOR_ROLLED(int first = 0; first < slices; first += THREADS) {
    const int mine = first + LOCAL_ID;
    if (mine < slices)
      needs_terms[LOCAL_ID] = !TakePair(0, sum, false, job, target->scratch, target->task * slices + mine, i, j,
                                        MIN(DEPTH, job->k - mine * DEPTH));
    BARRIER();
    FOR_ROLLED(int slice = first; slice < MIN(slices, first + THREADS); slice++) {
      const int start = slice * DEPTH + LOCAL_ID, left = MIN(DEPTH, job->k - slice * DEPTH) - LOCAL_ID;
      if (needs_terms[slice - first]) TakeTerms(0, sum, job, Advance(x, 0, start), Advance(y, 0, start), left, THREADS);
    }
    BARRIER();
  }
}

KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  LOCAL_ARRAY(memory);
  LOCAL Index* words = (LOCAL Index*)memory;  // a row for each word of a Superaccumulator, with one for each work-item
  const unsigned member = GROUP_ID / job->n / job->m;
  const int i = GROUP_ID / job->n % job->m, j = GROUP_ID % job->n;
  if (!IsWanted(job, i, j, 1, 1)) return;
  const Operands operands = FIND_OPERANDS(member);
  const Target target = FIND_TARGET(member);
  Superaccumulator sum;
  if (target.carry && LOCAL_ID == 0) sum = *(GLOBAL const Superaccumulator*)AT(target.carry, job->carry, i, j);
  else ClearSuperaccumulator(&sum);
  TakeShare(&sum, job, &operands, &target, i, j, words);

#define WORD(d, item) words[(d) * (THREADS + 1) + (item)]
  FOR_ROLLED(int d = 0; d < DIGITS; d++) WORD(d, LOCAL_ID) = sum.digit[d];
  WORD(DIGITS, LOCAL_ID) = sum.infinities;
  BARRIER();
  for (int d = LOCAL_ID; d <= DIGITS; d += THREADS) {
    Index total = 0;
    for (int item = 0; item < THREADS; item++) total = d < DIGITS ? total + WORD(d, item) : total | WORD(d, item);
    WORD(d, 0) = total;
  }
  BARRIER();
  if (LOCAL_ID) return;
  FOR_ROLLED(int d = 0; d < DIGITS; d++) sum.digit[d] = WORD(d, 0);
  sum.infinities = WORD(DIGITS, 0);
  Carry(&sum);
  *(GLOBAL Superaccumulator*)AT(target.cd, job->cd, i, j) = sum;
}

#else

FUNCTION void Visit(const Job* job, const Operands* operands, Target target, int i, int j) {
  Settle(job, operands, target, i, j * PARTS, j * PARTS);
}

#endif
