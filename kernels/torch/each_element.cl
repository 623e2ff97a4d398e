// Writes out = f(x) or f(x, y), element by element. A work-item takes RUN elements at a time, which lie SPREAD apart.

#include "torch/functions.cl"

// The case of the switch below that computes one function, given its `value` in terms of x.
#define DEFINE(name, value)                               \
  case CODE_OF_##name:                                    \
    FOR_ROLLED(int j = first; j < end; j += SPREAD * M) { \
      const doubleM x = Load(xs, j, end, 0);              \
      Save(results, stride, j, end, value);               \
    }                                                     \
    break;

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  const Row xs = MakeRow(args->x.at, args->x.element, args->x.type), ys = MakeRow(args->y.at, args->y.element, FLOAT32);
  GLOBAL char* results = args->out.at;
  const Index stride = args->out.element;
  FOR_MY_SHARE(index, CEIL_DIV(args->elements, RUN * SPREAD) * SPREAD) {
    const int first = (int)index / SPREAD * (RUN * SPREAD) + (int)index % SPREAD,
              end = MIN(first + RUN * SPREAD, args->elements);
    switch (args->function) {
      DEFINE(EXP, Exp(x))
      DEFINE(EXPM1, Expm1(x))
      DEFINE(LOG, Log(x))
      DEFINE(LOG1P, Log1p(x))
      DEFINE(SQRT, SQUARE_ROOT(x))
      DEFINE(RSQRT, ALL(1.) / SQUARE_ROOT(x))
      DEFINE(POW, Power(x, Load(ys, j, end, 0)))
      DEFINE(SIN, CHOOSE(x == 0., x, Sine(x, 0)))
      DEFINE(COS, Sine(x, 1))
      DEFINE(ERF, Erf(x))
      DEFINE(TANH, Tanh(x))
      DEFINE(SIGMOID, OverOnePlusExp(ALL(1.), -x))
      DEFINE(SILU, OverOnePlusExp(GATED(x), -x))
      DEFINE(GELU, Gelu(x))
      DEFINE(GELU_TANH, GeluTanh(x))
      DEFINE(SOFTPLUS, ADD(AT_LEAST(x, 0.), Log1p(Exp(-Magnitude(x)))))
      DEFINE(RELU, CHOOSE(x <= 0., 0., x))
    }
  }
}
