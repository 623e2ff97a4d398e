// Keeps a query's best rows so far in order, in the arrays `keys` and `indices`, for a work-group of a GPU. `keys`
// holds the metric's values, which for the inner product are the keys negated, so a finished list is the result.

#include "neighbours/ranking.cl"

typedef struct {
  GLOBAL double* values;
  GLOBAL Index* rows;
  int length, capacity;
} List;

// Returns the list of a query that has been compared with `seen` rows.
FUNCTION List FindList(const Arguments* args, Index query, Index seen) {
  const List list = {(GLOBAL double*)(args->keys.at + query * args->keys.row),
                     (GLOBAL Index*)(args->indices.at + query * args->indices.row), (int)MIN(seen, args->ranks),
                     args->ranks};
  return list;
}

FUNCTION Neighbour At(const List* list, int place) {
  const Neighbour found = {METRIC == INNER_PRODUCT ? -list->values[place] : list->values[place], list->rows[place]};
  return found;
}

// Stores x, unless its place lies beyond the list's capacity.
FUNCTION void PutAt(const List* list, Index place, Neighbour x) {
  if (place < list->capacity) list->values[place] = METRIC == INNER_PRODUCT ? -x.key : x.key, list->rows[place] = x.row;
}

// Returns the neighbour that a row must beat to enter the list.
FUNCTION Neighbour Worst(const List* list) {
  const Neighbour nobody = {INFINITE - INFINITE, NO_ROW};
  return list->length < list->capacity ? nobody : At(list, list->length - 1);
}

// Merges a batch into the list. Each of the first `count` work-items brings one neighbour and its rank within the
// batch. Every neighbour then moves to its own rank plus the number of better ones on the other side. `places` has an
// int for each work-item.
FUNCTION void Merge(List* list, int count, Neighbour mine, int rank, LOCAL int* places) {
  int place = 0;  // how many in the list are better than `mine`
  if (LOCAL_ID < count) {
    for (int end = list->length; place < end;) {
      const int middle = place + (end - place) / 2;
      if (IsBetter(At(list, middle), mine)) place = middle + 1;
      else end = middle;
    }
    places[rank] = place;
  }
  MEET();
  MEET_IN_MEMORY();
  // Neighbours only move towards the end, so starting there overwrites none that has yet to be read.
  const int first_moved = places[0];
  for (int top = list->length; top > first_moved; top -= THREADS) {
    const int from = top - 1 - LOCAL_ID;
    const Neighbour moved = At(list, MAX(from, first_moved));
    int shift = 0;
    for (int end = count; shift < end;) {
      const int middle = (shift + end) / 2;
      if (places[middle] <= from) shift = middle + 1;
      else end = middle;
    }
    MEET_IN_MEMORY();
    if (shift) PutAt(list, (Index)from + shift, moved);
  }
  if (LOCAL_ID < count) PutAt(list, (Index)place + rank, mine);
  list->length += MIN(count, list->capacity - list->length);
  MEET_IN_MEMORY();
}
