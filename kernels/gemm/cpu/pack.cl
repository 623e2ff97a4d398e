// Transposes and widens a block of an operand into panels of factors, for packed_cpu.cl and the other CPU kernels.
//
//   lines x depth of the caller's           panel 0          panel 1
//   elements, with any strides        ->    k=0: 0 1 2 3     k=0: 4 5 . .      (width 4, 6 lines)
//                                           k=1: 0 1 2 3     k=1: 4 5 . .
//
// The dots may hold anything, because their sums are never stored. Elements are widened here, and not in the
// micro-kernel, because the conversion instruction shares an execution port with the additions.
//
// Runs (common/runs.cl) are written whole, so one that passes the panel's width spills into the next index of k.
// Indices are therefore written in rising order, and the runs of each in falling order. The caller must leave room for
// one run after the end of each panel.

#include "gemm/cpu/panels.cl"
#include "gemm/cpu/means.cl"

#define STORE_RUN(to, run) (*(GLOBAL factor_run*)(to) = (run))
// The first line of the last run that `lines` lines need.
#define LAST_RUN(lines) (((lines) - 1) / RUN_LENGTH * RUN_LENGTH)
// The native engine's tiles of doubles shrink to fit an edge, and read no run that holds none of the lines.
#define LAST_RUN_READ(panel, lines) LAST_RUN(NATIVE && sizeof(factor) == sizeof(double) ? (lines) : (panel).width)

// Returns the part of the panels that starts at index p of k.
FUNCTION Panels FromIndex(Panels panels, int p) {
  panels.at += p * panels.width;
  return panels;
}

FUNCTION void Clear(Panels to, int depth) {
  for (int e = 0; e < depth * to.width; e += RUN_LENGTH) STORE_RUN(to.at + e, (factor_run)0);
}

// Packs one panel of any form, an element at a time.
FUNCTION void PackOneByOne(Panels to, Source source, int lines, int depth, const int type) {
  if (lines < to.width) Clear(to, depth);
  for (int line = 0; line < lines; line++)
    for (int p = 0; p < depth; p++) to.at[p * to.width + line] = ReadFactor(Advance(source, line, p), type);
}

// Packs one panel with any strides, a run at a time.
FUNCTION void PackGathered(Panels to, Source source, int lines, int depth, const int element) {
  for (int first = LAST_RUN_READ(to, lines); first >= 0; first -= RUN_LENGTH) {
    GLOBAL const char* starts[RUN_LENGTH];
    FOR_RUN(line) starts[line] = source.at + MIN(first + line, lines - 1) * source.line;
    FOR_ROLLED(int p = 0; p < depth; p++) {
      factor_run run = 0;
      if (first < lines) GatherRun(&run, starts, p * source.k, element);
      STORE_RUN(to.at + p * to.width + first, run);
    }
  }
}

// Packs `count` whole panels whose lines lie side by side in memory, so that each index of k is one stretch to copy. A
// few indices go to all the panels before the next few do, which reads memory in long streams.
FUNCTION void PackAcross(Panels to, Source source, int count, int depth, const int width, const int element) {
  const int size = SIZE_OF(element), depth_at_once = count > 4 ? 8 : depth;
  // A short operand is prefetched less far ahead, since a fetch from past its end costs a walk of the page tables.
  const Index ahead = depth < 16 ? 512 : 16 * source.k;
  for (int first = 0; first < depth; first += depth_at_once)
    for (int panel = 0; panel < count; panel++)
      for (int p = first; p < MIN(first + depth_at_once, depth); p++) {
        GLOBAL const char* from = source.at + p * source.k + panel * width * size;
        for (int line = 0; line < width; line += RUN_LENGTH) {
          factor_run run;
          ReadRun(&run, from + line * size, element);
          if (line * size % 64 == 0) PREFETCH(from + line * size + ahead);
          STORE_RUN(to.at + panel * to.pitch + p * width + line, run);
        }
      }
}

// Packs one panel whose lines are each contiguous along k. `depth` must be at least RUN_LENGTH.
FUNCTION void PackAlong(Panels to, Source source, int lines, int depth, const int element) {
  for (int first = LAST_RUN_READ(to, lines); first >= 0; first -= RUN_LENGTH) {
    GLOBAL const char* starts[RUN_LENGTH];
    FOR_RUN(line) starts[line] = source.at + MIN(first + line, lines - 1) * source.line;
    GLOBAL const char* ahead = starts[0] + to.width * source.line;  // the same lines of the next panel
    for (int next = 0; next < depth; next += RUN_LENGTH) {
      const int p = MIN(next, depth - RUN_LENGTH);  // The last square overlaps the one before.
      factor_run runs[RUN_LENGTH];
      ReadSquare(runs, starts, p * SIZE_OF(element), element);
      FOR_RUN(q) STORE_RUN(to.at + (p + q) * to.width + first, runs[q]);
      // Each square prefetches as many bytes of the next panel as it has read of this one.
      const int per_line = 64 / (RUN_LENGTH * SIZE_OF(element)), square = next / RUN_LENGTH;
      FOR_UNROLLED(int line = 0; line < RUN_LENGTH; line += per_line)
        PREFETCH(ahead + (line + square % per_line) * source.line + p * SIZE_OF(element));
    }
  }
}

// Packs a panel of one line, which is contiguous along k. `depth` must be at least RUN_LENGTH.
FUNCTION void PackLine(Panels to, Source source, int depth, const int element) {
  for (int next = 0; next < depth; next += RUN_LENGTH) {
    const int p = MIN(next, depth - RUN_LENGTH);
    factor_run run;
    ReadRun(&run, source.at + p * SIZE_OF(element), element);
    STORE_RUN(to.at + p, run);
  }
}

// Packs a real array as it stands, by whichever of the routines above suits its strides.
FUNCTION void PackElements(Panels to, Source source, int lines, int depth, const int element) {
  int first = 0;
  if (source.line == SIZE_OF(element) && to.width > 1) {
    // A panel's last run may read on into the next panel's lines, but not past the operand's.
    const int count = MAX(0, lines - (LAST_RUN(to.width) + RUN_LENGTH - to.width)) / to.width;
    if (to.width == RUN_LENGTH) PackAcross(to, source, count, depth, RUN_LENGTH, element);
    else if (to.width == 3 * RUN_LENGTH) PackAcross(to, source, count, depth, 3 * RUN_LENGTH, element);
    else PackAcross(to, source, count, depth, to.width, element);
    first = count * to.width, to.at += count * to.pitch;
  }
  for (; first < lines; first += to.width, to.at += to.pitch) {
    const int present = MIN(to.width, lines - first);
    if (to.width == 1 && source.k == SIZE_OF(element) && depth >= RUN_LENGTH)
      PackLine(to, Advance(source, first, 0), depth, element);
    else if (source.k == SIZE_OF(element) && depth >= RUN_LENGTH && present > 2)
      PackAlong(to, Advance(source, first, 0), present, depth, element);
    else if (present > 2) PackGathered(to, Advance(source, first, 0), present, depth, element);
    else PackOneByOne(to, Advance(source, first, 0), present, depth, element);
  }
}

// Calls PackElements with the element type as a constant. This has the loops of every type, so the native engine keeps
// one copy of it, and does not inline it.
#if NATIVE
static __attribute__((noinline))
#else
FUNCTION
#endif
FULL_WIDTH void PackReal(Panels to, Source source, int lines, int depth, const int type) {
  WITH_ELEMENT(type, PackElements(to, source, lines, depth, element))
}

#if SHAPED

// Packs one panel of complex elements, laid out as forms.cl draws them. `source.at` points to the first of them.
FUNCTION void PackComplex(Panels to, Source source, int lines, int depth, const bool is_b, const int element) {
  const factor sign = source.flags & CONJUGATE ? -1 : 1;
  if (lines < to.width) Clear(to, depth);
  if (!is_b && element == COMPLEX64 && source.line == 2 * sizeof(float) && lines == RUN_LENGTH) {
    // The lines lie side by side, so two runs hold one index of k, with its parts interleaved.
    for (int p = 0; p < depth; p += 2, to.at += 2 * to.width, source.at += source.k) {
      factor_run low, high, re, im;
      ReadRun(&low, source.at, FLOAT32);
      ReadRun(&high, source.at + RUN_LENGTH * sizeof(float), FLOAT32);
      FOR_UNROLLED(int e = 0; e < RUN_LENGTH / 2; e++) {
        re[e] = low[2 * e], re[RUN_LENGTH / 2 + e] = high[2 * e];
        im[e] = low[2 * e + 1], im[RUN_LENGTH / 2 + e] = high[2 * e + 1];
      }
      STORE_RUN(to.at, re), STORE_RUN(to.at + to.width, sign * im);
    }
    return;
  }
  for (int p = 0; p < depth; p += 2, to.at += 2 * to.width)
    for (int line = 0; line < lines; line += 1 + is_b) {
      GLOBAL const char* at = source.at + (line >> is_b) * source.line + p / 2 * source.k;
      const factor re = ReadPart(at, 0, element), im = sign * ReadPart(at, 1, element);
      to.at[line] = re, to.at[to.width + line] = is_b ? -im : im;
      if (is_b) to.at[line + 1] = im, to.at[to.width + line + 1] = re;
    }
}

// Packs a stretch of k in which the operand is just its first array, or with `second` its second.
FUNCTION void PackArray(Panels to, Source source, int lines, int depth, const bool second, const int type) {
  const int element = second ? SECOND_OF(type) : ELEMENT_OF(type);
  if (second) source.at = FindSecond(source, type), source.line = source.second_line, source.k = source.second_k;
  else source.at = source.first + LINE_INDEX(source, type) * source.line + K_INDEX(source, type) * source.k;
  if (!IS_COMPLEX(type)) PackReal(to, source, lines, depth, element);
  else if (element != COMPLEX64) PackComplex(to, source, lines, depth, IS_B(type), element);
  else if (IS_B(type)) PackComplex(to, source, lines, depth, true, COMPLEX64);
  else PackComplex(to, source, lines, depth, false, COMPLEX64);
}

// Packs one panel of a structured operand in three stretches of k: before the diagonal, across it, and after it.
FUNCTION void PackStructured(Panels to, Source source, int lines, int depth, const int type) {
  const int form = FORM_OF(type), parts = 1 + IS_COMPLEX(type);
  const Index first = -OffDiagonal(source, type) * parts;
  const Index last = (-OffDiagonal(Advance(source, lines - 1, 0), type) + (form != JOINED)) * parts;
  const int cuts[4] = {0, form == PLAIN ? 0 : (int)MAX(0, MIN(first, depth)),
                       form == PLAIN ? 0 : (int)MAX(0, MIN(last, depth)), depth};
  FOR_ROLLED(int stretch = 0; stretch < 3; stretch++) {
    const int length = cuts[stretch + 1] - cuts[stretch];
    const Source from = Advance(source, 0, cuts[stretch]);
    if (!length) continue;
    if (stretch == 1 || form == ONES) PackOneByOne(FromIndex(to, cuts[stretch]), from, lines, length, type);
    else if (!HasTerms(from, lines, length, type)) Clear(FromIndex(to, cuts[stretch]), length);
    else PackArray(FromIndex(to, cuts[stretch]), from, lines, length, stretch == 0 && form != TRIANGULAR, type);
  }
}

#if DOUBLE_FACTORS

// Applies AboutMean to one run of a panel's lines, for a form that SKIPS_NAN. Lanes past `lines` stay as they are.
FUNCTION void MaskRun(GLOBAL factor* at, int width, const factor_run* means, int lines, int depth, const int form) {
  bits_run mine;
  FOR_RUN(line) mine[line] = -(line < lines);
  for (int p = 0; p < depth; p++, at += width) {
    const factor_run x = *(GLOBAL const factor_run*)at;
    factor_run value = x;
    RunAboutMeans(&value, means, form);
    *(GLOBAL bits_run*)at = (BITS_OF_RUN(value) & mine) | (BITS_OF_RUN(x) & ~mine);
  }
}

#endif

// Applies the means, shifts or weights to a packed panel, while it is in cache.
FUNCTION void ApplyForm(Panels to, Source source, int lines, int depth, const int type) {
  if (!HAS_MEANS(FORM_OF(type))) {
    const bool is_weight = FORM_OF(type) == WEIGHTED;
    GLOBAL const char* second = FindSecond(source, type);
    for (int p = 0; p < depth; p++, to.at += to.width) {
      const factor x = ReadPart(second + p * source.second_k, 0, SECOND_OF(type));
      if (!is_weight && x == 0) continue;
      FOR_ROLLED(int line = 0; line < to.width; line++) to.at[line] = is_weight ? to.at[line] * x : to.at[line] - x;
    }
    return;
  }
  for (int first = 0; first < lines; first += RUN_LENGTH) {
    factor_run means;
    FOR_RUN(line) means[line] = first + line < lines ? ReadSecond(Advance(source, first + line, 0), type) : 0;
    if (FORM_OF(type) == CENTRED)
      for (int p = 0; p < depth; p++) *(GLOBAL factor_run*)(to.at + p * to.width + first) -= means;
#if DOUBLE_FACTORS
    else MaskRun(to.at + first, to.width, &means, lines - first, depth, FORM_OF(type));
#endif
  }
}

#endif

PACK_LINKAGE FULL_WIDTH void PACK(Panels to, Source source, int lines, int depth, const int type) {
  const bool changes_values =
      DOUBLE_FACTORS && (HAS_MEANS(FORM_OF(type)) || FORM_OF(type) == WEIGHTED || FORM_OF(type) == SHIFTED);
  if (IS_PLAIN(type) || changes_values) PackReal(to, source, lines, depth, ELEMENT_OF(type));
#if SHAPED
  for (int first = 0; first < lines && !IS_PLAIN(type); first += to.width, to.at += to.pitch) {
    if (changes_values) ApplyForm(to, Advance(source, first, 0), MIN(to.width, lines - first), depth, type);
    else PackStructured(to, Advance(source, first, 0), MIN(to.width, lines - first), depth, type);
  }
#endif
}
