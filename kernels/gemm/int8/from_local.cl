// Multiplies a tile's panels with wgmma.cl, which reads the ring itself.
//
// After the teams comes one more warp, whose first thread fills the ring by bulk copies. Each stage has two barriers:
// `full` counts the bytes that arrive, and `empty` the warps that have finished with it. The CLUSTER work-groups
// that lie one above another need the same lines of B, so each fetches a part of them for all.

#include "gemm/int8/wgmma.cl"

#if EMULATED

FUNCTION void StartRing(LOCAL char* ring) {}
FUNCTION void LeaveRing() { BARRIER(); }

FUNCTION void MultiplyPanels(Sums* sums, Panels from, LOCAL char* ring, unsigned* turn) {
  for (int step = 0; step < from.steps; step++) {
    CopyStep(ring, from, step, 0, 1);
    COMMIT_COPIES();
    AWAIT_COPIES(0);
    BARRIER();
    for (int p = 0; p < SLAB_DEPTH && TEAM < TEAMS; p += MMA_K) Wgmma(sums->at[0][0], ring + TEAM_TOP * SLAB_DEPTH, ring + A_BYTES, p);
    BARRIER();
  }
}

#else

#define FULL(stage) (LOCAL_ADDRESS(ring) + STAGES * STAGE_BYTES + 8 * (stage))
#define EMPTY(stage) FULL(STAGES + (stage))

FUNCTION void MeetCluster() {
  if (CLUSTER > 1) asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
  else BARRIER();
}

FUNCTION void Await(unsigned barrier, unsigned turn) {
  unsigned done;
  do {
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(barrier), "r"(turn % 2) : "memory");
  } while (!done);
}

FUNCTION void Release(unsigned barrier, int group) {
  if (CLUSTER > 1)
    asm volatile("{ .reg .b32 at; mapa.shared::cluster.u32 at, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [at]; }"
                 ::"r"(barrier), "r"(group) : "memory");
  else asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

#define BULK_COPY "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"

FUNCTION void Fill(unsigned stage, unsigned full, GLOBAL const char* a, GLOBAL const char* b) {
  const unsigned mine = GROUP_ID % CLUSTER * (B_BYTES / CLUSTER);
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(full), "n"(STAGE_BYTES) : "memory");
  asm volatile(BULK_COPY " [%0], [%1], %2, [%3];" ::"r"(stage), "l"(a), "n"(A_BYTES), "r"(full) : "memory");
  if (CLUSTER > 1)
    asm volatile(BULK_COPY ".multicast::cluster [%0], [%1], %2, [%3], %4;" ::"r"(stage + A_BYTES + mine), "l"(b + mine),
                 "n"(B_BYTES / CLUSTER), "r"(full), "h"((unsigned short)((1 << CLUSTER) - 1)) : "memory");
  else asm volatile(BULK_COPY " [%0], [%1], %2, [%3];" ::"r"(stage + A_BYTES), "l"(b), "n"(B_BYTES), "r"(full) : "memory");
}

FUNCTION void StartRing(LOCAL char* ring) {
  if (LOCAL_ID < STAGES) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(FULL(LOCAL_ID)) : "memory");
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(EMPTY(LOCAL_ID)), "n"(4 * TEAMS * CLUSTER) : "memory");
    asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async;" ::: "memory");
  }
  __syncwarp();
  MeetCluster();
}

FUNCTION void LeaveRing() {
  __syncwarp();
  MeetCluster();
}

// `turn` counts the steps of all the tiles so far, so the ring runs on from one tile to the next.
FUNCTION void MultiplyPanels(Sums* sums, Panels from, LOCAL char* ring, unsigned* turn) {
  const unsigned first = *turn, end = *turn += from.steps;
  const int team = __shfl_sync(~0u, TEAM, 0);  // The assembler can then tell that a warp does not diverge on it.
  if (team < TEAMS) {
    NO_UNROLL for (unsigned step = first; step < end; step++) {
      LOCAL const char* stage = ring + step % STAGES * STAGE_BYTES;
      Await(FULL(step % STAGES), step / STAGES);
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
      UNROLL for (int p = 0; p < SLAB_DEPTH; p += MMA_K) Wgmma(sums->at[0][0], stage + team * TEAM_ROWS * SLAB_DEPTH, stage + A_BYTES, p);
      asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
      if (step > first && LANE % 32 < CLUSTER) Release(EMPTY((step - 1) % STAGES), LANE % 32);
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    UNROLL for (int e = 0; e < C_REGISTERS; e++) asm volatile("" : "+r"(sums->at[0][0][e])::"memory");
    if (LANE % 32 < CLUSTER) Release(EMPTY((end - 1) % STAGES), LANE % 32);
  } else if (LANE == 0) {
    NO_UNROLL for (unsigned step = first; step < end; step++, from.a += from.pitch, from.b += from.pitch) {
      if (step >= STAGES) Await(EMPTY(step % STAGES), step / STAGES - 1);
      Fill(LOCAL_ADDRESS(ring) + step % STAGES * STAGE_BYTES, FULL(step % STAGES), from.a, from.b);
    }
  }
}

#endif
