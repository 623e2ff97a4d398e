// Adds up the Superaccumulators that the tasks of totals.cl have left for each result, and any running total. A
// work-group takes one result. Each thread adds one word of every WAYS-th Superaccumulator.
//
//   a: job->k planes, each with a Superaccumulator for every result

#include "common/superaccumulator.cl"
#include "gemm/target.cl"

#define WAYS (THREADS / SUM_WORDS)
#define JOINED_WORDS(word, x, y) ((word) < DIGITS ? (x) + (y) : (x) | (y))

KERNEL void ENTRY(PARAMETERS) {
  const Job* job = &arguments;
  LOCAL_ARRAY(memory);
  LOCAL Index* words = (LOCAL Index*)memory;
  const unsigned member = GROUP_ID / job->n / job->m;
  const int i = GROUP_ID / job->n % job->m, j = GROUP_ID % job->n, word = (unsigned)LOCAL_ID % SUM_WORDS;
  if (!IsWanted(job, i, j, 1, 1)) return;
  const Operands planes = FIND_OPERANDS(member);
  const Target target = FIND_TARGET(member);
  Index total =
      target.carry && LOCAL_ID < SUM_WORDS ? ((GLOBAL const Index*)AT(target.carry, job->carry, i, j))[word] : 0;
  const int first = LOCAL_ID < WAYS * SUM_WORDS ? (unsigned)LOCAL_ID / SUM_WORDS : planes.k;
  _Pragma("unroll 8") for (int plane = first; plane < planes.k; plane += WAYS) {
    const Index other = ((GLOBAL const Index*)AT(Advance(planes.a, 0, plane).at, job->a, i, j))[word];
    total = JOINED_WORDS(word, total, other);
  }
  words[LOCAL_ID] = total;
  MEET_IN_MEMORY();
  BARRIER();
  if (LOCAL_ID) return;

  Index carried = 0;
  FOR_UNROLLED(int d = 0; d < SUM_WORDS; d++) {
    Index sum = d < DIGITS ? carried : 0;
    FOR_UNROLLED(int way = 0; way < WAYS; way++) sum = JOINED_WORDS(d, sum, words[way * SUM_WORDS + d]);
    ((GLOBAL Index*)AT(target.cd, job->cd, i, j))[d] = d < DIGITS - 1 ? sum & DIGIT_MASK : sum;
    carried = sum >> 32;
  }
}
