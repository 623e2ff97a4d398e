// Chooses the Scheme of a product by residues (moduli.cl) from the survey's Lines: the fewest moduli that leave at most
// three outliers in any line. It also clears the counts of doubts (residue_tiles.cl). It runs as one work-group.

#include "gemm/exact/moduli.cl"

KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  LOCAL_ARRAY(memory);
  LOCAL int* needs = (LOCAL int*)memory;
  scratch += job->offset.scratch;
  const unsigned tiles = job->tasks / job->slices * ResidueTileOf(job, job->planes.rows, 0);
  for (unsigned tile = LOCAL_ID; tile < tiles; tile += THREADS) FindDoubtCount(job, scratch, 0, 0, 0)[tile] = 0;

  const unsigned per_task = job->m + job->n;
  int bits[4] = {0, 0, 0, 0};  // the bits that A and B need, first without their outliers and then with them
  _Pragma("unroll 8") for (unsigned line = LOCAL_ID; line < per_task * job->tasks; line += THREADS) {
    const Line facts = FindLines(job, scratch, line / per_task, false)[line % per_task];
    FOR_UNROLLED(int e = 0; e < 4; e++)
      if (e % 2 == (line % per_task >= job->m))
        bits[e] = MAX(bits[e], Exponent(facts.norm) - (e < 2 ? facts.coarse_grid : facts.grid));
  }
  FOR_UNROLLED(int e = 0; e < 4; e++) needs[4 * LOCAL_ID + e] = bits[e];
  MEET();
  if (LOCAL_ID < 16)
    for (int thread = LOCAL_ID + 16; thread < THREADS; thread += 16)
      FOR_UNROLLED(int e = 0; e < 4; e++) needs[4 * LOCAL_ID + e] = bits[e] = MAX(bits[e], needs[4 * thread + e]);
  MEET();
  if (LOCAL_ID) return;

  for (int thread = 1; thread < MIN(16, THREADS); thread++)
    FOR_UNROLLED(int e = 0; e < 4; e++) bits[e] = MAX(bits[e], needs[4 * thread + e]);
  int a_bits = bits[0], b_bits = bits[1];
  // If even all the moduli are too few, an operand that needs less than half of their bits still gets what it needs.
  const int most = capacities[MOST_MODULI - 1];
  a_bits = MIN(MIN(a_bits, MOST_BITS), MAX(most / 2, most - b_bits));
  b_bits = MIN(MIN(b_bits, MOST_BITS), most - a_bits);
  int count = 1;
  while (capacities[count - 1] < a_bits + b_bits) count++;
  // Where sums are short, outliers cost a GPU more than one more modulus does, which makes them 16 times as rare.
  count += !HOST_CPU && job->k <= 4096 && count < MOST_MODULI && capacities[count - 1] < bits[2] + bits[3];
  // Spare bits are shared between the operands, which leaves fewer outliers.
  const int spare = (capacities[count - 1] - a_bits - b_bits) / 2, mirrored = IsMirrored(job, a, b);
  Scheme scheme = {count, {MIN(MOST_BITS, a_bits + spare), MIN(MOST_BITS, b_bits + spare)}, mirrored};
  if (mirrored) scheme.bits[1] = scheme.bits[0];
  *(GLOBAL Scheme*)scratch = scheme;
}
