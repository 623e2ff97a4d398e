// Pools or interpolates each channel of `x`, whose elements are a flattened box of three axes, into another such box.
//
// Each result depends on a window of elements, which one work-item reads in rising order. A maximum is the first of
// equal elements, or the last NaN, and `places` gets its position. A mean or an interpolation sums along the last axis,
// then sums those sums along the middle one, and then along the first. Every product and sum is rounded to float64.

#include "torch/lanes.cl"

// The host's description of one axis (Axis, in sdgemm/torch/image_routines.py).
typedef struct {
  int length, results, size, stride, padding, dilation;
  double scale;
} Axis;
#define AXIS(n)                                                         \
  {args->length##n,  args->results##n,  args->size##n, args->stride##n, \
   args->padding##n, args->dilation##n, args->scale##n}

// A window's positions along one axis. An interpolation's may lie beyond an edge, and then stand for the edge.
typedef struct {
  int first, end, step;
  int count;               // its share of a mean's divisor
  double centre, squeeze;  // Position i has the filter's value at (i - centre) * squeeze as its weight.
} Span;
#define ALONG(i, span) FOR_ROLLED(int i = span.first; i < span.end; i += span.step)

// Returns the span that result j pools. A size of 0 means adaptive pooling.
FUNCTION Span PooledSpan(Axis axis, int j, bool counts_padding) {
  Span span = {0, 0, axis.dilation, 0, 0, 0};
  if (axis.size) {
    span.first = j * axis.stride - axis.padding;
    span.end = MIN(span.first + (axis.size - 1) * axis.dilation + 1, axis.length + axis.padding);
  } else {
    span.first = (Index)j * axis.length / axis.results;
    span.end = CEIL_DIV((Index)(j + 1) * axis.length, axis.results);
  }
  const int padded = span.end - span.first;
  if (span.first < 0) span.first += CEIL_DIV(-span.first, span.step) * span.step;
  span.end = MIN(span.end, axis.length);
  span.count = counts_padding ? padded : span.end - span.first;
  return span;
}

// Returns the span from which result j is interpolated, by a filter that is 0 from `reach` on. A scale below 0 copies.
FUNCTION Span FilteredSpan(Axis axis, int j, int reach, bool aligns_corners, bool antialias) {
  Span span = {j, j + 1, 1, 1, (double)j, 1};
  if (axis.scale < 0) return span;
  const double middle = MUL(axis.scale, j + 0.5);
  span.centre = aligns_corners && !antialias ? MUL(axis.scale, j) : SUB(middle, 0.5);
  if (antialias) {
    const double stretch = MAX(axis.scale, 1.), support = MUL(stretch, reach);
    span.first = MAX((int)ADD(SUB(middle, support), 0.5), 0);
    span.end = MIN((int)ADD(ADD(middle, support), 0.5), axis.length);
    span.squeeze = 1 / stretch;
  } else {
    if (reach == 1) span.centre = MAX(span.centre, 0.);
    span.first = (span.centre < 0 ? -1 : (int)span.centre) + 1 - reach;
    span.end = span.first + 2 * reach;
  }
  return span;
}

// Returns the weight of position i: the triangle if `reach` is 1, and otherwise Keys's cubic with the parameter a.
FUNCTION double Weight(Span span, int i, int reach, double a) {
  const double offset = MUL(SUB(i, span.centre), span.squeeze), t = ABS(offset);
  if (t >= reach) return 0;
  if (reach == 1) return SUB(1, t);
  if (t < 1) return ADD(MUL(MUL(SUB(MUL(a + 2, t), a + 3), t), t), 1);
  return MUL(SUB(MUL(ADD(MUL(SUB(t, 5), t), 8), t), 4), a);
}

FUNCTION double TotalWeight(Span span, int reach, double a) {
  double total = 0;
  ALONG(i, span) total = ADD(total, Weight(span, i, reach, a));
  return total;
}

#define INSIDE(i, axis) MIN(MAX(i, 0), axis.length - 1)
#define PLACE(d, h, w) (((d) * height.length + (h)) * width.length + (w))
#define ELEMENT(place) (*(GLOBAL const float*)(xs + (place) * args->x.element))

// Declares `sum`, of the window's elements. TERM(span, position, value) weighs a value along one axis.
#define SUM_WINDOW(TERM)                                                                                    \
  double sum = 0;                                                                                           \
  ALONG(d, ds) {                                                                                            \
    double plane = 0;                                                                                       \
    ALONG(h, hs) {                                                                                          \
      double line = 0;                                                                                      \
      ALONG(w, ws)                                                                                          \
      line = ADD(line, TERM(ws, w, ELEMENT(PLACE(INSIDE(d, depth), INSIDE(h, height), INSIDE(w, width))))); \
      plane = ADD(plane, TERM(hs, h, line));                                                                \
    }                                                                                                       \
    sum = ADD(sum, TERM(ds, d, plane));                                                                     \
  }
#define PLAIN(span, i, value) (value)
#define WEIGHED(span, i, value) MUL(Weight(span, i, reach, a), value)

#define START_OF(array) (args->array.at + image * args->array.image + channel * args->array.channel)

KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  const Axis depth = AXIS(0), height = AXIS(1), width = AXIS(2);
  const unsigned runs = CEIL_DIV(args->results, RUN), channels = args->channels;
  const bool channels_last = args->out.channel < args->out.result;  // Neighbouring work-items write neighbours.
  FOR_MY_SHARE(index, (Index)args->images * channels * runs) {
    const Index image = index / ((Index)channels * runs), rest = index - image * channels * runs;
    const Index slow = rest / (channels_last ? channels : runs), fast = rest - slow * (channels_last ? channels : runs);
    const int channel = channels_last ? fast : slow, first = (channels_last ? slow : fast) * RUN;
    GLOBAL const char* xs = START_OF(x);
    int i = first / width.results / height.results, j = first / width.results % height.results;
    int k = first % width.results;
    FOR_ROLLED(int result = first; result < MIN(first + RUN, args->results); result++) {
      GLOBAL float* out = (GLOBAL float*)(START_OF(out) + result * args->out.result);
      if (args->function == CODE_OF_MAX || args->function == CODE_OF_MEAN) {
        const bool counts = args->counts_padding;
        const Span ds = PooledSpan(depth, i, counts), hs = PooledSpan(height, j, counts);
        const Span ws = PooledSpan(width, k, counts);
        if (args->function == CODE_OF_MAX) {
          float greatest = -INFINITE;
          int place = PLACE(ds.first, hs.first, ws.first);
          ALONG(d, ds) ALONG(h, hs) ALONG(w, ws) {
            const float x = ELEMENT(PLACE(d, h, w));
            const bool wins = (x > greatest) | (x != x);
            greatest = wins ? x : greatest;
            place = wins ? PLACE(d, h, w) : place;
          }
          *out = greatest;
          *(GLOBAL Index*)(START_OF(places) + result * args->places.result) = place;
        } else {
          SUM_WINDOW(PLAIN)
          *out = sum / (args->divisor ? args->divisor : (Index)ds.count * hs.count * ws.count);
        }
      } else {
        const int reach = args->function == CODE_OF_LINEAR ? 1 : 2;
        const bool aligns = args->aligns_corners, antialias = args->antialias;
        const double a = antialias ? -0.5 : -0.75;
        const Span ds = FilteredSpan(depth, i, reach, aligns, antialias);
        const Span hs = FilteredSpan(height, j, reach, aligns, antialias);
        const Span ws = FilteredSpan(width, k, reach, aligns, antialias);
        SUM_WINDOW(WEIGHED)
        *out = antialias ? sum / MUL(TotalWeight(hs, reach, a), TotalWeight(ws, reach, a)) : sum;
      }
      if (++k == width.results) k = 0, j++;
      if (j == height.results) j = 0, i++;
    }
  }
}
