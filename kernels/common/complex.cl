// Multiplies, reads and writes complex numbers in float64. Only a kernel whose M is 1 may include this file.

#include "common/read.cl"
#include "common/vectors.cl"

typedef struct {
  double re, im;
} Complex;

FUNCTION Complex MakeComplex(double re, double im) {
  const Complex z = {re, im};
  return z;
}

// Returns x * y by the textbook formula, with each of its six operations rounded separately.
FUNCTION Complex MultiplyComplex(Complex x, Complex y) {
  return MakeComplex(AddDoubles(MultiplyDoubles(x.re, y.re), -MultiplyDoubles(x.im, y.im)),
                     AddDoubles(MultiplyDoubles(x.re, y.im), MultiplyDoubles(x.im, y.re)));
}

// Reads an element of any real or complex type.
FUNCTION Complex ReadComplex(GLOBAL const char* at, const int type) {
  if (type == COMPLEX128) return MakeComplex(((GLOBAL const double*)at)[0], ((GLOBAL const double*)at)[1]);
  if (type == COMPLEX64) return MakeComplex(((GLOBAL const float*)at)[0], ((GLOBAL const float*)at)[1]);
  return MakeComplex(ReadNumber(at, type), 0);
}

// Writes an element of either complex type, or only the real part to an element of either float type.
FUNCTION void WriteComplex(GLOBAL char* at, const int type, Complex z) {
  if (type == COMPLEX128) ((GLOBAL double*)at)[0] = z.re, ((GLOBAL double*)at)[1] = z.im;
  else if (type == COMPLEX64) ((GLOBAL float*)at)[0] = (float)z.re, ((GLOBAL float*)at)[1] = (float)z.im;
  else WriteNumber(at, type, z.re);
}
