// Turns each query's heap into its neighbours, best first, and their keys into the metric's values.

#include "neighbours/heap.cl"

KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  FOR_MY_SHARE(query, args->rows) {
    const Heap heap = FindHeap(args, query);
    if (args->ranks <= MOST_IN_ORDER) {
      for (Index first = 0, last = args->ranks - 1; first < last; first++, last--) {
        const Neighbour worse = At(heap, first);
        PutAt(heap, first, At(heap, last)), PutAt(heap, last, worse);
      }
    } else {
      for (Index size = args->ranks; size--;) {
        const Neighbour worst = At(heap, 0);
        ReplaceRoot(heap, size, At(heap, size));
        PutAt(heap, size, worst);
      }
    }
    for (Index place = 0; METRIC == INNER_PRODUCT && place < args->ranks; place++) heap.keys[place] = -heap.keys[place];
  }
}
