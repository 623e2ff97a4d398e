// Reads a warp's operands for the matrix instruction out of a stage of pipeline.cl.
//
// A fragment is 8 lines x 4 indices of k, of which lane 4g + t holds line g at index t. Every load that is saved leaves
// an issue slot for the matrix instruction, so one load brings up to four fragments:
//
//   along k: by ldmatrix                       across: by one vector load, which takes the lines out of order
//     fragment f has lines 8f + g                fragment f has lines 4g + f    (of each 32)
//
// Lines may be taken in any order, as long as the store undoes it (LINE). The order of k is fixed.
//
// With COMPLEX_CELLS, a lane loads one part of a number for each fragment, and takes the lines in order. Its address
// does the swap of parts that forms.cl draws for B, and an xor gives the sign.

#include "gemm/gpu/pipeline.cl"

#define LANE ((int)((unsigned)LOCAL_ID % 32))
#define AT_ONCE(warp_lines) MIN(4, (warp_lines) / 8)

// Which of a warp's lines is line g of fragment f.
#define LINE(warp_lines, along_k, f, g) \
  ((along_k) || COMPLEX_CELLS           \
       ? 8 * (f) + (g)                  \
       : ((f) / AT_ONCE(warp_lines) * 8 + (g)) * AT_ONCE(warp_lines) + (f) % AT_ONCE(warp_lines))

// Which part of a complex number this lane holds: 0 for the real one, and 1 for the imaginary one.
#define LANE_PART(is_b) ((LANE ^ ((is_b) ? LANE / 4 : 0)) & 1)

// Returns the sign bit of a float if this lane must negate its parts of B, and otherwise 0. A's conjugation is applied
// to B too, which gives the same products.
FUNCTION unsigned LaneSign(const Job* job) {
  const unsigned conjugates_a = (job->a_form.flags & CONJUGATE) != 0,
                 conjugates_b = (job->b_form.flags & CONJUGATE) != 0;
  return ((LANE_PART(true) & (conjugates_b ^ LANE)) ^ (LANE_PART(false) & conjugates_a)) << 31;
}

// Reads this lane's factor of each fragment from complex cells, for the 4 indices of k from p.
FUNCTION void ReadComplexFragments(double* to, LOCAL const char* start, const int p, const int warp_lines,
                                   const bool is_b, unsigned sign, OPERAND) {
  FOR_UNROLLED(int f = 0; f < warp_lines / 8; f++) {
    LOCAL const char* at = start + cell * TILE_INDEX(lines, along_k, 8 * f >> is_b, p / 2);
    if (cell == 16) to[f] = DOUBLE_FROM_BITS(*(LOCAL const Unsigned64*)at ^ (Unsigned64)sign << 32);
    else to[f] = FromBits(*(LOCAL const unsigned*)at ^ sign, FLOAT32);
  }
}

#define USES_LDMATRIX (!EMULATED && cell == 4 && along_k && AT_ONCE(warp_lines) > 1)

// Returns the byte of a tile at which this lane starts to read, for a warp whose first line is `first`.
FUNCTION int LaneStart(int first, const int warp_lines, const bool is_b, OPERAND) {
  if (COMPLEX_CELLS)
    return cell * TILE_INDEX(lines, along_k, (first + LANE / 4) >> is_b, LANE % 4 / 2) + cell / 2 * LANE_PART(is_b);
  if (USES_LDMATRIX) return cell * TILE_INDEX(lines, true, first + LANE % (8 * AT_ONCE(warp_lines)), 0);
  return cell * TILE_INDEX(lines, along_k, first + LINE(warp_lines, along_k, 0, LANE / 4), LANE % 4);
}

// Reads this lane's element of each of a warp's fragments as a double, for the 4 indices of k from p.
FUNCTION void ReadFragments(double* to, LOCAL const char* start, const int p, const int warp_lines, OPERAND) {
  const int count = AT_ONCE(warp_lines);
  FOR_UNROLLED(int f = 0; f < warp_lines / 8; f += count) {
    LOCAL const char* at = start + cell * TILE_INDEX(lines, along_k, 8 * f, p);
    if (cell == 8) {
      FOR_UNROLLED(int e = 0; e < count; e++) to[f + e] = CELL(at, along_k ? TILE_INDEX(lines, true, 8 * e, 0) : e, 8);
      continue;
    }
    float x[4];
    if (USES_LDMATRIX) {
#if !EMULATED
      // ldmatrix moves 8 x 8 matrices of 16-bit elements, each of which is 8 x 4 floats here.
      if (count == 4)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=f"(x[0]), "=f"(x[1]), "=f"(x[2]), "=f"(x[3])
                     : "r"(LOCAL_ADDRESS(at))
                     : "memory");
      else
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0,%1}, [%2];"
                     : "=f"(x[0]), "=f"(x[1])
                     : "r"(LOCAL_ADDRESS(at))
                     : "memory");
#endif
    } else if (!along_k && count == 4) {
      const float4 four = *(LOCAL const float4*)at;
      x[0] = four.x, x[1] = four.y, x[2] = four.z, x[3] = four.w;
    } else if (!along_k && count == 2) {
      const float2 two = *(LOCAL const float2*)at;
      x[0] = two.x, x[1] = two.y;
    } else {
      FOR_UNROLLED(int e = 0; e < count; e++) x[e] = ((LOCAL const float*)at)[TILE_INDEX(lines, along_k, 8 * e, 0)];
    }
    FOR_UNROLLED(int e = 0; e < count; e++) to[f + e] = x[e];
  }
}

// With LATE_FORMS, means, shifts and weights are applied here, so that the data can reach the registers as it stands.
// Shifts and weights depend on k alone, and are the same for both operands. Each is fetched a stage before its use.
#define VARIES_ALONG_K(type) (FORM_OF(type) == WEIGHTED || FORM_OF(type) == SHIFTED)

typedef struct {
  Source source;
  double a_means[WARP_ROWS / 8], b_means[WARP_COLUMNS / 8];  // the mean of this lane's line in each fragment
  double along_k[TILE_K / 4];                                // its shift or weight in each 4 indices of a stage
} LateForms;

#if LATE_FORMS

FUNCTION void FetchMeans(double* means, Source source, int first, int lines, const int warp_lines, const bool along_k,
                         const int type) {
  FOR_UNROLLED(int f = 0; f < warp_lines / 8; f++) {
    const int line = first + LINE(warp_lines, along_k, f, LANE / 4);
    means[f] = HAS_MEANS(FORM_OF(type)) && line < lines ? ReadSecond(Advance(source, line, 0), type) : 0;
  }
}

// Fetches this lane's shift or weight for the 4 indices of k from p, in a slice of length k.
FUNCTION void FetchAlongK(LateForms* forms, const int four, int p, int k) {
  const int type = VARIES_ALONG_K(TYPE_A) ? TYPE_A : TYPE_B;
  forms->along_k[four] =
      VARIES_ALONG_K(type) && p + LANE % 4 < k ? ReadSecond(Advance(forms->source, 0, p + LANE % 4), type) : 0;
}

FUNCTION void StartLateForms(LateForms* forms, const Job* job, Operands from, int top, int left) {
  forms->source = VARIES_ALONG_K(TYPE_A) ? from.a : from.b;
  FetchMeans(forms->a_means, from.a, top, job->m, WARP_ROWS, A_ALONG_K, TYPE_A);
  FetchMeans(forms->b_means, from.b, left, job->n, WARP_COLUMNS, B_ALONG_K, TYPE_B);
  FOR_UNROLLED(int four = 0; four < TILE_K / 4; four++) FetchAlongK(forms, four, 4 * four, from.k);
}

// Returns whether the forms change any factor of the slice. Every warp finds the same answer. Data near the origin has
// shifts of 0, and subtracting them would take a quarter of the time.
FUNCTION bool FormsMatter(const LateForms* forms, int k) {
#if PTX_ARCH && !EMULATED
  if (FORM_OF(TYPE_A) != SHIFTED) return true;
  int any = 0;
  _Pragma("unroll 8") for (int p = LANE; p < k; p += 32)
    any |= BITS_OF_DOUBLE(ReadSecond(Advance(forms->source, 0, p), TYPE_A)) != 0;
  asm("{ .reg .pred p; setp.ne.b32 p, %0, 0; vote.sync.any.pred p, p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "+r"(any));
  return any;
#else
  return true;
#endif
}

// Applies an operand's form to this lane's elements. Past the end of k they are not `present`, and A's factors must
// stay 0. B's then do not matter.
FUNCTION void ApplyForm(double* to, const double* means, double along_k, bool present, const int warp_lines,
                        const int type) {
  FOR_UNROLLED(int f = 0; f < warp_lines / 8; f++) {
    if (FORM_OF(type) == CENTRED) to[f] = present || IS_B(type) ? to[f] - means[f] : 0;
#if DOUBLE_FACTORS
    if (SKIPS_NAN(FORM_OF(type))) to[f] = present ? AboutMean(to[f], means[f], FORM_OF(type)) : 0;
#endif
    if (FORM_OF(type) == WEIGHTED) to[f] = MultiplyDoubles(to[f], along_k);
    if (FORM_OF(type) == SHIFTED) to[f] -= along_k;
  }
}

FUNCTION void ApplyLateForms(double* a, double* b, const LateForms* forms, const int four, bool present) {
  ApplyForm(a, forms->a_means, forms->along_k[four], present, WARP_ROWS, TYPE_A);
  ApplyForm(b, forms->b_means, forms->along_k[four], present, WARP_COLUMNS, TYPE_B);
}

#else

FUNCTION void FetchAlongK(LateForms* forms, const int four, int p, int k) {}
FUNCTION bool FormsMatter(const LateForms* forms, int k) { return true; }
FUNCTION void StartLateForms(LateForms* forms, const Job* job, Operands from, int top, int left) {}
FUNCTION void ApplyLateForms(double* a, double* b, const LateForms* forms, const int four, bool present) {}

#endif
