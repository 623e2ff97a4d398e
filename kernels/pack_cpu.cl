// Transposes, pads and widens a block of an operand into panels, for packed_cpu.cl.
//
//   lines x depth of the caller's           panel 0          panel 1
//   elements, with any strides        ->    k=0: 0 1 2 3     k=0: 4 5 . .      (width 4, 6 lines,
//                                           k=1: 0 1 2 3     k=1: 4 5 . .       . is zero)
//
// A panel holds ROUND_DEPTH(depth) steps of k, the last ones zero, so that the inner kernel has no remainder.
// Widening happens here because the converter shares a port with the adds.

#define K_UNROLL (MODE == FLOAT_BLOCK ? BLOCK : 4)
#define ROUND_DEPTH(depth) (CEIL_DIV(depth, K_UNROLL) * K_UNROLL)

typedef factor factor2 __attribute__((ext_vector_type(2), aligned(4)));
typedef factor factor4 __attribute__((ext_vector_type(4), aligned(4)));

#define FACTORS(x) __builtin_convertvector(x, factor4)

// Lines lie side by side in memory: each step of k is one run to copy.
FUNCTION void PackAcross(GLOBAL factor* restrict panels, Source source, int count, int depth, int pitch,
                         const int width, const int type) {
  const int size = SIZE_OF(type), rows_at_once = 4;
  for (int first = 0; first < depth; first += rows_at_once)
    for (int panel = 0; panel < count; panel++)
      for (int p = first; p < MIN(first + rows_at_once, depth); p++) {
        GLOBAL const char* from = source.at + p * source.k + panel * width * size;
        GLOBAL factor* to = panels + panel * pitch + p * width;
        UNROLL for (int byte = 0; byte < width * size; byte += 64) PREFETCH(from + 2 * rows_at_once * source.k + byte);
        UNROLL for (int line = 0; line + 4 <= width; line += 4)
          *(GLOBAL factor4*)(to + line) = type == FLOAT64 ? *(GLOBAL const factor4*)(from + line * size)
                                                          : FACTORS(ReadFour(from + line * size, type));
        UNROLL for (int line = width / 4 * 4; line < width; line++) to[line] = ReadPart(from + line * size, 0, type);
      }
}

// Transposes `lines` (2 or 4) lines, four steps of k at a time. `depth` is a multiple of 4.
FUNCTION void TransposeLines(GLOBAL factor* restrict to, Source source, int depth, const int lines, const int width,
                             const int type) {
  for (int p = 0; p < depth; p += 4, source.at += 4 * SIZE_OF(type), to += 4 * width) {
    four_floats x[4];
    UNROLL for (int line = 0; line < 4; line++) x[line] = ReadFour(source.at + line % lines * source.line, type);
    // Each turn asks for one of the lines that come next, which is a cache line of each in four turns.
    PREFETCH(source.at + (4 + p / 4 % 4) * source.line);
    TransposeFour(x);
    UNROLL for (int q = 0; q < 4; q++)
      if (lines == 4) *(GLOBAL factor4*)(to + q * width) = FACTORS(x[q]);
      else *(GLOBAL factor2*)(to + q * width) = FACTORS(x[q]).xy;
  }
}

// Each line is one run in memory. `width` is even.
FUNCTION void PackAlong(GLOBAL factor* restrict panels, Source source, int count, int depth, int pitch,
                        const int width, const int type) {
  for (int panel = 0; panel < count; panel++, panels += pitch, source = Advance(source, width, 0)) {
    NO_UNROLL for (int line = 0; line + 4 <= width; line += 4)
      TransposeLines(panels + line, Advance(source, line, 0), depth, 4, width, type);
    if (width % 4) TransposeLines(panels + width - 2, Advance(source, width - 2, 0), depth, 2, width, type);
  }
}

FUNCTION void PackAsRead(GLOBAL factor* restrict panels, Source source, int lines, int depth, const int width,
                         const int type) {
  const int rounded = ROUND_DEPTH(depth), pitch = rounded * width, whole = lines / width;
  int done = 0;  // steps of k that a fast form has packed, in every whole panel
  if (source.line == SIZE_OF(type) && width > 1 && type <= FLOAT64)
    PackAcross(panels, source, whole, done = depth, pitch, width, type);
  else if (!IS_PLAIN(type))
    done = 0;
  else if (width == 1 && source.k == SIZE_OF(type) && lines == 1)
    for (; done + 4 <= depth; done += 4)
      *(GLOBAL factor4*)(panels + done) = FACTORS(ReadFour(source.at + done * SIZE_OF(type), type));
  else if (source.k == SIZE_OF(type) && width % 2 == 0)
    PackAlong(panels, source, whole, done = depth / 4 * 4, pitch, width, type);

  for (int panel = done == rounded ? whole : 0; panel * width < lines; panel++) {
    const int present = MIN(width, lines - panel * width);
    for (int p = panel < whole ? done : 0; p < rounded; p++) {
      GLOBAL factor* to = panels + panel * pitch + p * width;
      UNROLL for (int line = 0; line < width; line++) to[line] = 0;
      if (p < depth)
        for (int line = 0; line < present; line++)
          to[line] = ReadFactor(Advance(source, panel * width + line, p), type);
    }
  }
}

FUNCTION void Pack(GLOBAL factor* restrict panels, Source source, int lines, int depth, const int width,
                   const int type) {
#if DOUBLE_FACTORS
  // These forms change values but not places, so a fast form can pack them, and they are applied in cache.
  if (FORM_OF(type) == CENTRED || FORM_OF(type) == WEIGHTED) {
    PackAsRead(panels, source, lines, depth, width, ELEMENT_OF(type));
    for (int first = 0; first < lines; first += width, panels += ROUND_DEPTH(depth) * width) {
      double means[MAX(TILE_ROWS, TILE_COLUMNS)];
      UNROLL for (int line = 0; line < width; line++)
        means[line] = FORM_OF(type) == CENTRED && first + line < lines ? ReadSecond(Advance(source, first + line, 0), type) : 0;
      for (int p = 0; p < depth; p++) {
        const double weight = FORM_OF(type) == WEIGHTED ? ReadSecond(Advance(source, 0, p), type) : 1;
        UNROLL for (int line = 0; line < width; line++) panels[p * width + line] = (panels[p * width + line] - means[line]) * weight;
      }
    }
    return;
  }
#endif
#if SHAPED && PARTS == 1
  // Away from its diagonal, a structured operand is one of its arrays as it stands, which a fast form can pack.
  const int form = FORM_OF(type), at_once = form == PLAIN ? lines : 8 * width;
  const bool has_second = (form == SYMMETRIC || form == JOINED) && SECOND_OF(type) == ELEMENT_OF(type);
  for (int first = 0; first < lines; first += at_once, panels += at_once * ROUND_DEPTH(depth)) {
    Source part = Advance(source, first, 0);
    const int count = MIN(at_once, lines - first);
    const bool after = OffDiagonal(Advance(part, count - 1, 0), type) >= (form == TRIANGULAR);
    const bool before = OffDiagonal(Advance(part, 0, depth - 1), type) < 0;
    const bool is_first = form == PLAIN || (form != ONES && (part.flags & BEFORE ? before : after));
    if (has_second && before) part.at = FindSecond(part, type), part.line = part.second_line, part.k = part.second_k;
    if (is_first || (has_second && before)) PackAsRead(panels, part, count, depth, width, ELEMENT_OF(type));
    else if (HasTerms(part, count, depth, type)) PackAsRead(panels, part, count, depth, width, type);
    else for (int e = 0; e < CEIL_DIV(count, width) * width * ROUND_DEPTH(depth); e++) panels[e] = 0;
  }
#else
  PackAsRead(panels, source, lines, depth, width, type);
#endif
}
