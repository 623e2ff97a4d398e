// Dot products: results so small that only the batch and the slices of k offer work to share out.
// A work-item walks SUMS_PER_THREAD unrelated sums at once, so that one's adds hide the latency of another's.

FUNCTION doubleM AddBlock(doubleM sum, Operands operands, int first, const int count) {
  runningM running = BeginBlock(sum);
  for (int p = first; p < first + count; p++)
    running = MultiplyAdd(running, (factor)Read(Advance(operands.a, 0, p).at, TYPE_A),
                          (factor)Read(Advance(operands.b, 0, p).at, TYPE_B));
  return EndBlock(sum, running);
}

KERNEL void sdgemm_thin(PARAMETERS) {
  const unsigned per_task = (unsigned)job.m * job.n;
  const Index count = (Index)per_task * job.tasks, step = (Index)GROUP_COUNT * THREADS * SUMS_PER_THREAD;
  for (Index first = ((Index)GROUP_ID * THREADS + LOCAL_ID) * SUMS_PER_THREAD; first < count; first += step) {
    Operands operands[SUMS_PER_THREAD];
    doubleM sums[SUMS_PER_THREAD];
    int common = SLICE;
    UNROLL for (int s = 0; s < SUMS_PER_THREAD; s++) {
      const unsigned index = MIN(first + s, count - 1), element = index % per_task;
      operands[s] = FIND_OPERANDS(index / per_task);
      operands[s].a = Advance(operands[s].a, element / (unsigned)job.n, 0);
      operands[s].b = Advance(operands[s].b, element % (unsigned)job.n, 0);
      common = MIN(common, operands[s].k / BLOCK * BLOCK);
      sums[s] = 0.0;
    }

    for (int p = 0; p < common; p += BLOCK)
      UNROLL for (int s = 0; s < SUMS_PER_THREAD; s++) sums[s] = AddBlock(sums[s], operands[s], p, BLOCK);

    UNROLL for (int s = 0; s < SUMS_PER_THREAD; s++) {
      if (first + s >= count) continue;
      for (int p = common; p < operands[s].k; p += BLOCK)
        sums[s] = AddBlock(sums[s], operands[s], p, MIN(BLOCK, operands[s].k - p));
      const unsigned index = first + s, element = index % per_task;
      const Target target = FIND_TARGET(index / per_task);
      Store(&job, &target, element / (unsigned)job.n, element % (unsigned)job.n, sums[s], false);
    }
  }
}
