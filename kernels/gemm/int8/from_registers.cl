// Multiplies a tile's panels with mma_int8.cl: each team reads its operands from the ring into registers.

#include "gemm/int8/mma_int8.cl"

// A lane's share of its team's operands, for MMA_K indices of k. ReadFactors reads it from index p of a stage.
typedef struct {
  unsigned a[MMAS_DOWN][A_REGISTERS], b[MMAS_ACROSS][B_REGISTERS];
} Factors;

#if PTX_ARCH && !EMULATED

// Fills four registers of every lane with one ldmatrix. Lanes 8e to 8e + 7 give the addresses of register e's lines.
FUNCTION void LoadFour(unsigned* low, unsigned* high, LOCAL const char* line) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(low[0]), "=r"(low[1]), "=r"(high[0]), "=r"(high[1])
               : "r"(LOCAL_ADDRESS(line))
               : "memory");
}

FUNCTION void ReadFactors(Factors* to, LOCAL const char* stage, const int p) {
  const int lane = LANE % 8 * 4, e = LANE / 8;
  LOCAL const char* a = stage + IN_SLAB(TEAM_TOP + A_ROW(lane, e), p + A_K(lane, e, 0));
  LOCAL const char* b =
      stage + A_BYTES + IN_SLAB(TEAM_LEFT + e / 2 * MMA_N + B_COLUMN(lane, e % 2), p + B_K(lane, e % 2, 0));
  FOR_UNROLLED(int i = 0; i < MMAS_DOWN; i++) LoadFour(to->a[i], to->a[i] + 2, a + i * MMA_M * SLAB_DEPTH);
  FOR_UNROLLED(int j = 0; j < MMAS_ACROSS; j += 2) LoadFour(to->b[j], to->b[j + 1], b + j * MMA_N * SLAB_DEPTH);
}

#else

FUNCTION void ReadFactors(Factors* to, LOCAL const char* stage, const int p) {
  FOR_UNROLLED(int i = 0; i < MMAS_DOWN; i++)
    FOR_UNROLLED(int e = 0; e < A_REGISTERS; e++)
      to->a[i][e] =
          *(LOCAL const unsigned*)(stage + IN_SLAB(TEAM_TOP + i * MMA_M + A_ROW(LANE, e), p + A_K(LANE, e, 0)));
  FOR_UNROLLED(int j = 0; j < MMAS_ACROSS; j++)
    FOR_UNROLLED(int e = 0; e < B_REGISTERS; e++)
      to->b[j][e] = *(LOCAL const unsigned*)(stage + A_BYTES +
                                             IN_SLAB(TEAM_LEFT + j * MMA_N + B_COLUMN(LANE, e), p + B_K(LANE, e, 0)));
}

#endif

FUNCTION void MultiplyFactors(Sums* sums, const Factors* factors, LOCAL char* ring) {
  FOR_MMAS(UNROLL_MMA) Mma(sums->at[i][j], factors->a[i], factors->b[j], ring + STAGES * STAGE_BYTES);
}

// Adds the product of a tile's panels to its sums. Multiplying runs MMA_K indices behind reading, so that a team has
// work in hand when it leaves a barrier.
FUNCTION void MultiplyPanels(Sums* sums, Panels from, LOCAL char* ring, unsigned* turn) {
  FOR_ROLLED(int slab = 0; slab < STAGES - 1; slab++) {
    CopySlab(ring + slab * STAGE_BYTES, from, MIN(slab, from.slabs - 1), 0, 1);
    COMMIT_COPIES();
  }
  Factors in_hand = {{{0}}, {{0}}};
  int to_read = 0, to_refill = (STAGES - 1) * STAGE_BYTES;
  FOR_ROLLED(int slab = 0; slab < from.slabs; slab++) {
    AWAIT_COPIES(STAGES - 2);
    BARRIER();
    UNROLL_MMA for (int part = 0; part < SLAB_DEPTH / MMA_K; part++) {
      Factors next;
      ReadFactors(&next, ring + to_read, part * MMA_K);
      CopySlab(ring + to_refill, from, MIN(slab + STAGES - 1, from.slabs - 1), part, SLAB_DEPTH / MMA_K);
      MultiplyFactors(sums, &in_hand, ring);
      in_hand = next;
    }
    COMMIT_COPIES();
    to_refill = to_read;
    to_read = to_read < (STAGES - 1) * STAGE_BYTES ? to_read + STAGE_BYTES : 0;
  }
  MultiplyFactors(sums, &in_hand, ring);
}

FUNCTION void StartRing(LOCAL char* ring) {}

FUNCTION void LeaveRing() {
  AWAIT_COPIES(0);
  BARRIER();
}
