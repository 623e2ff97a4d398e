// Rounds and stores the sums of a correctly-rounded product: those that rebuild.cl or store_pairs.cl has marked, or
// else all. Each slice of k has left either a compensated sum or residues, which give a few doubles, its pieces. A
// result takes as many of three attempts as it needs:
//
//   1. an Estimate of the slices' pieces
//   2. the same, with the terms themselves in the place of any slice whose pieces may be inexact
//   3. those again, in a Superaccumulator
//
// A launch that is not final makes only the last attempt, and leaves the Superaccumulator in cd, where a later launch
// takes it as its carry. The host defines DEPTH, the length of the slices. This launch's own slice is all of k.
//
// The host may also define MARKED, which says that store_pairs.cl has rounded all but the sums that it has marked.
//
// The native engine uses gemm/cpu/round_blocks.cl instead of this kernel. A GPU uses gemm/exact/totals.cl instead for
// a launch that is not final.

#include "gemm/store.cl"
#include "gemm/exact/slices.cl"
#if !RESIDUES && !MARKED
#include "gemm/each_result.cl"
#endif

#define TERMS_AT_ONCE (HOST_CPU ? 1 : 16)  // A GPU reads several, to have their loads in flight together.

// Adds the k products of two lines, one by one.
FUNCTION void TakeTerms(Estimate* estimate, Superaccumulator* exact, const Job* job, Source x, Source y, int k) {
  FOR_ROLLED(int first = 0; first < k; first += TERMS_AT_ONCE) {
    double terms[TERMS_AT_ONCE];
    FOR_UNROLLED(int e = 0; e < TERMS_AT_ONCE; e++) {
      const int p = MIN(first + e, k - 1);
      const double term = (double)ReadFactor(Advance(x, 0, p), TYPE_A) * ReadFactor(Advance(y, 0, p), TYPE_B);
      terms[e] = first + e < k && IsTerm(job, x, y, p) ? term : 0;
    }
    FOR_UNROLLED(int e = 0; e < TERMS_AT_ONCE; e++) Take(estimate, exact, terms[e]);
  }
}

// Adds every slice of result (i, j), as pieces or as terms.
FUNCTION void TakeAll(Estimate* estimate, Superaccumulator* exact, bool is_first_attempt, const Job* job,
                      const Operands* operands, const Target* target, int i, int j) {
  FOR_ROLLED(int first = 0; first < job->k; first += DEPTH) {
    const Source x = Advance(operands->a, i, first), y = Advance(operands->b, j, first);
    const int k = MIN(DEPTH, job->k - first);
    if (!TakeSlice(estimate, exact, is_first_attempt, job, target->scratch, target->task, first / DEPTH, i, j, x, y, k))
      TakeTerms(estimate, exact, job, x, y, k);
  }
}

// Returns the correctly rounded sum of row i and column j. A launch that is not final stores the Superaccumulator
// instead, and returns 0.
FUNCTION double RoundedSum(const Job* job, const Operands* operands, const Target* target, int i, int j) {
  FOR_ROLLED(int attempt = 0; attempt < 2 && job->final && !target->carry; attempt++) {
    Estimate sum = {0, 0, 0};
    TakeAll(&sum, 0, !attempt, job, operands, target, i, j);
    double least, most;
    RoundBothEnds(&sum, &least, &most);
    if (least == most) return least;
    // If this much cancels, the second attempt would fail too.
    if (!(ABS(least - most) < 0x1p-30 * ABS(least + most))) break;
  }
  Superaccumulator sum;
  if (target->carry) sum = *(GLOBAL const Superaccumulator*)AT(target->carry, job->carry, i, j);
  else ClearSuperaccumulator(&sum);
  TakeAll(0, &sum, false, job, operands, target, i, j);
  if (job->final) return Nearest(&sum);
  Carry(&sum);
  *(GLOBAL Superaccumulator*)AT(target->cd, job->cd, i, j) = sum;
  return 0;
}

// Rounds and stores one result, whose first part is in column j.
FUNCTION void Settle(const Job* job, const Operands* operands, Target target, int i, int j) {
  double sums[2];
  FOR_ROLLED(int part = 0; part < PARTS; part++) sums[part] = RoundedSum(job, operands, &target, i, j + part);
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
      Settle(job, &operands, target, i, COLUMN_AT_PLACE(place));
    }
  }
}

#elif MARKED

// A work-item takes eight of the marks of store_pairs.cl, which are nearly always clear.
KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  const Index count = (Index)job->tasks * job->m * job->n;
  GLOBAL const char* marks = FindMark(job, scratch + job->offset.scratch, 0, 0, 0);
  FOR_MY_SHARE(word, CEIL_DIV(count, 8))
    FOR_ROLLED(Index left = ((GLOBAL const Index*)marks)[word]; left; left &= left - 1) {
      const unsigned result = 8 * word + Exponent((double)(left & -left)) / 8, member = result / job->n / job->m;
      const int i = result / job->n % job->m, j = result % job->n;
      const Operands operands = FIND_OPERANDS(member);
      if (IsWanted(job, i, j, 1, 1)) Settle(job, &operands, FIND_TARGET(member), i, j);
    }
}

#else

FUNCTION void Visit(const Job* job, const Operands* operands, Target target, int i, int j) {
  Settle(job, operands, target, i, j * PARTS);
}

#endif
