// Writes result = alpha * source, in float64 or complex128. That is the right-hand side of a triangular solve.

#include "common/complex.cl"
#include "common/elementwise.cl"

FUNCTION void Visit(const Arguments* args, int i, int j) {
  GLOBAL char *from = AT(args->source, i, j), *to = AT(args->result, i, j);
  if (args->result.type == FLOAT64) {
    *(GLOBAL double*)to = MultiplyDoubles(args->alpha, ReadNumber(from, args->source.type));
    return;
  }
  const Complex alpha = {args->alpha, args->alpha_imaginary};
  WriteComplex(to, COMPLEX128, MultiplyComplex(alpha, ReadComplex(from, args->source.type)));
}
