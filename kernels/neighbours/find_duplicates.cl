// Finds duplicate rows, and sets each row's fact ORIGINAL (rows.cl). That is the row that stayed in its bucket of the
// hash table, if the two have the same elements, or else the row itself. Rows with one original have one key, so a base
// full of duplicates needs few exact keys.

#include "neighbours/rows.cl"

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
  LOCAL_ARRAY(memory);
  LOCAL double* shared = (LOCAL double*)memory;
  FOR_MY_GROUPS_SHARE(i, args->rows) {
    GLOBAL double* original = FACT(args->facts, FACT_ORIGINAL) + i;
    const int other = ((GLOBAL const int*)args->hash_table.at)[(unsigned)*original];
    const Row x = ROW_OF(args->data, row, i), y = ROW_OF(args->data, row, other);
    doubleM differences = 0;
    for (int p = LOCAL_ID * M; p < args->features && other != i; p += LANES)
      differences += MAGNITUDE(ReadFeatures(x, p, args->features) - ReadFeatures(y, p, args->features));
    Publish(shared, &differences, 1);
    if (LOCAL_ID) continue;
    bool is_same = true;
    for (int lane = 0; lane < LANES && other != i; lane++) is_same &= shared[lane] == 0;
    *original = is_same ? other : i;
  }
}
