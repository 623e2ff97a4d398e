// The packed family on a CPU. A work-group is one work-item, and so one core. It takes blocks of the result in turn,
// and packs each block's operands (pack.cl) into its own part of the scratch buffer, where they stay in cache:
//
//   for each block of the result     blocks.rows x blocks.columns
//     for each stretch of k          blocks.depth         pack B's stretch   (L3)
//       for each strip of rows       blocks.strip_rows    pack A's strip     (L2)
//         for each panel of B        TILE_COLUMNS                            (L1)
//           for each panel of A      TILE_ROWS            MultiplyTile       (registers)
//
// Between stretches the sums are kept in the scratch buffer, so each still takes its terms from left to right. Each
// core's part of that buffer is [ B's panels | A's panels | sums ], and job->blocks has the sizes.

#include "gemm/store.cl"
#include "gemm/cpu/panels.cl"
#include "gemm/spans.cl"
#if !NATIVE
#include "gemm/cpu/pack.cl"
#endif

#define VECTORS (TILE_COLUMNS / M)
#define TILE_VECTORS (TILE_ROWS * VECTORS)
#define FOR_TILE                              \
  FOR_UNROLLED(int r = 0; r < TILE_ROWS; r++) \
    FOR_UNROLLED(int v = 0; v < VECTORS; v++) \
      if (r < rows && v < vectors)

// The indices of k between BeginBlock and EndBlock. Only float-block needs short blocks: a whole stretch of int8 terms
// is exact in float, and in the other modes the ends of a block do nothing.
#define BLOCK_DEPTH (MODE == FLOAT_BLOCK ? BLOCK : depth)

// The micro-kernel: tile += (a panel of A) x (a panel of B), over `depth` indices of k.
//
//   a      [depth][TILE_ROWS] factors
//   b      [depth][VECTORS] vectors, aligned
//   tile   [TILE_ROWS][VECTORS] sums, which with `fresh` are not read, and start from zero
//
// Only the first `rows` x `vectors` sums are computed. Both counts must be constants, and there are no bounds checks.
// Meanwhile it prefetches the next tile's sums, and from `upcoming` on, memory that a later tile needs.
FULL_WIDTH FUNCTION void MultiplyCorner(GLOBAL const factor* a, GLOBAL const factorM* b, int depth, GLOBAL sumM* tile,
                                        bool fresh, GLOBAL const char* upcoming, const int rows, const int vectors) {
  sumM sums[TILE_ROWS][VECTORS];
  FOR_TILE
    sums[r][v] = StartSum((doubleM)0.0);
  if (!fresh)
    FOR_TILE
      sums[r][v] = tile[r * VECTORS + v];
  GLOBAL const char* next_tile = (GLOBAL const char*)(tile + TILE_VECTORS);
  FOR_ROLLED(int p = 0; p < depth; p += BLOCK_DEPTH) {
    runningM running[TILE_ROWS][VECTORS];
    FOR_TILE
      running[r][v] = BeginBlock(sums[r][v]);
    int left = MIN(BLOCK_DEPTH, depth - p);
    FOR_ROLLED(; left >= 4; left -= 4, next_tile += 32, upcoming += 64) {
      PREFETCH(next_tile);
      PREFETCH_TO_L2(upcoming);
      FOR_UNROLLED(int q = 0; q < 4; q++, a += TILE_ROWS, b += VECTORS)
        FOR_TILE
          running[r][v] = MultiplyAdd(running[r][v], (factorM)a[r], b[v]);
    }
    FOR_ROLLED(; left; left--, a += TILE_ROWS, b += VECTORS)
      FOR_TILE
        running[r][v] = MultiplyAdd(running[r][v], (factorM)a[r], b[v]);
    FOR_TILE
      sums[r][v] = EndBlock(sums[r][v], running[r][v]);
  }
  FOR_TILE
    tile[r * VECTORS + v] = sums[r][v];
}

#if NATIVE

// Runs the smallest form of MultiplyCorner that covers the `rows` x `columns` results that exist.
FULL_WIDTH static __attribute__((noinline)) void MultiplyTile(const factor* a, const factorM* b, int depth, sumM* tile,
                                                              bool fresh, const char* upcoming, int rows, int columns) {
#define CORNER(rows, vectors) MultiplyCorner(a, b, depth, tile, fresh, upcoming, rows, vectors)
#define CORNERS(rows)                                                       \
  (columns > 2 * M || (VECTORS == 2 && columns > M) ? CORNER(rows, VECTORS) \
   : columns > M                                    ? CORNER(rows, 2)       \
                                                    : CORNER(rows, 1))
  rows > 4 ? CORNERS(TILE_ROWS) : rows > 2 ? CORNERS(4) : rows > 1 ? CORNERS(2) : CORNERS(1);
}

#else
// A driver compiles only the whole tile, because each smaller corner would lengthen the first call's wait.
#define MultiplyTile(a, b, depth, tile, fresh, upcoming, rows, columns) \
  MultiplyCorner(a, b, depth, tile, fresh, upcoming, TILE_ROWS, VECTORS)
#endif

// Sets a tile's compensated sums to their offsets.
FUNCTION void StartTile(const Job* job, const Target* target, int top, int left, GLOBAL sumM* sums) {
  for (int r = 0; r < TILE_ROWS; r++)
    for (int v = 0; v < VECTORS; v++) *sums++ = StartSum(Offset(job, target, top + r, left + v * M));
}

#define HAS_PLAIN_STORE (NATIVE && MODE != INTEGER && MODE != CORRECTLY_ROUNDED)
#if HAS_PLAIN_STORE

// Writes fewer than M lanes of a vector, in pieces whose sizes are constants. Each is taken from the lowest lanes.
#define WRITE_FIRST(type, at, lanes, value)            \
  do {                                                 \
    type* to = (at);                                   \
    type##M rest = (value);                            \
    FOR_UNROLLED(int piece = M / 2; piece; piece /= 2) \
      if ((lanes) & piece) {                           \
        FOR_UNROLLED(int e = 0; e < M / 2; e++)        \
          if (e < piece) to[e] = rest[e];              \
        FOR_UNROLLED(int e = 0; e < M / 2; e++)        \
          if (e < piece) rest[e] = rest[e + piece];    \
        to += piece;                                   \
      }                                                \
  } while (0)

// Stores one row of a strip, if IsPlainStore holds. For a small k, the general store's tests would take most of the
// time.
FULL_WIDTH FUNCTION void StorePlainRow(double* cd, float* c, int columns, const sumM* sums, int panel_pitch) {
  FOR_ROLLED(int j = 0;; sums += panel_pitch)
    FOR_UNROLLED(int v = 0; v < VECTORS; v++, j += M) {
      if (j == columns) return;
      const doubleM sum = DOUBLE_FACTORS ? WIDEN(sums[v]) + 0.0 : WIDEN(sums[v]);
      const floatM rounded = NARROW(sum);
      if (j + M > columns) {
        if (cd) WRITE_FIRST(double, cd + j, columns - j, sum);
        if (c) WRITE_FIRST(float, c + j, columns - j, rounded);
        return;
      }
      if (cd) *(unaligned_double*)(cd + j) = sum;
      if (c) *(unaligned_float*)(c + j) = rounded;
    }
}

#endif

// Stores a finished strip row by row, which is how results usually lie in memory.
FUNCTION void StoreStrip(const Job* job, const Target target, int top, int left, int rows, int columns,
                         GLOBAL const sumM* strip) {
  const int panel_pitch = CEIL_DIV(rows, TILE_ROWS) * TILE_VECTORS, whole = columns / TILE_COLUMNS;
#if HAS_PLAIN_STORE
  if (IsPlainStore(job, &target)) {
    char *cd = target.cd ? AT(target.cd, job->cd, top, left) : 0, *c = target.c ? AT(target.c, job->c, top, left) : 0;
    const Index cd_row = cd ? job->cd.row : 0, c_row = c ? job->c.row : 0;
    // Rows that are shorter than a vector, with no gaps between them, are written as whole vectors. Each spills into
    // the rows after it, which then overwrite that.
    const bool may_spill =
        columns < M && (!cd || cd_row == columns * sizeof(double)) && (!c || c_row == columns * sizeof(float));
    int i = 0;
    FOR_ROLLED(const int end = may_spill ? rows - (M - 1) / columns : 0; i < end; i++, cd += cd_row, c += c_row)
      StorePlainRow((double*)cd, (float*)c, M, strip + i * VECTORS, 0);
    for (; i < rows; i++, cd += cd_row, c += c_row)
      StorePlainRow((double*)cd, (float*)c, columns, strip + i * VECTORS, panel_pitch);
    return;
  }
#endif
  for (int i = 0; i < rows; i++) {
    GLOBAL const sumM* sums = strip + i * VECTORS;
    int j = left;
    for (int panel = 0; panel < whole; panel++, sums += panel_pitch)
      FOR_UNROLLED(int v = 0; v < VECTORS; v++, j += M) Store(job, &target, top + i, j, sums[v], false);
    for (; j < left + columns; j += M) Store(job, &target, top + i, j, *sums++, true);
  }
}

// Only a product's own results must be left alone outside their triangle. Partial sums there are never read.
#define CLIPS_ROWS (MODE != CORRECTLY_ROUNDED && job->final && job->triangle_sign)

// Stores the part of a finished strip that lies in the triangle of wanted results.
#if NATIVE
static __attribute__((noinline))
#else
FUNCTION
#endif
FULL_WIDTH void StoreClippedStrip(const Job* job, const Target target, int top, int left, int rows, int columns,
                                  GLOBAL const sumM* strip) {
  const int panel_pitch = CEIL_DIV(rows, TILE_ROWS) * TILE_VECTORS;
  for (int i = top; i < top + rows; i++, strip += VECTORS) {
    const Index edge = i - left + job->triangle_sign * job->triangle_least;  // the wanted column next to the diagonal
    const unsigned end = job->triangle_sign > 0 ? columns : MAX(0, MIN(edge + 1, columns));
    for (unsigned j = job->triangle_sign > 0 ? MAX(0, MIN(edge, columns)) : 0; j < end;) {
      GLOBAL const sumM* sums = strip + j / TILE_COLUMNS * panel_pitch + j % TILE_COLUMNS / M;
#if HAS_PLAIN_STORE
      if (j % TILE_COLUMNS == 0 && IsPlainStore(job, &target)) {
        StorePlainRow(target.cd ? (double*)AT(target.cd, job->cd, i, left + j) : 0,
                      target.c ? (float*)AT(target.c, job->c, i, left + j) : 0, end - j, sums, panel_pitch);
        break;
      }
#endif
      // A row that starts within a vector is stored a lane at a time, up to the next vector.
      const int lanes = j % M ? 1 : MIN(M, end - j);
      StoreLanes(job, &target, i, left + j, lanes, j % M ? Broadcast(*sums, j % M) : *sums);
      j += lanes;
    }
  }
}

// Whether a part of the result is to be computed. With RESIDUES, only the residue tiles that the int8 pass could not
// round are computed again.
#if RESIDUES
#define IS_NEEDED(...) \
  (IsWanted(job, __VA_ARGS__) && AnyIsCompensated(job, scratch + job->offset.scratch, task / job->slices, __VA_ARGS__))
#else
#define IS_NEEDED(top, left, rows, columns) IsWanted(job, top, left, rows, columns)
#endif

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  const CacheBlocks blocks = job->blocks;
  GLOBAL char* mine = scratch + job->offset.scratch + job->planes.end + GROUP_ID * blocks.worker_bytes;
  const Panels b_panels = {(GLOBAL factor*)mine, TILE_COLUMNS, blocks.b_pitch};
  const Panels a_panels = {(GLOBAL factor*)(mine + blocks.a_panels), TILE_ROWS, blocks.a_pitch};
  GLOBAL sumM* block_sums = (GLOBAL sumM*)(mine + blocks.sums);

  const bool has_triangular_operand = FORM_OF(TYPE_A) == TRIANGULAR || FORM_OF(TYPE_B) == TRIANGULAR;
  const unsigned across = CEIL_DIV(job->n, blocks.columns), per_task = across * CEIL_DIV(job->m, blocks.rows);
  FOR_MY_SHARE(share, (Index)per_task * job->tasks) {
    const unsigned block = share, task = block / per_task;
    const int top = block % per_task / across * blocks.rows, left = block % across * blocks.columns;
    const int rows = MIN(blocks.rows, job->m - top), columns = MIN(blocks.columns, job->n - left);
    if (!IS_NEEDED(top, left, rows, columns)) continue;
    const Operands operands = FIND_OPERANDS(task);
    const Target target = FIND_TARGET(task);

    for (int p = 0; p < operands.k; p += blocks.depth) {
      const int depth = MIN(blocks.depth, operands.k - p);
      PACK(b_panels, Advance(operands.b, left, p), columns, depth, TYPE_B);
      for (int i = 0; i < rows; i += blocks.strip_rows) {
        const int height = MIN(blocks.strip_rows, rows - i);
        if (!IS_NEEDED(top + i, left, height, columns)) continue;
        const Source from_a = Advance(operands.a, top + i, p);
        if (HasTerms(from_a, height, depth, TYPE_A)) PACK(a_panels, from_a, height, depth, TYPE_A);

        GLOBAL sumM* strip = block_sums + (operands.k > blocks.depth ? i * (blocks.columns / M) : 0);
        GLOBAL sumM* sums = strip;
        GLOBAL const factor* b_panel = b_panels.at;
        for (int j = 0; j < columns; j += TILE_COLUMNS, b_panel += b_panels.pitch) {
          GLOBAL const factor* a_panel = a_panels.at;
          // Each tile of this panel of B prefetches a part of the next panel.
          GLOBAL const char* upcoming = (GLOBAL const char*)(b_panel + b_panels.pitch);
          for (int r = 0; r < height;
               r += TILE_ROWS, a_panel += a_panels.pitch, sums += TILE_VECTORS, upcoming += 16 * depth) {
            if (!IS_NEEDED(top + i + r, left + j, TILE_ROWS, TILE_COLUMNS)) continue;
            Span terms = {0, depth};
            if (has_triangular_operand) {
              terms = FindTerms(job, Advance(from_a, r, 0), MIN(TILE_ROWS, height - r),
                                Advance(operands.b, left + j, p), MIN(TILE_COLUMNS, columns - j), depth);
              if (p && terms.first == terms.end) continue;
              // The zeros may be skipped, but float-block's blocks must start where they would have.
              if (MODE == FLOAT_BLOCK && terms.first < terms.end) terms.first -= terms.first % BLOCK;
            }
            if (MODE == CORRECTLY_ROUNDED && !p) StartTile(job, &target, top + i + r, left + j, sums);
            MultiplyTile(a_panel + terms.first * TILE_ROWS, (GLOBAL const factorM*)b_panel + terms.first * VECTORS,
                         terms.end - terms.first, sums, MODE != CORRECTLY_ROUNDED && !p, upcoming, height - r,
                         columns - j);
          }
        }
        if (p + depth < operands.k) continue;
        if (CLIPS_ROWS &&
            !(IsWanted(job, top + i + height - 1, left, 1, 1) && IsWanted(job, top + i, left + columns - 1, 1, 1)))
          StoreClippedStrip(job, target, top + i, left, height, columns, strip);
        else StoreStrip(job, target, top + i, left, height, columns, strip);
      }
    }
  }
}
