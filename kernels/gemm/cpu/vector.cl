// A row times a matrix on the native engine. Each element of B is used once, so it goes from memory straight to the
// multiplier, with no panel between. A vector's M lanes are neighbouring columns, and a work-item takes a block of them.

#include "gemm/store.cl"
#include "gemm/cpu/panels.cl"
#include "common/runs.cl"

#define MOST_COLUMNS 2048
#define FOR_LANES UNROLL for (int s = 0; s < M; s++)
#define STEPS_AT_ONCE (MODE == FLOAT_BLOCK ? BLOCK : 8)

// Each of these three adds `depth` terms to the sums of `columns` columns.

// For any strides, and any form. `read` sets y to step p of the columns from j on, which start at `lines`.
#define ADD_STEP_BY_STEP(read)                                        \
  for (int j = 0; j < columns; j += M) {                              \
    const char* lines[M];                                             \
    FOR_LANES lines[s] = b.at + MIN(j + s, columns - 1) * b.line;     \
    sumM sum = sums[j / M];                                           \
    for (int first = 0; first < depth; first += BLOCK) {              \
      runningM running = BeginBlock(sum);                             \
      NO_UNROLL for (int p = first; p < MIN(first + BLOCK, depth); p++) { \
        factor_run y;                                                 \
        read;                                                         \
        running = MultiplyAdd(running, (factorM)x[p], y);             \
      }                                                               \
      sum = EndBlock(sum, running);                                   \
    }                                                                 \
    sums[j / M] = sum;                                                \
  }

// Each column lies in one stretch of memory. `depth` is a multiple of BLOCK.
FUNCTION void AddAlong(sumM* sums, const factor* x, Source b, int columns, int depth, const int element) {
  const int size = SIZE_OF(element);
  for (int j = 0; j < columns; j += M) {
    const char* lines[M];
    FOR_LANES lines[s] = b.at + MIN(j + s, columns - 1) * b.line;
    sumM sum = sums[j / M];
    const char* upcoming = lines[0] + M * b.line;
    for (int p = 0, fetched = 0; p < depth; p += BLOCK) {
      // Meanwhile the next columns are fetched, one after the other, since memory is fastest when read in order.
      UNROLL for (int e = 0; e < M * BLOCK * size; e += 64) {
        PREFETCH_TO_L2(upcoming + fetched);
        if ((fetched += 64) >= depth * size) fetched = 0, upcoming += b.line;
      }
      runningM running = BeginBlock(sum);
      UNROLL for (int square = 0; square < BLOCK; square += M) {
        factor_run steps[M];
        ReadSquare(steps, lines, (p + square) * size, element);
        FOR_LANES running = MultiplyAdd(running, (factorM)x[p + square + s], steps[s]);
      }
      sum = EndBlock(sum, running);
    }
    sums[j / M] = sum;
  }
}

// Neighbouring columns are neighbours in memory. `columns` is a multiple of M.
FUNCTION void AddAcross(sumM* sums, const factor* x, Source b, int columns, int depth, const int element) {
  for (int p = 0; p < depth; p += STEPS_AT_ONCE, b.at += STEPS_AT_ONCE * b.k) {
    const int count = MIN(STEPS_AT_ONCE, depth - p);
    for (int j = 0; j < columns; j += M) {
      const char* at = b.at + j * SIZE_OF(element);
      runningM running = BeginBlock(sums[j / M]);
      factor_run y;
      if (count == STEPS_AT_ONCE) {
        if (j * SIZE_OF(element) % 64 == 0 && p + STEPS_AT_ONCE < depth)
          UNROLL for (int q = 0; q < STEPS_AT_ONCE; q++) PREFETCH_TO_L2(at + (q + STEPS_AT_ONCE) * b.k);
        UNROLL for (int q = 0; q < STEPS_AT_ONCE; q++) ReadRun(&y, at + q * b.k, element), running = MultiplyAdd(running, (factorM)x[p + q], y);
      } else {
        NO_UNROLL for (int q = 0; q < count; q++) ReadRun(&y, at + q * b.k, element), running = MultiplyAdd(running, (factorM)x[p + q], y);
      }
      sums[j / M] = EndBlock(sums[j / M], running);
    }
  }
}

FUNCTION void AddElements(sumM* sums, const factor* x, Source b, int columns, int depth, const int element) {
  if (b.line == SIZE_OF(element) && columns >= M) {
    const int whole = columns / M * M;
    AddAcross(sums, x, b, whole, depth, element);
    sums += whole / M, b = Advance(b, whole, 0), columns -= whole;
  } else if (b.k == SIZE_OF(element) && depth >= BLOCK) {
    const int whole = depth / BLOCK * BLOCK;
    AddAlong(sums, x, b, columns, whole, element);
    x += whole, b = Advance(b, 0, whole), depth -= whole;
  }
  if (depth) ADD_STEP_BY_STEP(GatherRun(&y, lines, p * b.k, element))
}

FULL_WIDTH static __attribute__((noinline)) void AddArray(sumM* sums, const factor* x, Source b, int columns, int depth, int type) {
  WITH_ELEMENT(type, AddElements(sums, x, b, columns, depth, element))
}

// A symmetric or triangular operand is one of its arrays before the diagonal and another after it. The stretch that
// crosses the diagonal is taken again in narrower blocks, of which far less does.
FULL_WIDTH static void AddStructured(sumM* sums, const factor* x, Source b, int columns, int depth, int type) {
  const Index crossing = -OffDiagonal(b, type);
  const int before = MAX(0, MIN(crossing, depth)) / BLOCK * BLOCK;
  const int after = MIN(depth, CEIL_DIV(MAX(0, MIN(crossing + columns, depth)), BLOCK) * BLOCK);
  Source second = b;
  second.at = FindSecond(b, type), second.line = b.second_line, second.k = b.second_k;
  if (FORM_OF(type) == SYMMETRIC) AddArray(sums, x, second, columns, before, SECOND_OF(type));
  else if (b.flags & BEFORE) AddArray(sums, x, b, columns, before, ELEMENT_OF(type));

  x += before, b = Advance(b, 0, before);
  if (columns > BLOCK) {
    const int width = CEIL_DIV(columns, 4 * BLOCK) * BLOCK;
    for (int j = 0; j < columns && after > before; j += width)
      AddStructured(sums + j / M, x, Advance(b, j, 0), MIN(width, columns - j), after - before, type);
  } else if (FORM_OF(type) == SYMMETRIC && ELEMENT_OF(type) == FLOAT32) {  // ReadFactor would look the type up each time.
    const int depth = after - before;
    const Index off = OffDiagonal(b, type);
    second = Advance(second, 0, before);
    ADD_STEP_BY_STEP(FOR_LANES {
      const int line = MIN(j + s, columns - 1);
      y[s] = *(const float*)Advance(off + p >= line ? b : second, line, p).at;
    })
  } else {
    const int depth = after - before;
    ADD_STEP_BY_STEP(FOR_LANES y[s] = ReadFactor(Advance(b, MIN(j + s, columns - 1), p), type))
  }

  if (FORM_OF(type) == SYMMETRIC || !(b.flags & BEFORE))
    AddArray(sums, x + after - before, Advance(b, 0, after - before), columns, depth - after, ELEMENT_OF(type));
}

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  const int width = job->blocks.columns;
  const unsigned across = CEIL_DIV(job->n, width), per_task = across * job->m;
  factor* x = (factor*)(scratch + job->offset.scratch + GROUP_ID * job->blocks.worker_bytes);
  WORKER_ARRAY(sumM, sums, MOST_COLUMNS / M);
  Index packed = -1;
  FOR_MY_SHARE(share, (Index)per_task * job->tasks) {
    const unsigned task = share / per_task;
    const int i = share % per_task / across, left = share % across * width, columns = MIN(width, job->n - left);
    const Operands operands = FIND_OPERANDS(task);
    const Target target = FIND_TARGET(task);
    if (packed != share / across) PACK((Panels){x, 1, 0}, Advance(operands.a, i, 0), 1, operands.k, TYPE_A), packed = share / across;
    for (int j = 0; j < columns; j += M) sums[j / M] = StartSum(Offset(job, &target, i, left + j));
    if (IS_PLAIN(TYPE_B)) AddArray(sums, x, Advance(operands.b, left, 0), columns, operands.k, TYPE_B);
    else AddStructured(sums, x, Advance(operands.b, left, 0), columns, operands.k, TYPE_B);
    for (int j = 0; j < columns; j += M) Store(job, &target, i, left + j, sums[j / M], true);
  }
}
