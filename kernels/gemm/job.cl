// Finds a product kernel's operands from its kernel arguments. Those are a Job (sdgemm/gemm/fields.py), named
// `arguments`, and the buffers. A buffer that a launch does not use is null.
//
// A launch is a list of tasks. A task is one product of the batch over one slice of k:
//
//   task = (outer * job->inner + inner) * job->slices + slice
//
// A slice has SLICE indices of k. In a mode with a fixed order of summation it is one segment
// (docs/reference/arithmetic.md), so no product kernel needs to know how segments are joined.
//
// PARTS is 1, or 2 for a complex product, whose n and k here count real and imaginary parts separately.

#include "common/dialect.cl"
#include "arguments.h"

// A kernel that is compiled on demand has these as constants. The native engine's kernels serve every value.
#if NATIVE
#define TYPE_A (job->a_form.type)
#define TYPE_B (job->b_form.type)
#define A_ALONG_K (job->a_along_k)
#define B_ALONG_K (job->b_along_k)
#define SLICE (job->slice_length)
#define DEPTH (job->depth)
#define PARTS (job->parts)
#define SHAPED 1
#endif

// The column of the results to which column j of the sums belongs.
#define WHOLE(j) ((j) >> (PARTS - 1))

// Returns whether any result of a tile lies in the triangle that the call asks for, or true if it asks for all.
FUNCTION bool IsWanted(const Job* job, int top, int left, int rows, int columns) {
  const int most = job->triangle_sign > 0 ? WHOLE(left + columns - 1) - top : top + rows - 1 - WHOLE(left);
  return job->triangle_sign == 0 || most >= job->triangle_least;
}

// A task's slice of k, and its indices along the two axes of the batch.
typedef struct {
  unsigned slice, inner, outer;
} Place;

FUNCTION Place FindPlace(const Job* job, unsigned task) {
  const unsigned member = task / (unsigned)job->slices;
  const Place place = {task % (unsigned)job->slices, member % (unsigned)job->inner, member / (unsigned)job->inner};
  return place;
}

// Returns the offset in bytes of a task's matrix in an array, `slices` slices along it.
FUNCTION Index Displacement(Strides strides, Place place, Index slices) {
  return place.outer * strides.outer + place.inner * strides.inner + slices * strides.k;
}

// Returns a task's entry in the table that lists a batch whose members are not evenly spaced.
FUNCTION GLOBAL const Entry* FindEntry(const Job* job, GLOBAL const char* table, Place place) {
  return (GLOBAL const Entry*)(table + job->offset.table) + place.inner;
}

// A position in an operand, which is seen as lines along k: the rows of A, or the columns of B.
typedef struct {
  GLOBAL const char* at;
  Index line, k;  // the strides in bytes from one line to the next, and along k
#if SHAPED
  // These are for forms.cl. `first` and `second` point to each array's line 0 and index 0 of k in this launch, and `at`
  // is i lines and p indices of k from there.
  GLOBAL const char *first, *second;
  Index second_line, second_k, diagonal;
  int flags, i, p;
#endif
} Source;

// Returns the position that lies `lines` lines and `k` indices of k further on.
FUNCTION Source Advance(Source source, Index lines, Index k) {
  source.at += lines * source.line + k * source.k;
#if SHAPED
  source.i += lines, source.p += k;
#endif
  return source;
}

FUNCTION Source StartSource(GLOBAL const char* at, Index line, Index k, GLOBAL const char* second, Index second_line,
                            Index second_k, Form form) {
#if SHAPED
  const Source source = {at, line, k, at, second, second_line, second_k, form.diagonal, form.flags, 0, 0};
#else
  const Source source = {at, line, k};
#endif
  return source;
}

// The start of a task's slice in both operands, and the slice's length.
typedef struct {
  Source a, b;
  int k;
} Operands;

FUNCTION Operands FindOperands(const Job* job, GLOBAL const char* a, GLOBAL const char* b, GLOBAL const char* a2,
                               GLOBAL const char* b2, GLOBAL const char* table, unsigned task) {
  const Place place = FindPlace(job, task);
  a += job->offset.a + Displacement(job->a, place, 0);
  b += job->offset.b + Displacement(job->b, place, 0);
  if (job->listed_operands) {
    a += FindEntry(job, table, place)->operand[job->transposed];
    b += FindEntry(job, table, place)->operand[!job->transposed];
  }
  const Source rows = StartSource(a, job->a.row, job->a.k, a2 + job->offset.a2, job->a2.row, job->a2.k, job->a_form);
  const Source columns =
      StartSource(b, job->b.column, job->b.k, b2 + job->offset.b2, job->b2.column, job->b2.k, job->b_form);
  const int first = place.slice * SLICE;
  const Operands operands = {Advance(rows, 0, first), Advance(columns, 0, first), MIN(SLICE, job->k - first)};
  return operands;
}
#define FIND_OPERANDS(task) FindOperands(job, a, b, a2, b2, table, task)
