// Where a task's results go. One of the three store files follows this one, and says what is written there.

typedef struct {
  double alpha, beta;
  GLOBAL const char *carry, *cd_in;
  GLOBAL char *cd, *c, *scratch;
  unsigned task;
} Target;

FUNCTION Target FindTarget(const Job* job, GLOBAL const char* carry, GLOBAL const char* cd_in, GLOBAL char* cd,
                           GLOBAL char* c, GLOBAL char* scratch, GLOBAL const char* table, unsigned task) {
  const Place place = FindPlace(job, task);
  Entry entry = {job->alpha, job->beta, 0, 0, 0, 0};
  if (job->listed & LISTED_RESULTS) entry = *FindEntry(job, table, place);
  Target target = {entry.alpha, entry.beta, carry, cd_in, cd, c, scratch + job->offset.scratch, task};
  if (carry) target.carry += job->offset.carry + Displacement(job->carry, place, place.slice);
  if (cd_in) target.cd_in += job->offset.cd_in + Displacement(job->cd_in, place, place.slice) + entry.cd;
  if (cd) target.cd += job->offset.cd + Displacement(job->cd, place, place.slice) + entry.cd;
  if (c) target.c += job->offset.c + Displacement(job->c, place, place.slice) + entry.c;
  return target;
}
#define FIND_TARGET(task) FindTarget(&job, carry, cd_in, cd, c, scratch, table, task)

#define AT(base, strides, i, j) ((base) + (i) * (strides).row + (j) * (strides).column)

// The first `lanes` lanes of a vector go to, or come from, elements that are `stride` bytes apart.
#if M == 1
#define WRITE_LANES(type, at, stride, lanes, value) (*(GLOBAL type*)(at) = (value))
#define LANE_READER(name, type) \
  FUNCTION type name(GLOBAL const char* at, Index stride, int lanes) { return *(GLOBAL const type*)at; }
#else
typedef floatM unaligned_float __attribute__((aligned(4)));
typedef doubleM unaligned_double __attribute__((aligned(8)));
typedef unsignedM unaligned_unsigned __attribute__((aligned(4)));
#define WRITE_LANES(type, at, stride, lanes, value)                                                  \
  do {                                                                                               \
    if ((lanes) == M && (stride) == sizeof(type)) *(GLOBAL unaligned_##type*)(at) = (value);         \
    else for (int lane = 0; lane < (lanes); lane++) *(GLOBAL type*)((at) + lane * (stride)) = (value)[lane]; \
  } while (0)
#define LANE_READER(name, type)                                                                   \
  FUNCTION type##M name(GLOBAL const char* at, Index stride, int lanes) {                         \
    if (lanes == M && stride == sizeof(type)) return *(GLOBAL const unaligned_##type*)at;         \
    type##M value = 0;                                                                            \
    for (int lane = 0; lane < lanes; lane++) value[lane] = *(GLOBAL const type*)(at + lane * stride); \
    return value;                                                                                 \
  }
#endif
LANE_READER(ReadLanes, double)

FUNCTION void StoreLanes(const Job* job, const Target* target, int i, int j, int lanes, sumM sum);

// Stores the sums of row i, columns j ... j + M - 1. `checked` is a constant: false where they are known to exist.
FUNCTION void Store(const Job* job, const Target* target, int i, int j, sumM sum, const bool checked) {
  const int lanes = checked ? MIN(M, job->n - j) : M;
  if (checked && (i >= job->m || lanes <= 0)) return;
  StoreLanes(job, target, i, j, lanes, sum);
}

// What the sums of row i, columns j ... j + M - 1, start from: 0, but for correctly-rounded (see store_pairs.cl).
FUNCTION doubleM Offset(const Job* job, const Target* target, int i, int j) {
  if (MODE != CORRECTLY_ROUNDED || i >= job->m || j >= job->n) return (doubleM)0.0;
  const doubleM column_norms = ReadLanes(AT(target->cd_in, job->cd_in, i, j), job->cd_in.column, MIN(M, job->n - j));
  return MultiplyDoubles((doubleM)*(GLOBAL const double*)AT(target->carry, job->carry, i, j), column_norms);
}
