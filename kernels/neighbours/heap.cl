// Keeps a query's best rows so far as a binary heap, with the worst at its root, in the arrays `keys` and `indices`.

#include "neighbours/ranking.cl"

typedef struct {
  GLOBAL double* keys;
  GLOBAL Index* rows;
} Heap;

FUNCTION Heap FindHeap(const Arguments* args, Index query) {
  const Heap heap = {(GLOBAL double*)(args->keys.at + query * args->keys.row),
                     (GLOBAL Index*)(args->indices.at + query * args->indices.row)};
  return heap;
}

FUNCTION Neighbour At(Heap heap, Index place) {
  const Neighbour found = {heap.keys[place], heap.rows[place]};
  return found;
}

FUNCTION void PutAt(Heap heap, Index place, Neighbour x) { heap.keys[place] = x.key, heap.rows[place] = x.row; }

// Replaces the worst neighbour in a heap of `size` by x, which it sifts down to its place.
FUNCTION void ReplaceRoot(Heap heap, Index size, Neighbour x) {
  Index place = 0;
  for (Index child = 1; child < size; child = 2 * place + 1) {
    Neighbour worse = At(heap, child);
    if (child + 1 < size && IsBetter(worse, At(heap, child + 1))) worse = At(heap, ++child);
    if (!IsBetter(x, worse)) break;
    PutAt(heap, place, worse), place = child;
  }
  PutAt(heap, place, x);
}

// A heap of up to this many is kept in order, worst first, since the branches of an insertion are easier to predict.
#define MOST_IN_ORDER 16

// Replaces the worst of a query's `size` neighbours by x.
FUNCTION void ReplaceWorst(Heap heap, Index size, Neighbour x) {
  Index place = 0;
  if (size > MOST_IN_ORDER) {
    ReplaceRoot(heap, size, x);
    return;
  }
  for (; place + 1 < size && IsBetter(x, At(heap, place + 1)); place++) PutAt(heap, place, At(heap, place + 1));
  PutAt(heap, place, x);
}
