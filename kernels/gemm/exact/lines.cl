// Locates what a correctly-rounded product keeps in its scratch buffer. Each task has a Line (sdgemm/gemm/fields.py)
// for each of A's rows, and then for each of B's columns. survey.cl fills them in, and counts Inf and NaN as 0.
//
// The host defines RESIDUES: whether the sums go through int8 products (moduli.cl). If so, a task's Lines are followed
// by a list of Outliers for each line.

#include "common/superaccumulator.cl"
#include "gemm/job.cl"

FUNCTION GLOBAL Line* FindLines(const Job* job, GLOBAL char* scratch, unsigned task, const bool of_b) {
  return (GLOBAL Line*)(scratch + job->exact.lines + task * job->exact.task_bytes) + (of_b ? job->m : 0);
}

FUNCTION GLOBAL Outliers* FindOutliers(const Job* job, GLOBAL char* scratch, unsigned task, const bool of_b) {
  return (GLOBAL Outliers*)(FindLines(job, scratch, task, true) + job->n) + (of_b ? job->m : 0);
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

#endif
