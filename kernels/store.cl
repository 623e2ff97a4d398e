// The one way out of a kernel: the epilogue, then CD and C.
//
//   sum = carry + sum                 where earlier segments have left a running total
//   cd  = alpha * sum + beta * cd_in  three roundings
//   c   = (float)cd
//
// A launch that does not end the sum stores to the workspace as its CD, with alpha = 1 and beta = 0.

typedef struct {
  double alpha, beta;
  GLOBAL const char *carry, *cd_in;
  GLOBAL char *cd, *c;
} Target;

FUNCTION Target FindTarget(const Job* job, GLOBAL const char* carry, GLOBAL const char* cd_in, GLOBAL char* cd,
                           GLOBAL char* c, GLOBAL const char* table, unsigned task) {
  const Place place = FindPlace(job, task);
  Entry entry = {job->alpha, job->beta, 0, 0, 0, 0};
  if (job->listed & LISTED_RESULTS) entry = *FindEntry(job, table, place);
  Target target = {entry.alpha, entry.beta, carry, cd_in, cd, c};
  if (carry) target.carry += job->offset.carry + Displacement(job->carry, place, place.slice);
  if (cd_in) target.cd_in += job->offset.cd_in + Displacement(job->cd_in, place, place.slice) + entry.cd;
  if (cd) target.cd += job->offset.cd + Displacement(job->cd, place, place.slice) + entry.cd;
  if (c) target.c += job->offset.c + Displacement(job->c, place, place.slice) + entry.c;
  return target;
}
#define FIND_TARGET(task) FindTarget(&job, carry, cd_in, cd, c, table, task)

#define AT(base, strides, i, j) ((base) + (i) * (strides).row + (j) * (strides).column)

// The first `lanes` lanes of a vector go to, or come from, elements that are `stride` bytes apart.
#if M == 1
#define WRITE_LANES(type, at, stride, lanes, value) (*(GLOBAL type*)(at) = (value))
FUNCTION doubleM ReadLanes(GLOBAL const char* at, Index stride, int lanes) { return *(GLOBAL const double*)at; }
#else
typedef floatM unaligned_float __attribute__((aligned(4)));
typedef doubleM unaligned_double __attribute__((aligned(8)));
#define WRITE_LANES(type, at, stride, lanes, value)                                                  \
  do {                                                                                               \
    if ((lanes) == M && (stride) == sizeof(type)) *(GLOBAL unaligned_##type*)(at) = (value);         \
    else for (int lane = 0; lane < (lanes); lane++) *(GLOBAL type*)((at) + lane * (stride)) = (value)[lane]; \
  } while (0)
FUNCTION doubleM ReadLanes(GLOBAL const char* at, Index stride, int lanes) {
  if (lanes == M && stride == sizeof(double)) return *(GLOBAL const unaligned_double*)at;
  doubleM value = 0.0;
  for (int lane = 0; lane < lanes; lane++) value[lane] = *(GLOBAL const double*)(at + lane * stride);
  return value;
}
#endif

// The reading half of a store. A GPU kernel may do several before it writes, to have their loads in flight together.
FUNCTION doubleM Epilogue(const Job* job, const Target* target, int i, int j, int lanes, doubleM sum) {
  if (target->carry) sum = AddDoubles(ReadLanes(AT(target->carry, job->carry, i, j), job->carry.column, lanes), sum);
  const doubleM scaled = target->alpha == 1 ? sum : MultiplyDoubles((doubleM)target->alpha, sum);
  if (target->beta == 0) return target->alpha == 0 ? (doubleM)0.0 : scaled;
  const doubleM old = ReadLanes(AT(target->cd_in, job->cd_in, i, j), job->cd_in.column, lanes);
  const doubleM kept = MultiplyDoubles((doubleM)target->beta, old);
  return target->alpha == 0 ? kept : AddDoubles(scaled, kept);
}

FUNCTION void Write(const Job* job, const Target* target, int i, int j, int lanes, doubleM result) {
  const floatM rounded = NARROW(result);
  if (target->cd) WRITE_LANES(double, AT(target->cd, job->cd, i, j), job->cd.column, lanes, result);
  if (target->c) WRITE_LANES(float, AT(target->c, job->c, i, j), job->c.column, lanes, rounded);
}

// Stores the sums of row i, columns j ... j + M - 1. `checked` is a constant: false where they are known to exist.
FUNCTION void Store(const Job* job, const Target* target, int i, int j, doubleM sum, const bool checked) {
  const int lanes = checked ? MIN(M, job->n - j) : M;
  if (checked && (i >= job->m || lanes <= 0)) return;
  Write(job, target, i, j, lanes, Epilogue(job, target, i, j, lanes, sum));
}

#if PARTS == 2 && M == 1

// A complex result needs both its sums at once, so it is stored by fold.cl, with textbook products.
typedef struct { double re, im; } Complex;

FUNCTION Complex MakeComplex(double re, double im) {
  const Complex z = {re, im};
  return z;
}

FUNCTION Complex ReadComplex(GLOBAL const char* at) {
  return MakeComplex(((GLOBAL const double*)at)[0], ((GLOBAL const double*)at)[1]);
}

FUNCTION Complex MultiplyComplex(Complex x, Complex y) {
  return MakeComplex(AddDoubles(MultiplyDoubles(x.re, y.re), -MultiplyDoubles(x.im, y.im)),
                     AddDoubles(MultiplyDoubles(x.re, y.im), MultiplyDoubles(x.im, y.re)));
}

FUNCTION Complex ComplexEpilogue(const Job* job, const Target* target, int i, int j, Complex sum) {
  const Complex alpha = {job->alpha, job->alpha_imaginary}, beta = {job->beta, job->beta_imaginary};
  const bool has_sum = alpha.re != 0 || alpha.im != 0;
  const Complex scaled = has_sum ? MultiplyComplex(alpha, sum) : MakeComplex(0, 0);
  if (beta.re == 0 && beta.im == 0) return scaled;
  const Complex kept = MultiplyComplex(beta, ReadComplex(AT(target->cd_in, job->cd_in, i, j)));
  return has_sum ? MakeComplex(AddDoubles(scaled.re, kept.re), AddDoubles(scaled.im, kept.im)) : kept;
}

FUNCTION void WriteComplex(const Job* job, const Target* target, int i, int j, Complex z) {
  Target imaginary = *target;
  if (imaginary.cd) imaginary.cd += sizeof(double);
  if (imaginary.c) imaginary.c += sizeof(float);
  Write(job, target, i, j, 1, z.re);
  Write(job, &imaginary, i, j, 1, z.im);
}

#endif
