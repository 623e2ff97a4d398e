// Reads single factors of an operand. An operand's form says how its factors come from one or two arrays, `first` and
// `second`. Forms are handled here, so that the product kernels need not know of them.
//
// TYPE_A and TYPE_B each hold an element type and a form (see sdgemm/gemm/fields.py). SHAPED is 0 if both are plain.
// With d = (index of k) - (index of the line), counted in the whole matrix, a factor is
//
//   SYMMETRIC     first where d >= 0, else second (the same array, transposed)
//   TRIANGULAR    first where d >= 0 (or with the flag BEFORE, d <= 0), else no term; with UNIT, 1 where d = 0
//   JOINED        second, then first: here d counts from where they meet
//   CENTRED       first - second, in float64              WEIGHTED       first * second, in float64
//   SHIFTED       as CENTRED, but second depends on k alone, not on the line
//   ONES          1
//   PRESENT       1        MASKED   as CENTRED        SQUARED   the square of that        each is 0 where first is NaN
//
// "No term" reads as 0, and repair.cl mends the sums in which such a 0 met Inf or NaN.
//
// In a complex product, the operands are read as real matrices whose product interleaves real and imaginary parts:
//
//   a line of A:  ar  ai ...        two lines of B:  br  -bi ...
//                                                    bi   br ...

#include "gemm/arithmetic.cl"
#include "common/read.cl"

// Whether a type is that of a real array, read as it stands.
#define IS_PLAIN(type) ((type) <= FLOAT64)

#if M == 1
#define MULTIPLY_DOUBLE MultiplyDoubles
#else
#define MULTIPLY_DOUBLE(x, y) ((x) * (y))
#endif

// Reads the real (0) or imaginary (1) part of an element.
FUNCTION factor ReadPart(GLOBAL const char* at, int part, const int element) {
  if (element == COMPLEX128 || (element == FLOAT64 && !part)) return ((GLOBAL const double*)at)[part];
  if (element == COMPLEX64) return ((GLOBAL const float*)at)[part];
  return part ? 0.0f : Read(at, element);
}

#define SKIPS_NAN(form) ((form) == PRESENT || (form) == MASKED || (form) == SQUARED)
// The second array of these forms holds one mean for each line.
#define HAS_MEANS(form) ((form) == CENTRED || SKIPS_NAN(form))

#if DOUBLE_FACTORS
// Returns the factor that element x gives in a form that HAS_MEANS.
FUNCTION double AboutMean(double x, double mean, const int form) {
  const double centred = x - mean;
  if (form == CENTRED) return centred;
  return x != x ? 0.0 : form == PRESENT ? 1.0 : form == MASKED ? centred : MULTIPLY_DOUBLE(centred, centred);
}
#endif

#if SHAPED

// A source's position in the caller's array, where both parts of a complex element have one index.
#define LINE_INDEX(source, type) ((source).i >> (IS_COMPLEX(type) & IS_B(type)))
#define K_INDEX(source, type) ((source).p >> IS_COMPLEX(type))

// Returns d, as defined above, for the factor at which a source stands.
FUNCTION Index OffDiagonal(Source source, const int type) {
  return source.diagonal + K_INDEX(source, type) - (FORM_OF(type) == JOINED ? 0 : LINE_INDEX(source, type));
}

// Returns whether any of the next `lines` x `depth` factors gives a term.
FUNCTION bool HasTerms(Source source, int lines, int depth, const int type) {
  if (FORM_OF(type) != TRIANGULAR) return true;
  return source.flags & BEFORE ? OffDiagonal(Advance(source, lines - 1, 0), type) <= 0
                               : OffDiagonal(Advance(source, 0, depth - 1), type) >= 0;
}

// Returns the address of the second array's element at a source's position.
FUNCTION GLOBAL const char* FindSecond(Source source, const int type) {
  return source.second + LINE_INDEX(source, type) * source.second_line + K_INDEX(source, type) * source.second_k;
}

FUNCTION factor ReadSecond(Source source, const int type) {
  return ReadPart(FindSecond(source, type), 0, SECOND_OF(type));
}

// Returns the factor at which a source stands, with its form and any conjugation applied.
FUNCTION factor ReadFactor(Source source, const int type) {
  if (IS_PLAIN(type)) return ReadPart(source.at, 0, type);
  const int form = FORM_OF(type);
  const int k_part = source.p & IS_COMPLEX(type), line_part = source.i & IS_COMPLEX(type) & IS_B(type);
  const int part = k_part ^ line_part;
  const Index d = OffDiagonal(source, type);
  GLOBAL const char* at =
      !IS_COMPLEX(type) ? source.at
                        : source.first + LINE_INDEX(source, type) * source.line + K_INDEX(source, type) * source.k;

  factor value;
  if (!HasTerms(source, 1, 1, type)) return 0;
  if (form == ONES || (form == TRIANGULAR && source.flags & UNIT && d == 0)) value = !part;
  else if ((form == SYMMETRIC || form == JOINED) && d < 0)
    value = ReadPart(FindSecond(source, type), part, SECOND_OF(type));
  else value = ReadPart(at, part, ELEMENT_OF(type));

#if DOUBLE_FACTORS
  if (HAS_MEANS(form)) value = AboutMean(value, ReadSecond(source, type), form);
  if (form == SHIFTED) value -= ReadSecond(source, type);
  if (form == WEIGHTED) value = MULTIPLY_DOUBLE(value, ReadSecond(source, type));
#endif
  return part && !(source.flags & CONJUGATE) != !(IS_B(type) && k_part) ? -value : value;
}

#else

FUNCTION bool HasTerms(Source source, int lines, int depth, const int type) { return true; }
FUNCTION factor ReadFactor(Source source, const int type) { return ReadPart(source.at, 0, type); }

#endif

// Returns whether index p of k gives a term. It gives none in the missing triangle of a triangular operand.
FUNCTION bool IsTerm(const Job* job, Source x, Source y, int p) {
  return HasTerms(Advance(x, 0, p), 1, 1, TYPE_A) && HasTerms(Advance(y, 0, p), 1, 1, TYPE_B);
}
