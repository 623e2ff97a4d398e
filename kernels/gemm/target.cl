// Finds the arrays to which a task's results go, and its alpha and beta. store.cl writes the results.

#include "gemm/arithmetic.cl"

// Each array points to the task's first result, and is null if the launch has none. `carry` holds running totals from
// earlier segments, and `scratch` is the launch's whole scratch buffer.
typedef struct {
  double alpha, beta;
  GLOBAL const char *carry, *cd_in;
  GLOBAL char *cd, *c, *scratch;
  unsigned task;
} Target;

FUNCTION Target FindTarget(const Job* job, GLOBAL const char* carry, GLOBAL const char* cd_in, GLOBAL char* cd,
                           GLOBAL char* c, GLOBAL char* scratch, GLOBAL const char* table, unsigned task) {
  const Place place = FindPlace(job, task);
  Entry entry = {job->scalars.alpha, job->scalars.beta};
  if (job->listed_results) entry = *FindEntry(job, table, place);
  if (job->no_terms) entry.alpha = 0;  // There is no sum to scale, even for alpha = Inf.
  Target target = {entry.alpha, entry.beta, carry, cd_in, cd, c, scratch + job->offset.scratch, task};
  if (carry) target.carry += job->offset.carry + Displacement(job->carry, place, place.slice);
  if (cd_in) target.cd_in += job->offset.cd_in + Displacement(job->cd_in, place, place.slice) + entry.cd;
  if (cd) target.cd += job->offset.cd + Displacement(job->cd, place, place.slice) + entry.cd;
  if (c) target.c += job->offset.c + Displacement(job->c, place, place.slice) + entry.c;
  return target;
}
#define FIND_TARGET(task) FindTarget(job, carry, cd_in, cd, c, scratch, table, task)

// The address of the element in row i and column j.
#define AT(base, strides, i, j) ((base) + (i) * (strides).row + (j) * (strides).column)
