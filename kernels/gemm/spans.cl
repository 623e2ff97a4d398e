// Finds the stretch of k in which a tile of results has terms, when an operand is triangular (forms.cl).

#include "gemm/forms.cl"

// The indices of k from `first` up to `end`. It is empty unless first < end.
typedef struct {
  int first, end;
} Span;

// Returns the part of a span in which any of an operand's next `lines` lines has terms.
FUNCTION Span Narrow(Span span, Source source, int lines, const int type) {
#if SHAPED
  if (FORM_OF(type) != TRIANGULAR) return span;
  const int parts = 1 + IS_COMPLEX(type);
  if (source.flags & BEFORE) {
    const Index end = (1 - OffDiagonal(Advance(source, lines - 1, 0), type)) * parts;
    span.end = MAX(span.first, MIN(end, span.end));
  } else {
    const Index first = -OffDiagonal(source, type) * parts;
    span.first = MIN(span.end, MAX(first, span.first));
  }
#endif
  return span;
}

// Returns the span, among the next `depth` indices of k, that holds the terms of `rows` lines of A and `columns` of B.
FUNCTION Span FindTerms(const Job* job, Source a, int rows, Source b, int columns, int depth) {
  const Span all = {0, depth};
  return Narrow(Narrow(all, a, rows, TYPE_A), b, columns, TYPE_B);
}
