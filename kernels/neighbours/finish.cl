// Makes the last changes to each query's sorted neighbours, in place.
//
// If there is an array `passed`, the queries are the base's own rows, and each has one neighbour more than is wanted.
// The query's own row is then removed, and the later neighbours move up. If it is not among them, nothing moves. Either
// way, the host leaves out the last place. `passed` counts the queries of earlier blocks, and has a copy of that count
// for each row, so that no two threads update the same one.

#include "common/arrays.cl"

KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  FOR_MY_SHARE(query, args->rows) {
    GLOBAL double* keys = (GLOBAL double*)(args->keys.at + query * args->keys.row);
    GLOBAL Index* rows = (GLOBAL Index*)(args->indices.at + query * args->indices.row);
    Index own_row = -1;
    if (args->passed.type != ABSENT) {
      GLOBAL double* passed = (GLOBAL double*)(args->passed.at + query * args->passed.row);
      own_row = (Index)*passed + query;
      *passed += args->rows;
    }
    int kept = 0;
    for (int rank = 0; rank < args->ranks; rank++) {
      if (rows[rank] == own_row) continue;
      keys[kept] = args->takes_roots ? sqrt(keys[rank]) : keys[rank];
      rows[kept++] = rows[rank];
    }
  }
}
