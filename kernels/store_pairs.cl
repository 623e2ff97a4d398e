// The store for correctly-rounded's compensated sums, which round.cl finishes.
//
//   carry, cd_in: the norms of A's rows and of B's columns. Their product is the offset that a sum starts from.
//   cd, c:        the sum's two parts

FUNCTION void StoreLanes(const Job* job, const Target* target, int i, int j, int lanes, sumM sum) {
  WRITE_LANES(double, AT(target->cd, job->cd, i, j), job->cd.column, lanes, sum.high);
  WRITE_LANES(double, AT(target->c, job->c, i, j), job->c.column, lanes, sum.low);
}
