// Feeds a work-group's tile of the result with tiles of A and B, through a ring of STAGES stages in local memory.
//
//   a stage:  [ A: TILE_ROWS lines x TILE_K cells | B: TILE_COLUMNS lines x TILE_K cells ]   zero past any edge
//
// A tile keeps the orientation that its operand has in memory (A_ALONG_K, B_ALONG_K), so a copy never transposes:
//
//   along k:  tile[line][TILE_K + 4]        across:  tile[k][lines + 8]
//
// The padding spreads the 8 lines x 4 indices of k that a warp reads together over all 32 banks.
// With PACKED, the operands are pack_gpu.cl's panels, which have no edges.
// With COMPLEX_CELLS, a stage holds complex numbers as they stand, so it has half as many cells along k, and half as
// many lines of B. fragments.cl makes the factors from them.

#include "gemm/gpu/cells.cl"
#include "gemm/gpu/tiles.cl"

// The type as which an operand is copied. With LATE_FORMS, COMPLEX_CELLS or IN_HALVES (see AsCopied), the kernel
// applies an operand's form itself, so the cells hold the elements as they stand.
#define COPIED(type) (LATE_FORMS || COMPLEX_CELLS || IN_HALVES ? ELEMENT_OF(type) : (type))

#define CELL_PARTS (1 + COMPLEX_CELLS)
#define STAGE_K (TILE_K / CELL_PARTS)  // the cells that a stage has along k
#define PITCH(lines, along_k) ((along_k) ? (TILE_K + 4) / CELL_PARTS : (lines) + 8)
#define TILE_BYTES(lines, along_k, cell) (((along_k) ? (lines) : STAGE_K) * PITCH(lines, along_k) * (cell) * CELL_PARTS)
#define A_BYTES TILE_BYTES(TILE_ROWS, A_ALONG_K, A_CELL)
#define STAGE_BYTES (A_BYTES + TILE_BYTES(TILE_COLUMNS / CELL_PARTS, B_ALONG_K, B_CELL))
#define TILE_INDEX(lines, along_k, line, p) \
  ((along_k) ? (line) * PITCH(lines, 1) + (p) : (p) * PITCH(lines, 0) + (line))
#define CELL(tile, index, cell) \
  ((cell) == 8 ? (factor)((LOCAL const double*)(tile))[index] : (factor)((LOCAL const float*)(tile))[index])
#define TILE_A(stage, line, p) CELL(stage, TILE_INDEX(TILE_ROWS, A_ALONG_K, line, p), A_CELL)
#define TILE_B(stage, line, p) CELL((stage) + A_BYTES, TILE_INDEX(TILE_COLUMNS, B_ALONG_K, line, p), B_CELL)

// The constants that describe each operand, as the last arguments of the functions below.
#define OPERAND const int lines, const bool along_k, const int type, const int cell
#define OPERAND_A TILE_ROWS, A_ALONG_K, COPIED(TYPE_A), (A_CELL * CELL_PARTS)
#define OPERAND_B (TILE_COLUMNS / CELL_PARTS), B_ALONG_K, COPIED(TYPE_B), (B_CELL * CELL_PARTS)

// Both in global and in local memory, a tile consists of runs of elements. Neighbouring threads copy neighbouring
// elements, so the work-group copies RUNS_AT_ONCE runs at a time, and each thread makes COPIES copies for a tile.
#define RUNS(lines, along_k) ((along_k) ? (lines) : STAGE_K)
#define RUN_LENGTH(lines, along_k) ((along_k) ? STAGE_K : (lines))
#define RUNS_AT_ONCE(width) ((width) * THREADS / RUN_LENGTH(lines, along_k))
#define COPIES(width) CEIL_DIV(RUNS(lines, along_k), RUNS_AT_ONCE(width))
#define HELD_WORDS(lines, cell) (MAX(4, (lines) * TILE_K / THREADS) * (cell) / 4)

// One thread's share of the copying of an operand: the same place in every RUNS_AT_ONCE-th run.
typedef struct {
  Source from;
  int to;        // the cell of a tile to which the first copy goes
  int lines, k;  // how many lines and indices of k lie between the first copy and the operand's edges
} Feed;

// Returns whether an operand can be copied four elements at a time, or if it is complex, both parts at a time.
FUNCTION bool IsWide(Source source, int lines_present, int k, OPERAND) {
  const Index run_stride = along_k ? source.line : source.k, stride = along_k ? source.k : source.line;
  if (COMPLEX_CELLS) return ((size_t)source.at | (size_t)run_stride | (size_t)stride) % cell == 0;
  if (FORM_OF(type) == ONES) return along_k && k % 4 == 0;
  return IS_PLAIN(type) && RUN_LENGTH(lines, along_k) % 4 == 0 && stride == SIZE_OF(type) &&
         (along_k ? k : MIN(lines_present, lines)) % 4 == 0 &&
         ((size_t)source.at | (size_t)run_stride) % MIN(16, 4 * SIZE_OF(type)) == 0;
}

FUNCTION Feed StartFeed(Source source, int lines_present, int k, bool wide, OPERAND) {
  const int length = RUN_LENGTH(lines, along_k), first = wide && !COMPLEX_CELLS ? 4 * LOCAL_ID : LOCAL_ID;
  const int run = (unsigned)first / length, element = (unsigned)first % length;
  const int line = along_k ? run : element, p = along_k ? element : run;
  const Feed feed = {Advance(source, line, p), TILE_INDEX(lines, along_k, line, p), lines_present - line, k - p};
  return feed;
}

FUNCTION void NextTile(Feed* feed) { feed->from = Advance(feed->from, 0, STAGE_K), feed->k -= STAGE_K; }

typedef enum { START_COPIES, PUT_HELD, FETCH_NEXT } Action;

// Does one action for each of this thread's copies in one of `parts` parts of a tile.
FUNCTION void ForCopies(const Action action, LOCAL char* tile, Feed feed, unsigned* held, const int part,
                        const int parts, const bool wide, OPERAND) {
  if ((action == START_COPIES) != IS_ASYNC(type)) return;
  const int width = wide && !COMPLEX_CELLS ? 4 : 1, runs = RUNS(lines, along_k), stride = RUNS_AT_ONCE(width);
  const int pieces = wide ? 1 : CELL_PARTS, bytes = width * cell / pieces;
  const int runs_present = along_k ? (feed.k > 0 ? feed.lines : 0) : (feed.lines > 0 ? feed.k : 0);
  FOR_UNROLLED(int c = 0; c < COPIES(width); c++) {
    if (c * parts / COPIES(width) != part || (runs < stride && feed.to >= runs * PITCH(lines, along_k))) continue;
    LOCAL char* to = tile + (feed.to + c * stride * PITCH(lines, along_k)) * cell;
    const Source from = Advance(feed.from, along_k ? c * stride : 0, along_k ? 0 : c * stride);
    FOR_UNROLLED(int piece = 0; piece < pieces && action == START_COPIES; piece++)
      CopyAsync(to + piece * bytes, from.at + piece * bytes, PACKED || c * stride < runs_present, bytes);
    if (action == PUT_HELD) Put(to, held + c * WORDS(width, type, cell), width, type, cell);
    if (action == FETCH_NEXT)
      Fetch(held + c * WORDS(width, type, cell), from, c * stride < runs_present, width, type, cell);
  }
}

typedef struct {
  int stage_count;  // how many stages the tile has in all
  int unfilled;     // how many are yet to be filled. Further copies give zeros, but packed panels must stop at 0.
  bool wide;        // whether IsWide holds for both operands
  Feed a, b;
  unsigned a_held[HELD_WORDS(TILE_ROWS, A_CELL)], b_held[HELD_WORDS(TILE_COLUMNS, B_CELL)];
  int to_consume, to_refill;  // the offsets of two stages in the ring, in bytes
} Pipeline;

FUNCTION int NextPlace(int place) { return place < (STAGES - 1) * STAGE_BYTES ? place + STAGE_BYTES : 0; }

// Calls ForCopies for both operands, with the width as a constant.
FUNCTION void ForBoth(const Action action, Pipeline* pipeline, LOCAL char* stage, const int part, const int parts,
                      bool wide) {
#define FOR_WIDTH(wide)                                                                  \
  ForCopies(action, stage, pipeline->a, pipeline->a_held, part, parts, wide, OPERAND_A), \
      ForCopies(action, stage + A_BYTES, pipeline->b, pipeline->b_held, part, parts, wide, OPERAND_B)
  wide ? (FOR_WIDTH(true)) : (FOR_WIDTH(false));
}

// Starts one of `parts` parts of the copies that refill a stage. A kernel may spread the parts among its arithmetic.
// Elements that pass through registers are fetched a stage ahead, and all at once, since waiting for one load means
// waiting for all.
FUNCTION void Refill(Pipeline* pipeline, LOCAL char* ring, const int part, const int parts, bool wide) {
  LOCAL char* stage = ring + pipeline->to_refill;
  if (part == 0) ForBoth(PUT_HELD, pipeline, stage, 0, 1, wide), ForBoth(FETCH_NEXT, pipeline, stage, 0, 1, wide);
  if (!PACKED || pipeline->unfilled > 0) ForBoth(START_COPIES, pipeline, stage, part, parts, wide);
  if (part < parts - 1) return;
  COMMIT_COPIES();
  NextTile(&pipeline->a), NextTile(&pipeline->b);
  pipeline->unfilled--;
  pipeline->to_refill = NextPlace(pipeline->to_refill);
}

// Narrows a stretch of the launch's k to where a triangular operand has terms for a tile's lines.
FUNCTION void SkipZeros(Form form, int line, int lines, Index* first, Index* end) {
  if (FORM_OF(form.type) != TRIANGULAR) return;
  const int halved = IS_COMPLEX(form.type) & IS_B(form.type), parts = 1 + IS_COMPLEX(form.type);
  if (form.flags & BEFORE) *end = MIN(*end, (((line + lines - 1) >> halved) - form.diagonal + 1) * parts);
  else *first = MAX(*first, ((line >> halved) - form.diagonal) * parts / TILE_K * TILE_K);
}

#if COMPLEX_CELLS || IN_HALVES
// Returns the start of one of an operand's two arrays.
FUNCTION Source OneArray(Source source, bool is_second) {
  source.at = is_second ? source.second : source.first;
  if (is_second) source.line = source.second_line, source.k = source.second_k;
  return source;
}
#endif

// Returns a task's operands as StartPipeline takes them. With COMPLEX_CELLS, their k counts whole numbers.
//
// With IN_HALVES, both operands are JOINED, and each side of the join is read as a plain operand: `side` is 0 for the
// part of the slice before it, and 1 for the rest. Either may be empty. The zeros that pad the first side's last stage
// change no sum, since this is only for modes that add one product at a time.
FUNCTION Operands AsCopied(Operands from, int side) {
#if COMPLEX_CELLS || IN_HALVES
  const Index join = IN_HALVES ? -OffDiagonal(from.a, TYPE_A) : 0;
  const int k = from.k / CELL_PARTS, before = MAX(0, MIN(k, join));
  const bool is_second = IN_HALVES && side == 0;
  const Index first = from.a.p / CELL_PARTS + (is_second ? 0 : before);
  from.a = Advance(OneArray(from.a, is_second), 0, first), from.b = Advance(OneArray(from.b, is_second), 0, first);
  from.k = is_second ? before : k - before;
#endif
  return from;
}

// Sets up the pipeline for a tile, and starts to fill all but one of the ring's stages.
FUNCTION void StartPipeline(Pipeline* pipeline, const Job* job, Tile tile, Operands from, LOCAL char* ring) {
  const int rows = job->m - tile.top, columns = (job->n - tile.left) / CELL_PARTS;
  from.a = Advance(from.a, tile.top, 0);
  from.b = Advance(from.b, tile.left / CELL_PARTS, 0);
  if (PACKED) from.a.line = from.b.line = sizeof(float);  // within a panel
  if (HAS_TRIANGLE) {
    const Index start = FindPlace(job, tile.task).slice * SLICE;
    Index first = start, end = start + from.k;
    SkipZeros(job->a_form, tile.top, TILE_ROWS, &first, &end);
    SkipZeros(job->b_form, tile.left, TILE_COLUMNS, &first, &end);
    from.a = Advance(from.a, 0, first - start), from.b = Advance(from.b, 0, first - start);
    from.k = MAX(0, end - first);
  }
  pipeline->stage_count = pipeline->unfilled = CEIL_DIV(from.k, STAGE_K);
  const bool wide = PACKED || (IsWide(from.a, rows, from.k, OPERAND_A) && IsWide(from.b, columns, from.k, OPERAND_B));
  pipeline->wide = wide;
  pipeline->a = StartFeed(from.a, rows, from.k, wide, OPERAND_A);
  pipeline->b = StartFeed(from.b, columns, from.k, wide, OPERAND_B);
  ForBoth(FETCH_NEXT, pipeline, ring, 0, 1, wide);
  if (!IS_ASYNC(COPIED(TYPE_A))) NextTile(&pipeline->a);
  if (!IS_ASYNC(COPIED(TYPE_B))) NextTile(&pipeline->b);
  pipeline->to_consume = pipeline->to_refill = 0;
  FOR_ROLLED(int stage = 0; stage < STAGES - 1; stage++) Refill(pipeline, ring, 0, 1, wide);
}

// Returns the next stage, once this thread's own copies to it have arrived. The caller must then pass a barrier, after
// which the stage is complete and no thread still reads the previous stage. The caller must then call Refill, which
// reuses the previous stage's memory.
FUNCTION LOCAL const char* NextStage(Pipeline* pipeline, LOCAL char* ring) {
  const int place = pipeline->to_consume;
  AWAIT_COPIES(STAGES - 2);
  pipeline->to_consume = NextPlace(place);
  return ring + place;
}
