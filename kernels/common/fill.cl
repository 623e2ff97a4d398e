// Sets every element of `result`, which holds floats or complex numbers of either width, to `value`.

#include "common/complex.cl"
#include "common/elementwise.cl"

FUNCTION void Visit(const Arguments* args, int i, int j) {
  WriteComplex(AT(args->result, i, j), args->result.type, MakeComplex(args->value, 0));
}
