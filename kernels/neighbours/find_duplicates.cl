// Finds duplicate rows, and sets each row's fact ORIGINAL (rows.cl). That is the row that stayed in its bucket of the
// hash table, if the two have the same elements, or else the row itself. Rows with one original have one key, so a base
// full of duplicates needs few exact keys.
//
// The host defines TEAM, the number of work-items that read a row.

#include "neighbours/rows.cl"

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  LOCAL_ARRAY(memory);
  LOCAL double* shared = (LOCAL double*)memory;
  const int teams = THREADS / TEAM;
  FOR_MY_GROUPS_SHARE(share, CEIL_DIV((Index)args->rows, teams)) {
    const Index i = (Index)share * teams + LOCAL_ID / TEAM;
    GLOBAL double* original = FACT(args->facts, FACT_ORIGINAL) + i;
    const Index other = i < args->rows ? ((GLOBAL const int*)args->hash_table.at)[(unsigned)*original] : i;
    const Row x = ROW_OF(args->data, row, i), y = ROW_OF(args->data, row, other);
    const int end = other != i ? args->features : 0;
    doubleM differences = 0;
    _Pragma("unroll (THREADS > 1 ? 4 : 1)") for (int p = LOCAL_ID % TEAM * M; p < end; p += TEAM * M)
      differences += MAGNITUDE(ReadFeatures(x, p, end) - ReadFeatures(y, p, end));
    Publish(shared, &differences, 1);
    MEET_IN_MEMORY();
    if (LOCAL_ID % TEAM == 0 && i < args->rows) {
      bool is_same = true;
      for (int lane = 0; lane < TEAM * M && other != i; lane++) is_same &= shared[LOCAL_ID + lane] == 0;
      *original = is_same ? other : i;
    }
  }
}
