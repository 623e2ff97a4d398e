// Turns each query's heap into its neighbours, best first, and their keys into the metric's values.

#include "neighbours/heap.cl"

KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  FOR_MY_SHARE(query, args->rows) {
    const Heap heap = FindHeap(args, query);
    for (Index size = args->ranks; size--;) {
      Neighbour worst = At(heap, 0);
      ReplaceRoot(heap, size, At(heap, size));
      if (METRIC == INNER_PRODUCT) worst.key = -worst.key;
      PutAt(heap, size, worst);
    }
  }
}
