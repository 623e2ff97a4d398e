// The thin family, for results so small that only the batch and the slices of k offer work to share out. It computes
// each result as a dot product. The M lanes of a work-item's doubleM are M unrelated sums, each with its own operands.

#include "gemm/forms.cl"
#include "gemm/store.cl"
#if M >= 4
#define RUN_LENGTH M
#include "gemm/cpu/means.cl"
#endif

#define FOR_LANES FOR_UNROLLED(int s = 0; s < M; s++)

// Adds the terms from `first` up to `end` to every lane's sum. Unless `checked`, they must be whole blocks.
FUNCTION sumM AddTerms(const Job* job, sumM sum, const Operands* lanes, int first, int end, const bool checked) {
  for (; first < end; first += BLOCK) {
    runningM running = BeginBlock(sum);
    for (int p = first; p < (checked ? MIN(first + BLOCK, end) : first + BLOCK); p++) {
      factorM x, y;
      FOR_LANES {
        LANE_OF(x, s) = ReadFactor(Advance(lanes[s].a, 0, p), TYPE_A);
        LANE_OF(y, s) = ReadFactor(Advance(lanes[s].b, 0, p), TYPE_B);
      }
      running = MultiplyAdd(running, x, y);
    }
    sum = EndBlock(sum, running);
  }
  return sum;
}

#if M >= 4

#define STRETCH (4 * BLOCK)

// Reads `count` indices of k, from `first` on, out of every lane's line of a plain operand. runs[p] gets one index,
// with a line in each lane. `count` is a multiple of BLOCK, and `k` is the length of a line.
FUNCTION void Gather(factor_run* runs, GLOBAL const char* const* lines, Index stride, int k, int first, int count,
                     const int element) {
  if (stride != SIZE_OF(element)) {
    for (int p = 0; p < count; p++) GatherRun(runs + p, lines, (first + p) * stride, element);
    return;
  }
  // Memory is fastest when read in order. So if the lines adjoin, the next M lines are prefetched as one stretch.
  const Index length = (Index)k * SIZE_OF(element);
  const bool adjoin = lines[M - 1] - lines[0] == (M - 1) * length;
  for (int p = 0; p < count; p += M) {
    const Index along = (first + p) * SIZE_OF(element);
    if (p * SIZE_OF(element) % 64 == 0) {
      if (adjoin)
        FOR_LANES
          PREFETCH_TO_L2(lines[0] + M * (length + along) + 64 * s);
      else
        FOR_LANES
          PREFETCH(lines[s] + along + 1024);
    }
    ReadSquare(runs + p, lines, (first + p) * SIZE_OF(element), element);
  }
}

#define HAS_GATHER(type)                                                                               \
  (IS_PLAIN(type) || FORM_OF(type) == SHIFTED || FORM_OF(type) == WEIGHTED || FORM_OF(type) == ONES || \
   HAS_MEANS(FORM_OF(type)))

// Gathers a stretch of A or of B, and applies its form.
FULL_WIDTH FUNCTION void GatherOperand(factor_run* runs, const Job* job, const Operands* lanes, bool of_b, int first,
                                       int count) {
  const int type = of_b ? TYPE_B : TYPE_A;
  if (FORM_OF(type) == ONES) {
    for (int p = 0; p < count; p++) runs[p] = 1;
    return;
  }
  GLOBAL const char* lines[M];
  FOR_LANES
    lines[s] = of_b ? lanes[s].b.at : lanes[s].a.at;
  WITH_ELEMENT(ELEMENT_OF(type), Gather(runs, lines, of_b ? job->b.k : job->a.k, lanes->k, first, count, element))
#if SHAPED && DOUBLE_FACTORS
  if (IS_PLAIN(type)) return;
  if (HAS_MEANS(FORM_OF(type))) {
    factor_run means;
    FOR_LANES
      means[s] = ReadSecond(of_b ? lanes[s].b : lanes[s].a, type);
    for (int p = 0; p < count; p++) RunAboutMeans(runs + p, &means, FORM_OF(type));
    return;
  }
  const Index stride = of_b ? job->b2.k : job->a2.k;
  bool alike = true;
  FOR_LANES
    lines[s] = FindSecond(of_b ? lanes[s].b : lanes[s].a, type) + first * stride, alike &= lines[s] == lines[0];
  if (FORM_OF(type) == WEIGHTED) {
    factor_run weights[STRETCH];
    WITH_ELEMENT(SECOND_OF(type), Gather(weights, lines, stride, lanes->k, 0, count, element))
    for (int p = 0; p < count; p++) runs[p] *= weights[p];
    return;
  }
  for (int p = 0; p < count; p++)
    if (alike) runs[p] -= *(GLOBAL const double*)(lines[0] + p * stride);
    else
      FOR_LANES
        runs[p][s] -= *(GLOBAL const double*)(lines[s] + p * stride);
#endif
}

// Adds the terms before `end`, a multiple of BLOCK, for operands whose types satisfy HAS_GATHER.
FULL_WIDTH FUNCTION sumM AddPlainTerms(const Job* job, sumM sum, const Operands* lanes, int end) {
  for (int first = 0; first < end; first += STRETCH) {
    const int count = MIN(STRETCH, end - first);
    factor_run x[STRETCH] __attribute__((aligned(64))), y[STRETCH] __attribute__((aligned(64)));
    FOR_ROLLED(int of_b = 0; of_b < 2; of_b++) GatherOperand(of_b ? y : x, job, lanes, of_b, first, count);
    for (int block = 0; block < count; block += BLOCK) {
      runningM running = BeginBlock(sum);
      FOR_UNROLLED(int p = 0; p < BLOCK; p++) running = MultiplyAdd(running, x[block + p], y[block + p]);
      sum = EndBlock(sum, running);
    }
  }
  return sum;
}

#else

#define HAS_GATHER(type) (IS_PLAIN(type) || (ON_GPU && FORM_OF(type) == SHIFTED))
#define ON_GPU (M == 1 && !HOST_CPU)

#if ON_GPU
// Reads BLOCK factors, with all their loads in flight together. Each work-item reads a line of its own, so a load of
// four floats costs a GPU no more than a load of one.
FUNCTION void ReadBlock(factor* to, Source from, const bool by_fours, const int type) {
  FOR_UNROLLED(int p = 0; p < BLOCK && !by_fours; p++) to[p] = ReadPart(Advance(from, 0, p).at, 0, ELEMENT_OF(type));
  FOR_UNROLLED(int p = 0; p < BLOCK && by_fours; p += 4) {
    const float4 x = *(GLOBAL const float4*)(from.at + 4 * p);
    to[p] = x.x, to[p + 1] = x.y, to[p + 2] = x.z, to[p + 3] = x.w;
  }
#if SHAPED
  if (FORM_OF(type) == SHIFTED)
    FOR_UNROLLED(int p = 0; p < BLOCK; p++) to[p] -= ReadSecond(Advance(from, 0, p), type);
#endif
}

FUNCTION sumM AddBlocks(sumM sum, const Operands* operands, int end, const bool by_fours) {
  _Pragma("unroll 2") for (int first = 0; first < end; first += BLOCK) {
    factor x[BLOCK], y[BLOCK];
    ReadBlock(x, Advance(operands->a, 0, first), by_fours, TYPE_A);
    ReadBlock(y, Advance(operands->b, 0, first), by_fours, TYPE_B);
    runningM running = BeginBlock(sum);
    FOR_UNROLLED(int p = 0; p < BLOCK; p++) running = MultiplyAdd(running, x[p], y[p]);
    sum = EndBlock(sum, running);
  }
  return sum;
}
#endif

// Adds the terms before `end`, a multiple of BLOCK, for operands whose types satisfy HAS_GATHER.
FUNCTION sumM AddPlainTerms(const Job* job, sumM sum, const Operands* lanes, int end) {
#if ON_GPU
  const bool are_floats =
      ELEMENT_OF(TYPE_A) == FLOAT32 && ELEMENT_OF(TYPE_B) == FLOAT32 && job->a.k == 4 && job->b.k == 4;
  if (are_floats && ((size_t)lanes->a.at | (size_t)lanes->b.at) % 16 == 0) return AddBlocks(sum, lanes, end, true);
  if (!IS_PLAIN(TYPE_A) || !IS_PLAIN(TYPE_B)) return AddBlocks(sum, lanes, end, false);
#endif
  if (job->a.k != SIZE_OF(TYPE_A) || job->b.k != SIZE_OF(TYPE_B)) return AddTerms(job, sum, lanes, 0, end, false);
  Operands gapless[M];
  FOR_LANES {
    gapless[s] = lanes[s];
    // As constants, the strides cost no arithmetic.
    gapless[s].a.k = SIZE_OF(TYPE_A), gapless[s].b.k = SIZE_OF(TYPE_B);
  }
  return AddTerms(job, sum, gapless, 0, end, false);
}

#endif

typedef struct {
  unsigned task;
  int i, j;
} Result;

// Returns result number `index` among those of all whole slices, or with `is_last` among those of the short last ones.
FUNCTION Result FindResult(const Job* job, unsigned index, unsigned whole_slices, bool is_last) {
  const unsigned per_task = (unsigned)job->m * job->n, element = index % per_task, number = index / per_task;
  const unsigned task =
      is_last ? number * job->slices + whole_slices : number / whole_slices * job->slices + number % whole_slices;
  const Result result = {task, (int)(element / (unsigned)job->n), (int)(element % (unsigned)job->n)};
  return result;
}

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  // Whole slices and short ones never share a vector, so all its lanes have equally many terms.
  const unsigned whole_slices = (unsigned)job->k / SLICE,
                 per_slice = (unsigned)job->m * job->n * ((unsigned)job->tasks / (unsigned)job->slices);
  const unsigned whole_count = per_slice * whole_slices, last_count = per_slice * (job->slices - whole_slices);
  const unsigned whole_shares = CEIL_DIV(whole_count, M);
  FOR_MY_SHARE(share, (Index)whole_shares + CEIL_DIV(last_count, M)) {
    const bool is_last = share >= whole_shares;
    const unsigned first = (share - is_last * whole_shares) * M, count = is_last ? last_count : whole_count;
    Operands lanes[M];
    Result results[M];
    doubleM offsets;
    for (int s = 0; s < M; s++) {
      const Result result = results[s] = FindResult(job, MIN(first + s, count - 1), whole_slices, is_last);
      const Target target = FIND_TARGET(result.task);
      const doubleM offset = Offset(job, &target, result.i, result.j);
      LANE_OF(offsets, s) = LANE_OF(offset, 0);
      lanes[s] = FIND_OPERANDS(result.task);
      lanes[s].a = Advance(lanes[s].a, result.i, 0);
      lanes[s].b = Advance(lanes[s].b, result.j, 0);
    }

    int common = lanes->k / BLOCK * BLOCK;
    sumM sum = StartSum(offsets);
    if (HAS_GATHER(TYPE_A) && HAS_GATHER(TYPE_B)) sum = AddPlainTerms(job, sum, lanes, common);
    // The native engine learns the forms only when it runs, so a separate loop for whole blocks would gain it nothing.
    else if (NATIVE) common = 0;
    else sum = AddTerms(job, sum, lanes, 0, common, false);
    sum = AddTerms(job, sum, lanes, common, lanes->k, true);

    for (int s = 0; s < M && first + s < count; s++) {
      const Target target = FIND_TARGET(results[s].task);
      StoreLanes(job, &target, results[s].i, results[s].j, 1, Broadcast(sum, s));
    }
  }
}
