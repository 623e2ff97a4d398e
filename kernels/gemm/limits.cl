// Measures the most that the hardware can do, for `sdgemm bench`. The host defines LIMIT as one of these:
//
//   BANDWIDTH   each work-group reads job->k x 8 x THREADS vectors of `a`
//   ARITHMETIC  each thread does job->k x BLOCK x ROWS x VECTORS MultiplyAdds, on factors that stay in L1
//   TENSOR      each warp does job->k x BLOCK x ROWS x VECTORS matrix instructions, on registers alone

#include "gemm/arithmetic.cl"
#if LIMIT == 2
#include "gemm/gpu/mma_f64.cl"
#endif

#define BANDWIDTH 0
#define ARITHMETIC 1
#define TENSOR 2

#define FOR_TILE                         \
  FOR_UNROLLED(int r = 0; r < ROWS; r++) \
    FOR_UNROLLED(int v = 0; v < VECTORS; v++)

#if LIMIT == ARITHMETIC
typedef struct __attribute__((aligned(16))) {
  factorM b[VECTORS];
  factor a[ROWS];
} Factors;
#endif

FULL_WIDTH FUNCTION void Measure(const Job* job, GLOBAL const char* a, GLOBAL char* cd, unsigned group) {
  doubleM total = 0.0;
#if LIMIT == BANDWIDTH
  // Eight streams at once keep more loads in flight than one.
  GLOBAL const doubleM* from = (GLOBAL const doubleM*)a + (Index)group * job->k * 8 * THREADS + LOCAL_ID;
  doubleM sums[8];
  FOR_UNROLLED(int s = 0; s < 8; s++) sums[s] = 0.0;
  for (int p = 0; p < job->k; p++)
    FOR_UNROLLED(int s = 0; s < 8; s++) sums[s] += from[((Index)s * job->k + p) * THREADS];
  FOR_UNROLLED(int s = 0; s < 8; s++) total += sums[s];
#elif LIMIT == ARITHMETIC
  doubleM sums[ROWS][VECTORS];
  FOR_TILE
    sums[r][v] = 0.0;
  for (int p = 0; p < job->k; p++) {
    GLOBAL const Factors* next = (GLOBAL const Factors*)a + p % 2 * BLOCK + LOCAL_ID % 2;
    runningM running[ROWS][VECTORS];
    FOR_TILE
      running[r][v] = BeginBlock(sums[r][v]);
    _Pragma("unroll 4") for (int q = 0; q < BLOCK; q++) {
      const Factors x = next[q];
      FOR_TILE
        running[r][v] = MultiplyAdd(running[r][v], (factorM)x.a[r], x.b[v]);
    }
    FOR_TILE
      sums[r][v] = EndBlock(sums[r][v], running[r][v]);
  }
  FOR_TILE
    total += sums[r][v];
#else
  GLOBAL const float* from = (GLOBAL const float*)a + 16 * LOCAL_ID;
  double sums[ROWS][VECTORS][C_REGISTERS], x[A_REGISTERS], y[B_REGISTERS];
  FOR_UNROLLED(int e = 0; e < A_REGISTERS; e++) x[e] = from[e];
  FOR_UNROLLED(int e = 0; e < B_REGISTERS; e++) y[e] = from[8 + e];
  FOR_TILE
    FOR_UNROLLED(int e = 0; e < C_REGISTERS; e++) sums[r][v][e] = r * VECTORS + v;
  for (int p = 0; p < job->k * BLOCK; p++)
    FOR_TILE
      Mma(sums[r][v], x, y, 0);
  FOR_TILE
    FOR_UNROLLED(int e = 0; e < C_REGISTERS; e++) total += sums[r][v][e];
#endif
  ((GLOBAL doubleM*)cd)[group * THREADS + LOCAL_ID] = total;
}

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  FOR_MY_GROUPS_SHARE(group, arguments.tasks) Measure(&arguments, a, cd, group);
}
