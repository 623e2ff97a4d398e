// Multiplies a tile's panels with wgmma.cl, whose instruction reads its operands straight from the ring in local
// memory.
//
// Besides the teams, a work-group has one more warp, whose first thread fills the ring by bulk copies. Each stage has
// two barriers: `full` counts the bytes that arrive, and `empty` the warps that have finished with the stage. The
// CLUSTER work-groups whose tiles lie one above another need the same lines of B, so each fetches a part for all.

#include "gemm/int8/wgmma.cl"

#if EMULATED

FUNCTION void StartRing(LOCAL char* ring) {}
FUNCTION void LeaveRing() { BARRIER(); }

FUNCTION void MultiplyPanels(Sums* sums, Panels from, LOCAL char* ring, unsigned* turn) {
  for (int slab = 0; slab < from.slabs; slab++) {
    CopySlab(ring, from, slab, 0, 1);
    COMMIT_COPIES();
    AWAIT_COPIES(0);
    BARRIER();
    for (int p = 0; p < SLAB_DEPTH && TEAM < TEAMS; p += MMA_K)
      Wgmma(sums->at[0][0], ring + TEAM_TOP * SLAB_DEPTH, ring + A_BYTES, p);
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

// Waits until a barrier has completed its phase number `turn`.
FUNCTION void Await(unsigned barrier, unsigned turn) {
  unsigned done;
  do {
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                 : "=r"(done)
                 : "r"(barrier), "r"(turn % 2)
                 : "memory");
  } while (!done);
}

// Tells work-group number `group` of the cluster that this warp has finished with a stage.
FUNCTION void Release(unsigned barrier, int group) {
  if (CLUSTER > 1)
    asm volatile("{ .reg .b32 at; mapa.shared::cluster.u32 at, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [at]; }"
                 :
                 : "r"(barrier), "r"(group)
                 : "memory");
  else asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

#define BULK_COPY "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"

// Starts the bulk copies that fill a stage: all of A's lines, and this work-group's part of B's.
FUNCTION void Fill(unsigned stage, unsigned full, GLOBAL const char* a, GLOBAL const char* b) {
  const unsigned mine = GROUP_ID % CLUSTER * (B_BYTES / CLUSTER);
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(full), "n"(STAGE_BYTES) : "memory");
  asm volatile(BULK_COPY " [%0], [%1], %2, [%3];" ::"r"(stage), "l"(a), "n"(A_BYTES), "r"(full) : "memory");
  if (CLUSTER > 1)
    asm volatile(BULK_COPY ".multicast::cluster [%0], [%1], %2, [%3], %4;" ::"r"(stage + A_BYTES + mine), "l"(b + mine),
                 "n"(B_BYTES / CLUSTER), "r"(full), "h"((unsigned short)((1 << CLUSTER) - 1))
                 : "memory");
  else
    asm volatile(BULK_COPY " [%0], [%1], %2, [%3];" ::"r"(stage + A_BYTES), "l"(b), "n"(B_BYTES), "r"(full) : "memory");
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

// Adds the product of a tile's panels to its sums. `turn` counts the slabs of all the tiles so far, so that the ring
// runs on from one tile to the next.
FUNCTION void MultiplyPanels(Sums* sums, Panels from, LOCAL char* ring, unsigned* turn) {
  const unsigned first = *turn, end = *turn += from.slabs;
  // The shuffle lets the assembler see that a warp does not diverge on `team`.
  const int team = __shfl_sync(~0u, TEAM, 0);
  if (team < TEAMS) {
    FOR_ROLLED(unsigned slab = first; slab < end; slab++) {
      LOCAL const char* stage = ring + slab % STAGES * STAGE_BYTES;
      Await(FULL(slab % STAGES), slab / STAGES);
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
      FOR_UNROLLED(int p = 0; p < SLAB_DEPTH; p += MMA_K)
        Wgmma(sums->at[0][0], stage + team * TEAM_ROWS * SLAB_DEPTH, stage + A_BYTES, p);
      asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
      if (slab > first && LANE % 32 < CLUSTER) Release(EMPTY((slab - 1) % STAGES), LANE % 32);
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    FOR_UNROLLED(int e = 0; e < C_REGISTERS; e++) asm volatile("" : "+r"(sums->at[0][0][e])::"memory");
    if (LANE % 32 < CLUSTER) Release(EMPTY((end - 1) % STAGES), LANE % 32);
  } else if (LANE == 0) {
    FOR_ROLLED(unsigned slab = first; slab < end; slab++, from.a += from.pitch, from.b += from.pitch) {
      if (slab >= STAGES) Await(EMPTY(slab % STAGES), slab / STAGES - 1);
      Fill(LOCAL_ADDRESS(ring) + slab % STAGES * STAGE_BYTES, FULL(slab % STAGES), from.a, from.b);
    }
  }
}

#endif
