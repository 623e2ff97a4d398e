// The entry point of the kernels that compute each element of a matrix on its own. Such a kernel includes this file,
// and defines Visit, which computes element (i, j).
//
// A work-item takes RUN elements of a row at a time, which lie SPREAD apart. On a CPU they are neighbours, while on a
// GPU the neighbours go to the next work-items.

#include "common/arrays.cl"

FUNCTION void Visit(const Arguments* args, int i, int j);

// On the native engine a kernel may define TAKES_RUNS and VisitRun, whose plain loops the compiler turns into vectors.
// VisitRun computes `count` neighbouring elements, or returns false to have them visited one by one.
#if NATIVE && defined(TAKES_RUNS)
FUNCTION bool VisitRun(const Arguments* args, int i, int j, int count);
// This stands for `for`, in a loop whose turns do not depend on each other.
#define FOR_VECTORISED _Pragma("clang loop vectorize(assume_safety) vectorize_width(MIN(VECTOR_WIDTH, 4)) interleave_count(1)") for
#else
#define VisitRun(...) false
#endif

KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  const unsigned runs = CEIL_DIV(args->columns, RUN * SPREAD) * SPREAD;
  FOR_MY_SHARE(index, (Index)args->rows * runs) {
    const int i = (unsigned)index / runs, run = (unsigned)index % runs;
    int first = run / SPREAD * (RUN * SPREAD) + run % SPREAD, end = MIN(first + RUN * SPREAD, args->columns);
    if (!IS_WANTED(i, first) && !IS_WANTED(i, end - 1)) continue;
    if (NATIVE && args->triangle_sign > 0) first = MAX(first, i + (Index)args->triangle_least);
    if (NATIVE && args->triangle_sign < 0) end = MIN(end, i + 1 - (Index)args->triangle_least);
    if (VisitRun(args, i, first, end - first)) continue;
    FOR_ROLLED(int j = first; j < end; j += SPREAD)
      if (IS_WANTED(i, j)) Visit(args, i, j);
  }
}
