// Stores the sums of an int8 product: cd = carry + sum + cd_in, modulo 2³². cd_in is added only if beta is not 0.

#include "gemm/target.cl"

LANE_READER(ReadIntegers, unsigned)

FUNCTION void StoreLanes(const Job* job, const Target* target, int i, int j, int lanes, sumM sum) {
  if (target->carry) sum += ReadIntegers(AT(target->carry, job->carry, i, j), job->carry.column, lanes);
  if (target->beta != 0) sum += ReadIntegers(AT(target->cd_in, job->cd_in, i, j), job->cd_in.column, lanes);
  WRITE_LANES(unsigned, AT(target->cd, job->cd, i, j), job->cd.column, lanes, sum);
}
