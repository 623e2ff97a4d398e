// The vector family: a row times a matrix, on the native engine. Each element of B is used once, so it goes from memory
// straight to the multiplier, and only the row is packed. A vector's M lanes are neighbouring columns, and a worker
// takes a block of up to MOST_COLUMNS columns.

#include "gemm/store.cl"
#include "gemm/cpu/panels.cl"
#include "common/runs.cl"

#define MOST_COLUMNS 2048
#define FOR_LANES FOR_UNROLLED(int s = 0; s < M; s++)
#define DEPTH_AT_ONCE (MODE == FLOAT_BLOCK ? BLOCK : 8)

// Each Add routine below adds `depth` terms to the sums of `columns` columns. `x` is the packed row, and `b` stands at
// the first of those columns.

// Adds the terms one index of k at a time, which works for any strides and any form. `read` is a statement that sets y
// to index p of the M columns from j on, which start at `lines`.
#define ADD_ONE_BY_ONE(read)                                          \
  for (int j = 0; j < columns; j += M) {                              \
    const char* lines[M];                                             \
    FOR_LANES                                                         \
      lines[s] = b.at + MIN(j + s, columns - 1) * b.line;             \
    sumM sum = sums[j / M];                                           \
    for (int first = 0; first < depth; first += BLOCK) {              \
      runningM running = BeginBlock(sum);                             \
      FOR_ROLLED(int p = first; p < MIN(first + BLOCK, depth); p++) { \
        factor_run y;                                                 \
        read;                                                         \
        running = MultiplyAdd(running, (factorM)x[p], y);             \
      }                                                               \
      sum = EndBlock(sum, running);                                   \
    }                                                                 \
    sums[j / M] = sum;                                                \
  }

// Adds the terms of columns that are each contiguous along k. `depth` must be a multiple of BLOCK.
FUNCTION void AddAlong(sumM* sums, const factor* x, Source b, int columns, int depth, const int element) {
  const int size = SIZE_OF(element);
  for (int j = 0; j < columns; j += M) {
    const char* lines[M];
    FOR_LANES
      lines[s] = b.at + MIN(j + s, columns - 1) * b.line;
    sumM sum = sums[j / M];
    const char* upcoming = lines[0] + M * b.line;
    for (int p = 0, fetched = 0; p < depth; p += BLOCK) {
      // Meanwhile the next columns are fetched, one after the other, since memory is fastest when read in order.
      FOR_UNROLLED(int e = 0; e < M * BLOCK * size; e += 64) {
        PREFETCH_TO_L2(upcoming + fetched);
        if ((fetched += 64) >= depth * size) fetched = 0, upcoming += b.line;
      }
      runningM running = BeginBlock(sum);
      FOR_UNROLLED(int square = 0; square < BLOCK; square += M) {
        factor_run runs[M];
        ReadSquare(runs, lines, (p + square) * size, element);
        FOR_LANES
          running = MultiplyAdd(running, (factorM)x[p + square + s], runs[s]);
      }
      sum = EndBlock(sum, running);
    }
    sums[j / M] = sum;
  }
}

// Adds the terms of columns that are neighbours in memory. `columns` must be a multiple of M.
FUNCTION void AddAcross(sumM* sums, const factor* x, Source b, int columns, int depth, const int element) {
  for (int p = 0; p < depth; p += DEPTH_AT_ONCE, b.at += DEPTH_AT_ONCE * b.k) {
    const int count = MIN(DEPTH_AT_ONCE, depth - p);
    for (int j = 0; j < columns; j += M) {
      const char* at = b.at + j * SIZE_OF(element);
      runningM running = BeginBlock(sums[j / M]);
      factor_run y;
      if (count == DEPTH_AT_ONCE) {
        if (j * SIZE_OF(element) % 64 == 0 && p + DEPTH_AT_ONCE < depth)
          FOR_UNROLLED(int q = 0; q < DEPTH_AT_ONCE; q++) PREFETCH_TO_L2(at + (q + DEPTH_AT_ONCE) * b.k);
        FOR_UNROLLED(int q = 0; q < DEPTH_AT_ONCE; q++)
          ReadRun(&y, at + q * b.k, element), running = MultiplyAdd(running, (factorM)x[p + q], y);
      } else {
        FOR_ROLLED(int q = 0; q < count; q++)
          ReadRun(&y, at + q * b.k, element), running = MultiplyAdd(running, (factorM)x[p + q], y);
      }
      sums[j / M] = EndBlock(sums[j / M], running);
    }
  }
}

// Adds as many terms as it can by the routine that suits B's strides, and the rest one by one.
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
  if (depth) ADD_ONE_BY_ONE(GatherRun(&y, lines, p * b.k, element))
}

FULL_WIDTH static __attribute__((noinline)) void AddArray(sumM* sums, const factor* x, Source b, int columns, int depth,
                                                          int type) {
  WITH_ELEMENT(type, AddElements(sums, x, b, columns, depth, element))
}

// Adds the terms of a symmetric or triangular B, which on each side of the diagonal is a plain array or has no terms.
// The stretch of k that crosses the diagonal is split into narrower blocks of columns, of which far less crosses it.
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
  } else if (FORM_OF(type) == SYMMETRIC && ELEMENT_OF(type) == FLOAT32) {
    // This common case avoids ReadFactor, which would look up the type for every element.
    const int depth = after - before;
    const Index off = OffDiagonal(b, type);
    second = Advance(second, 0, before);
    ADD_ONE_BY_ONE(FOR_LANES {
      const int line = MIN(j + s, columns - 1);
      y[s] = *(const float*)Advance(off + p >= line ? b : second, line, p).at;
    })
  } else {
    const int depth = after - before;
    ADD_ONE_BY_ONE(FOR_LANES y[s] = ReadFactor(Advance(b, MIN(j + s, columns - 1), p), type))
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
    if (packed != share / across)
      PACK((Panels){x, 1, 0}, Advance(operands.a, i, 0), 1, operands.k, TYPE_A), packed = share / across;
    for (int j = 0; j < columns; j += M) sums[j / M] = StartSum(Offset(job, &target, i, left + j));
    if (IS_PLAIN(TYPE_B)) AddArray(sums, x, Advance(operands.b, left, 0), columns, operands.k, TYPE_B);
    else AddStructured(sums, x, Advance(operands.b, left, 0), columns, operands.k, TYPE_B);
    for (int j = 0; j < columns; j += M) Store(job, &target, i, left + j, sums[j / M], true);
  }
}
