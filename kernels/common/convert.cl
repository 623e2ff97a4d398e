// Copies `source` to `result`, whose elements are floats or complex numbers of either width. Both may also be int64.

#define TAKES_RUNS
#include "common/complex.cl"
#include "common/elementwise.cl"

#if NATIVE
#define COPY_RUN(result_type, stride) \
  for (int e = 0; e < count; e++) ((result_type*)to)[e] = (result_type)ReadNumber(from + e * (stride), element)

// Converts a run of real elements, if the result has no gaps.
FUNCTION bool VisitRun(const Arguments* args, int i, int j, int count) {
  const Array source = args->source, result = args->result;
  if (source.type > FLOAT64 || result.type > FLOAT64 || result.column != SIZE_OF(result.type)) return false;
  const char* from = AT(source, i, j);
  char* to = AT(result, i, j);
  if (result.type == FLOAT64) WITH_ELEMENT(source.type, COPY_RUN(double, source.column))
  else if (source.column != SIZE_OF(source.type)) WITH_ELEMENT(source.type, COPY_RUN(float, source.column))
  else WITH_ELEMENT(source.type, COPY_RUN(float, SIZE_OF(element)))
  return true;
}
#endif

FUNCTION void Visit(const Arguments* args, int i, int j) {
  GLOBAL char *from = AT(args->source, i, j), *to = AT(args->result, i, j);
  if (args->source.type == INT64) *(GLOBAL Index*)to = *(GLOBAL const Index*)from;
  else WriteComplex(to, args->result.type, ReadComplex(from, args->source.type));
}
