// Rounds the sums of a correctly-rounded product on the native engine, in place of gemm/exact/round.cl. It takes the
// results that rebuild.cl or store_pairs.cl has marked, or else all. A worker takes a block of ROWS x COLUMNS results
// at a time, so that those which need their terms read each line only once.
//
//   1. An Estimate of the slices' pieces decides nearly every result of a final launch.
//   2. The others are summed in Superaccumulators. A slice whose pieces may be inexact gives its terms instead.
//
// A launch that is not final leaves the Superaccumulators in cd, and a later launch takes them as its carry. DEPTH is
// the length of the product's slices. This launch's own slice is all of k.

#include "gemm/store.cl"
#include "gemm/cpu/terms.cl"
#include "gemm/exact/slices.cl"

#define FOR_RESULTS(open)        \
  for (int r = 0; r < ROWS; r++) \
    FOR_BITS(c, (open)[r])

// Adds the pieces of the slice that starts at index `first` of k, or returns false if its terms are needed instead.
FUNCTION bool TakePieces(Estimate* estimate, Superaccumulator* exact, const Job* job, const Operands* operands,
                         const Target* target, int i, int j, int first) {
  return TakeSlice(estimate, exact, estimate, job, target->scratch, target->task, first / DEPTH, i, j,
                   Advance(operands->a, i, first), Advance(operands->b, j, first), MIN(DEPTH, job->k - first));
}

// Tries to round one result from an Estimate, and returns whether it could, and so has stored it. Column j holds the
// result's first part.
FUNCTION bool TryResult(const Job* job, const Operands* operands, const Target* target, int i, int j) {
  double least[2], most;
  for (int part = 0; part < PARTS; part++) {
    Estimate sum = {0, 0, 0};
    for (int first = 0; first < job->k; first += DEPTH)
      if (!TakePieces(&sum, 0, job, operands, target, i, j + part, first)) return false;
    RoundBothEnds(&sum, least + part, &most);
    if (least[part] != most) return false;
  }
  StoreResult(job, target, i, WHOLE(j), least);
  return true;
}

// Sums a block's `open` results in Superaccumulators, and stores them. `open` has a word of bits for each row.
static __attribute__((noinline)) void SumExactly(ExactBlock* restrict block, const Job* job, const Operands* operands,
                                                 Target target, int top, int left, const unsigned* open) {
  Superaccumulator (*sums)[COLUMNS] = block->sums;
  FOR_RESULTS(open)
    if (target.carry) sums[r][c] = *(const Superaccumulator*)AT(target.carry, job->carry, top + r, left + (int)c);
    else ClearSuperaccumulator(&sums[r][c]);
  for (int first = 0; first < job->k; first += DEPTH) {
    unsigned inexact[ROWS] = {0};
    FOR_RESULTS(open) inexact[r] |= !TakePieces(0, &sums[r][c], job, operands, &target, top + r, left + c, first) << c;
    AddTerms(block, inexact, job, Advance(operands->a, top, first), Advance(operands->b, left, first),
             MIN(DEPTH, job->k - first));
  }
  target.carry = 0;
  FOR_RESULTS(open) {
    if (!job->final) {
      Carry(&sums[r][c]);
      *(Superaccumulator*)AT(target.cd, job->cd, top + r, left + (int)c) = sums[r][c];
    } else if (c % PARTS == 0) {
      const double parts[2] = {Nearest(&sums[r][c]), PARTS == 2 ? Nearest(&sums[r][c + 1]) : 0};
      StoreResult(job, &target, top + r, WHOLE(left + c), parts);
    }
  }
}

// Returns a bit for each result in one row of a block that this kernel has to round.
FUNCTION unsigned FindOpen(const Job* job, char* scratch, unsigned member, int i, int left) {
#if RESIDUES
  const unsigned marks = *(const unsigned*)FindMarks(job, scratch, member, i, left);
  return (marks & 0xf) | (marks >> 4 & 0xf0) | (marks >> 8 & 0xf00) | (marks >> 12 & 0xf000);
#else
  unsigned open = (1u << MIN(COLUMNS, job->n - left)) - 1;
  if (job->exact.rounds_early) {
    typedef char Bytes __attribute__((ext_vector_type(COLUMNS), aligned(1)));
    typedef bool Bits __attribute__((ext_vector_type(COLUMNS)));
    const Bytes marks = *(const Bytes*)FindMark(job, scratch, member, i, left);
    open &= SAME_BITS(Bits, unsigned short, __builtin_convertvector(marks, Bits));
  }
  if (open && job->triangle_sign)
    for (int c = 0; c < COLUMNS; c++) open &= ~(!IsWanted(job, i, left + c, 1, 1) << c);
  return open;
#endif
}

KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  WORKER_ARRAY(ExactBlock, exact_block, 1);
  const unsigned across = CEIL_DIV(job->n, COLUMNS), per_member = across * CEIL_DIV(job->m, ROWS);
  FOR_MY_SHARE(share, (Index)per_member * job->tasks) {
    const unsigned member = (unsigned)share / per_member, block = (unsigned)share % per_member;
    const int top = block / across * ROWS, left = block % across * COLUMNS;
    if (!IsWanted(job, top, left, ROWS, COLUMNS)) continue;
    unsigned open[ROWS] = {0}, any = 0;
    for (int r = 0; r < MIN(ROWS, job->m - top); r++)
      any |= open[r] = FindOpen(job, scratch + job->offset.scratch, member, top + r, left);
    if (!any) continue;
    const Operands operands = FIND_OPERANDS(member);
    const Target target = FIND_TARGET(member);
    if (job->final && !target.carry) {
      any = 0;
      for (int r = 0; r < ROWS; any |= open[r++])
        FOR_BITS(c, open[r] & (PARTS == 2 ? 0x5555 : ~0u))
          if (TryResult(job, &operands, &target, top + r, left + c)) open[r] &= ~(((1u << PARTS) - 1) << c);
    }
    if (any) SumExactly(exact_block, job, &operands, target, top, left, open);
  }
}
