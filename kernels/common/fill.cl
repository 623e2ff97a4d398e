// Sets every element of `result`, which holds floats or complex numbers of either width, to `value`.

#define TAKES_RUNS
#include "common/complex.cl"
#include "common/elementwise.cl"

#if NATIVE
FUNCTION bool VisitRun(const Arguments* args, int i, int j, int count) {
  const Array result = args->result;
  const double value = args->value;
  if (result.type > FLOAT64 || result.column != SIZE_OF(result.type)) return false;
  for (int e = 0; e < count && result.type == FLOAT64; e++) ((double*)AT(result, i, j))[e] = value;
  for (int e = 0; e < count && result.type == FLOAT32; e++) ((float*)AT(result, i, j))[e] = (float)value;
  return true;
}
#endif

FUNCTION void Visit(const Arguments* args, int i, int j) {
  WriteComplex(AT(args->result, i, j), args->result.type, MakeComplex(args->value, 0));
}
