// Finds what correctly-rounded knows about each line of a task: a Line for each of A's rows, and then for each of
// B's columns. Inf and NaN count as 0 in a Line.
//
// The host defines RESIDUES: whether the sums go through int8 products (moduli.cl). A task's Lines are then
// followed by a list of Outliers for each.

#include "common/superaccumulator.cl"
#include "gemm/job.cl"

FUNCTION GLOBAL Line* FindLines(const Job* job, GLOBAL char* scratch, unsigned task, const bool of_b) {
  return (GLOBAL Line*)(scratch + job->exact.lines + task * job->exact.task_bytes) + (of_b ? job->m : 0);
}

FUNCTION GLOBAL Outliers* FindOutliers(const Job* job, GLOBAL char* scratch, unsigned task, const bool of_b) {
  return (GLOBAL Outliers*)(FindLines(job, scratch, task, true) + job->n) + (of_b ? job->m : 0);
}

// Whether B is A's transpose in the same memory, so that what is found for A's rows holds for B's columns.
FUNCTION bool IsMirrored(const Job* job, GLOBAL const char* a, GLOBAL const char* b) {
  return a + job->offset.a == b + job->offset.b && job->m == job->n && job->a.row == job->b.column &&
         job->a.k == job->b.k && job->a.outer == job->b.outer && job->a.inner == job->b.inner &&
         job->a_form.type == job->b_form.type && !IS_SHAPED(job->a_form.type) && !job->listed_operands;
}

#if RESIDUES

#include "gemm/exact/residue_tiles.cl"

#else

// The high part of result (i, j)'s compensated sum. The low part is PAIR_GAP doubles further on.
FUNCTION GLOBAL double* FindPair(const Job* job, GLOBAL char* scratch, unsigned task, int i, int j) {
  return (GLOBAL double*)(scratch + job->exact.pairs) + (2 * (Index)task * job->m + i) * job->n + j;
}
#define PAIR_GAP ((Index)job->m * job->n)

#endif
