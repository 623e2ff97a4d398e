// Locates what a correctly-rounded product keeps in its scratch buffer. Each task has a Line (sdgemm/gemm/fields.py)
// for each of A's rows, and then for each of B's columns. survey.cl fills them in, and counts Inf and NaN as 0.
//
// The host defines RESIDUES: whether the sums go through int8 products (moduli.cl). If so, a task's Lines are followed
// by a list for each line, of the indices of k at which it has outliers.

#include "common/superaccumulator.cl"
#include "gemm/job.cl"

#define NOT_FINITE 0x10000  // what each Inf or NaN adds to a Line's count of outliers (moduli.cl)

FUNCTION GLOBAL Line* FindLines(const Job* job, GLOBAL char* scratch, unsigned task, const bool of_b) {
  return (GLOBAL Line*)(scratch + job->exact.lines + task * job->exact.task_bytes) + (of_b ? job->m : 0);
}

FUNCTION GLOBAL unsigned short* FindOutliers(const Job* job, GLOBAL char* scratch, unsigned task, bool of_b, int line) {
  GLOBAL unsigned short* lists = (GLOBAL unsigned short*)(FindLines(job, scratch, task, true) + job->n);
  return lists + ((Index)line + (of_b ? job->m : 0)) * job->exact.list_length;
}

// Returns whether B is A's transpose in the same memory, so that what is found for A's rows holds for B's columns.
FUNCTION bool IsMirrored(const Job* job, GLOBAL const char* a, GLOBAL const char* b) {
  return a + job->offset.a == b + job->offset.b && job->m == job->n && job->a.row == job->b.column &&
         job->a.k == job->b.k && job->a.outer == job->b.outer && job->a.inner == job->b.inner &&
         job->a_form.type == job->b_form.type && !IS_SHAPED(job->a_form.type) && !job->listed_operands;
}

#if RESIDUES

#include "gemm/exact/residue_tiles.cl"

#else

// Returns the address of the high part of result (i, j)'s compensated sum. The low part is PAIR_GAP doubles further on.
FUNCTION GLOBAL double* FindPair(const Job* job, GLOBAL char* scratch, unsigned task, int i, int j) {
  return (GLOBAL double*)(scratch + job->exact.pairs) + (2 * (Index)task * job->m + i) * job->n + j;
}
#define PAIR_GAP ((Index)job->m * job->n)

// Returns the address of the byte that says whether result (i, j) is still to be rounded. Such marks exist only where
// job->exact.rounds_early is set, and survey.cl clears them. At least 16 bytes can be read from any of them.
FUNCTION GLOBAL char* FindMark(const Job* job, GLOBAL char* scratch, unsigned task, int i, int j) {
  return scratch + job->exact.marks + ((Index)task * job->m + i) * job->n + j;
}

#endif

// Returns the most that one addition to the low part of a compensated sum of k terms can lose. That part is at most 2⁵³
// times as large. The sum is exact if all its terms are multiples of a power of two that is at least this large.
#define ROUNDING_OF_LOW(offset, k) ((k) * 0x1p-106 * (offset))

// Whether an operand is triangular. If so, a sum may be NaN only because Inf or NaN met the zeros that stand for the
// missing triangle. The forms come from the Job, because a kernel on packed panels is compiled for plain operands.
#define HAS_MISSING_TRIANGLE (FORM_OF(job->a_form.type) == TRIANGULAR || FORM_OF(job->b_form.type) == TRIANGULAR)
