// Offers a block of the `base` to the sorted lists of the `queries`, on a GPU. A work-group walks along one query's row
// of the filter's `products`, STEP rows at a time. Rows that bounds.cl cannot rule out wait in a queue. When that is
// full, teams of work-items find their exact keys side by side, and the batch is merged into the list. If there are
// `least_lows` and `least_highs`, the walk takes in only the chunks that those leave in doubt.
//
// Steps follow the order of the base, but the rows of one step reach the queue in any order.
//
// The host defines DEPTH, the number of rows that a work-item bounds at once, and TEAM, the least size of a team.

#include "neighbours/bounds.cl"
#include "neighbours/exact_key.cl"
#include "neighbours/sorted_list.cl"

#define STEP (DEPTH * THREADS)
#define REMEMBERED 64  // the size of the table of known keys

// A work-group's local memory. sdgemm/neighbours/kernels.py repeats its size.
typedef struct {
  double shared[3 * THREADS];
  double keys[THREADS];  // of the rows in the queue
  double known_keys[REMEMBERED];
  int known_originals[REMEMBERED];  // the rows whose keys those are
  int queue[THREADS], originals[THREADS], places[THREADS];
  int chunks[THREADS];  // those that the walk is taking in
  unsigned counts[64];  // one for each step of a bisection
  unsigned queued, listed;
} Notes;

// Returns the double that has this place in the order of all doubles.
FUNCTION double NthDouble(Unsigned64 n) { return DOUBLE_FROM_BITS((Index)(n >> 63 ? n << 1 >> 1 : ~n)); }

// Returns a key below which the block has at least args->ranks rows, or Inf. The block's rows are dealt into STEP
// groups, and each group gives the least of its upper bounds. Bisection then finds a key with just enough of those.
FUNCTION double Ceiling(const Arguments* args, const Query* query, LOCAL Notes* notes) {
  double least[DEPTH];
  FOR_UNROLLED(int turn = 0; turn < DEPTH; turn++) least[turn] = INFINITE;
  // With enough chunks, the best row of each can stand for it.
  const bool by_chunks = args->least_highs.type != ABSENT && args->chunks / 2 >= args->ranks;
  const int count = by_chunks ? args->chunks : args->candidates;
  for (int first = LOCAL_ID; first < count; first += STEP) {
    double highs[DEPTH];
#define FOR_TURNS FOR_UNROLLED(int turn = 0, j = first; turn < DEPTH; turn++, j += THREADS)
    if (by_chunks) {
      FOR_TURNS highs[turn] = LEAST(least_highs, query->number)[MIN(j, count - 1)];
    } else {
      FOR_TURNS highs[turn] = Bound(args, query, MIN(j, count - 1), true);
    }
    FOR_TURNS least[turn] = j < count && highs[turn] < least[turn] ? highs[turn] : least[turn];
  }
  for (int bit = LOCAL_ID; bit < 64; bit += THREADS) notes->counts[bit] = 0;
  MEET();
  double ceiling = INFINITE;
  Unsigned64 below = 0;  // The doubles before this place are too low.
  bool is_tight = false;
  FOR_ROLLED(int bit = 63; bit >= 0 && !is_tight; bit--) {
    const Unsigned64 middle = below + ((Unsigned64)1 << bit);
    const double trial = NthDouble(middle - 1);
    unsigned mine = 0;
    FOR_UNROLLED(int turn = 0; turn < DEPTH; turn++) mine += least[turn] <= trial;
    if (mine) ATOMIC_ADD(notes->counts + bit, mine);
    MEET();
    const int spare = (int)notes->counts[bit] - args->ranks;
    if (spare < 0) below = middle;
    else ceiling = trial, is_tight = spare <= args->ranks / 16;
  }
  return ceiling;
}

// Lists in order those of the THREADS chunks from `first` on that may hold a key below the limit. Returns their number.
FUNCTION int ListChunks(const Arguments* args, const Query* query, int first, double limit, LOCAL Notes* notes) {
  const int chunk = first + LOCAL_ID;
  const bool is_live = chunk < args->chunks && !(LEAST(least_lows, query->number)[chunk] >= limit);
  MEET();
  notes->places[LOCAL_ID] = is_live;
  MEET();
  if (is_live || LOCAL_ID == THREADS - 1) {
    int place = 0;
    for (int other = 0; other < LOCAL_ID; other++) place += notes->places[other];
    if (is_live) notes->chunks[place] = chunk;
    if (LOCAL_ID == THREADS - 1) notes->listed = place + is_live;
  }
  MEET();
  return notes->listed;
}

// Returns the row of the block at a position of the walk.
FUNCTION int RowAt(const Arguments* args, LOCAL const Notes* notes, int position) {
  return args->least_lows.type == ABSENT ? position : notes->chunks[position / CHUNK] * CHUNK + position % CHUNK;
}

// Returns whether row j can beat `worst`, as far as its kind tells, or the known key of a row that it duplicates.
FUNCTION bool HasHope(const Arguments* args, const Query* query, LOCAL const Notes* notes, Neighbour worst,
                      Index first_row, int j) {
  const int original = (int)FACT(args->base_facts, FACT_ORIGINAL)[j], slot = original % REMEMBERED;
  const double by_kind = BestKey(query->kind, (int)FACT(args->base_facts, FACT_KIND)[j]);
  const Neighbour at_best = {notes->known_originals[slot] == original ? notes->known_keys[slot] : by_kind,
                             first_row + j};
  return IsBetter(at_best, worst);
}

// Finds the exact keys of the first `count` rows in the queue, merges them into the list of the query x, and empties
// the queue.
FUNCTION void Settle(const Arguments* args, Row x, Index first_row, int count, List* list, LOCAL Notes* notes) {
  int team = TEAM;
  while (2 * team * count <= THREADS && 4 * team < args->features) team *= 2;
  FOR_ROLLED(int first = 0; first < count; first += THREADS / team) {
    const int e = first + LOCAL_ID / team, j = notes->queue[MIN(e, count - 1)];
    const int original = (int)FACT(args->base_facts, FACT_ORIGINAL)[j];
    const double key =
        ExactKey(notes->shared, team, x, ROW_OF(args->base, candidate, j), e < count ? args->features : 0);
    if (e < count && LOCAL_ID % team == 0) notes->keys[e] = key, notes->originals[e] = original;
  }
  MEET();
  const int e = MIN(LOCAL_ID, count - 1), slot = notes->originals[e] % REMEMBERED;
  Neighbour mine = {notes->keys[e], notes->queue[e]};
  int rank = 0;
  if (LOCAL_ID < count) {
    bool has_slot = true;  // Of the rows that share a slot of the table, the best is remembered.
    for (int other = 0; other < count; other++) {
      const Neighbour rival = {notes->keys[other], notes->queue[other]};
      const bool is_better = IsBetter(rival, mine);
      rank += is_better, has_slot &= !(is_better & ((notes->originals[other] & (REMEMBERED - 1)) == slot));
    }
    if (has_slot) notes->known_originals[slot] = notes->originals[e], notes->known_keys[slot] = mine.key;
  }
  if (LOCAL_ID == 0) notes->queued = 0;
  mine.row += first_row;
  Merge(list, count, mine, rank, notes->places);
}

// Offers every row of the block to the list of the query x. The block starts at row `first_row` of the base.
FUNCTION void Select(const Arguments* args, const Query* query, List* list, Row x, Index first_row,
                     LOCAL Notes* notes) {
  for (int slot = LOCAL_ID; slot < REMEMBERED; slot += THREADS) notes->known_originals[slot] = -1;
  if (LOCAL_ID == 0) notes->queued = 0;
  MEET();
  // A batch is no larger than is useful, because duplicates within it each get an exact key.
  const int batch = MAX(THREADS / TEAM, 2 * MIN(args->ranks, THREADS / 2));
  Neighbour worst = Worst(list);
  // If rows came ever nearer, each would need an exact key. So a ceiling is found for an empty list, and otherwise
  // after a full batch. It cannot pay if one round of the teams measures the whole block.
  bool wants_ceiling = args->ranks <= STEP && args->candidates > MAX(args->ranks, THREADS / TEAM);
  double ceiling = INFINITE;
  if (wants_ceiling && worst.row == NO_ROW) ceiling = Ceiling(args, query, notes), wants_ceiling = false;

  const bool by_chunks = args->least_lows.type != ABSENT;
  int queued = 0;
  for (int chunk = 0; chunk < (by_chunks ? args->chunks : 1) && !IsSettled(query, worst); chunk += THREADS) {
    const int end = by_chunks ? CHUNK * ListChunks(args, query, chunk, Limit(worst, ceiling), notes) : args->candidates;
    for (int first = 0; first < end && !IsSettled(query, worst); first += STEP) {
      int rows[DEPTH];
      unsigned pending = 0;  // a bit for each of those rows that is neither ruled out nor queued
      FOR_UNROLLED(int turn = 0, position = first + LOCAL_ID; turn < DEPTH; turn++, position += THREADS) {
        const int j = RowAt(args, notes, MIN(position, end - 1));
        rows[turn] = MIN(j, args->candidates - 1);
        pending |= (unsigned)(position < end && j < args->candidates) << turn;
      }
      for (bool is_full = true; is_full;) {
        // Each pass is free of branches, so that its loads are under way together.
        const double limit = Limit(worst, ceiling);
        FOR_UNROLLED(int turn = 0; turn < DEPTH; turn++)
          pending &= ~((unsigned)(Bound(args, query, rows[turn], false) > limit) << turn);
        if (pending) {
          FOR_UNROLLED(int turn = 0; turn < DEPTH; turn++)
            pending &= ~((unsigned)!HasHope(args, query, notes, worst, first_row, rows[turn]) << turn);
          bool has_room = true;
          FOR_UNROLLED(int turn = 0; turn < DEPTH; turn++)
            if (has_room && pending >> turn & 1) {
              const int place = ATOMIC_ADD(&notes->queued, 1);
              has_room = place < batch;
              if (has_room) notes->queue[place] = rows[turn], pending ^= 1u << turn;
            }
        }
        MEET();
        queued = notes->queued, is_full = queued >= batch;
        MEET();
        if (is_full) {
          Settle(args, x, first_row, batch, list, notes);
          worst = Worst(list);
          if (wants_ceiling) ceiling = Ceiling(args, query, notes), wants_ceiling = false;
        }
      }
    }
  }
  if (queued) Settle(args, x, first_row, queued, list, notes);
}

KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  LOCAL_ARRAY(memory);
  FOR_MY_GROUPS_SHARE(i, args->rows) {
    const Query query = FindQuery(args, i);
    const Index seen = (Index)FACT(args->query_facts, FACT_SEEN)[i];
    List list = FindList(args, i, seen);
    if (!IsSettled(&query, Worst(&list)))
      Select(args, &query, &list, ROW_OF(args->queries, row, i), seen, (LOCAL Notes*)memory);
    MEET();
    MEET_IN_MEMORY();
    if (LOCAL_ID == 0) FACT(args->query_facts, FACT_SEEN)[i] = (double)(seen + args->candidates);
  }
}
