// Turns finished sums into results, and writes them to CD and C. Every floating-point product ends this way:
//
//   sum = carry + sum                 where earlier segments have left a running total
//   cd  = alpha * sum + beta * cd_in  three roundings
//   c   = (float)cd
//
// A launch that leaves only partial sums is given the workspace as its CD, with alpha = 1 and beta = 0.

#include "gemm/target.cl"
#if M == 1
#include "common/complex.cl"
#endif

// Returns the results of row i for `lanes` columns from j, without writing them. A GPU kernel may compute several
// before it writes any, to have their loads in flight together.
FUNCTION doubleM Epilogue(const Job* job, const Target* target, int i, int j, int lanes, doubleM sum) {
  if (DOUBLE_FACTORS) sum = AddDoubles(sum, (doubleM)0.0);  // A product that underflows can leave -0.
  if (target->carry) sum = AddDoubles(ReadLanes(AT(target->carry, job->carry, i, j), job->carry.column, lanes), sum);
  const doubleM scaled = target->alpha == 1 ? sum : MultiplyDoubles((doubleM)target->alpha, sum);
  if (target->beta == 0) return target->alpha == 0 ? (doubleM)0.0 : scaled;
  const doubleM old = ReadLanes(AT(target->cd_in, job->cd_in, i, j), job->cd_in.column, lanes);
  const doubleM kept = MultiplyDoubles((doubleM)target->beta, old);
  return target->alpha == 0 ? kept : AddDoubles(scaled, kept);
}

// Writes results to CD, and rounded to C, if the launch has those arrays.
FUNCTION void Write(const Job* job, const Target* target, int i, int j, int lanes, doubleM result) {
  const floatM rounded = NARROW(result);
  if (target->cd) WRITE_LANES(double, AT(target->cd, job->cd, i, j), job->cd.column, lanes, result);
  if (target->c) WRITE_LANES(float, AT(target->c, job->c, i, j), job->c.column, lanes, rounded);
}

// Returns whether the sums are stored unchanged, into rows that have no gaps.
FUNCTION bool IsPlainStore(const Job* job, const Target* target) {
  return !target->carry && target->alpha == 1 && target->beta == 0 &&
         (!target->cd || job->cd.column == sizeof(double)) && (!target->c || job->c.column == sizeof(float));
}

// Stores the real results of row i for `lanes` columns from j, given their finished sums.
FUNCTION void StoreResults(const Job* job, const Target* target, int i, int j, int lanes, doubleM sum) {
  Write(job, target, i, j, lanes, Epilogue(job, target, i, j, lanes, sum));
}

#if MODE != CORRECTLY_ROUNDED
FUNCTION void StoreLanes(const Job* job, const Target* target, int i, int j, int lanes, sumM sum) {
  StoreResults(job, target, i, j, lanes, WIDEN(sum));
}
#endif

#if M == 1

#if NATIVE
// Stores `count` neighbouring real results, in loops that the compiler turns into vectors.
FUNCTION void StoreRun(const Job* job, const Target* target, int i, int j, int count, const double* sums) {
  if (!IsPlainStore(job, target)) {
    for (int e = 0; e < count; e++) StoreResults(job, target, i, j + e, 1, sums[e]);
    return;
  }
  for (int e = 0; e < count && target->cd; e++) ((double*)AT(target->cd, job->cd, i, j))[e] = sums[e];
  for (int e = 0; e < count && target->c; e++) ((float*)AT(target->c, job->c, i, j))[e] = (float)sums[e];
}
#endif

// Returns a complex result, by textbook products. It needs both of its sums at once, so most kernels that multiply
// leave it to fold.cl.
FUNCTION Complex ComplexEpilogue(const Job* job, const Target* target, int i, int j, Complex sum) {
  const Complex alpha = {job->scalars.alpha, job->scalars.alpha_imaginary};
  const Complex beta = {job->scalars.beta, job->scalars.beta_imaginary};
  const bool has_sum = !job->no_terms && (alpha.re != 0 || alpha.im != 0);
  const Complex scaled = has_sum ? MultiplyComplex(alpha, sum) : MakeComplex(0, 0);
  if (beta.re == 0 && beta.im == 0) return scaled;
  const Complex kept = MultiplyComplex(beta, ReadComplex(AT(target->cd_in, job->cd_in, i, j), COMPLEX128));
  return has_sum ? MakeComplex(AddDoubles(scaled.re, kept.re), AddDoubles(scaled.im, kept.im)) : kept;
}

FUNCTION void StoreComplex(const Job* job, const Target* target, int i, int j, Complex z) {
  Target imaginary = *target;
  if (imaginary.cd) imaginary.cd += sizeof(double);
  if (imaginary.c) imaginary.c += sizeof(float);
  Write(job, target, i, j, 1, z.re);
  Write(job, &imaginary, i, j, 1, z.im);
}

#if NATIVE
// Stores `count` neighbouring complex results, as StoreRun does real ones. `sums` is overwritten.
FUNCTION void StoreComplexRun(const Job* job, const Target* target, int i, int j, int count, double* sums) {
  Complex* results = (Complex*)sums;
  const Complex alpha = {job->scalars.alpha, job->scalars.alpha_imaginary};
  if (!job->no_terms && alpha.re != 0 && job->scalars.beta == 0 && job->scalars.beta_imaginary == 0)
    for (int e = 0; e < count; e++) results[e] = MultiplyComplex(alpha, results[e]);
  else
    for (int e = 0; e < count; e++) results[e] = ComplexEpilogue(job, target, i, j + e, results[e]);
  if ((target->cd && job->cd.column != 2 * sizeof(double)) || (target->c && job->c.column != 2 * sizeof(float))) {
    for (int e = 0; e < count; e++) StoreComplex(job, target, i, j + e, results[e]);
    return;
  }
  for (int e = 0; e < 2 * count && target->cd; e++) ((double*)AT(target->cd, job->cd, i, j))[e] = sums[e];
  for (int e = 0; e < 2 * count && target->c; e++) ((float*)AT(target->c, job->c, i, j))[e] = (float)sums[e];
}
#endif

FUNCTION double ReadDouble(GLOBAL const char* at) { return ReadLanes(at, 0, 1); }

#define FOR_PARTS                              \
  FOR_UNROLLED(int part = 0; part < 2; part++) \
    if (part < PARTS)

// Stores one result, given its sum, or if it is complex the sums of its two parts.
FUNCTION void StoreResult(const Job* job, const Target* target, int i, int j, const double* sums) {
  if (PARTS == 2 && job->final) {
    StoreComplex(job, target, i, j, ComplexEpilogue(job, target, i, j, MakeComplex(sums[0], sums[1])));
    return;
  }
  FOR_PARTS
    StoreResults(job, target, i, j * PARTS + part, 1, sums[part]);
}

#endif
