// Joins sums that earlier launches left in the workspace: each slice is up to 16 of them, added left to right.
//
//   a: job.k planes of doubles, each laid out as the result is
//
// With no planes it leaves beta * CD, which is all that alpha = 0 or k = 0 asks for.

KERNEL void sdgemm_fold(PARAMETERS) {
  const unsigned per_task = (unsigned)job.m * job.n;
  const Index count = (Index)per_task * job.tasks;
  for (Index index = (Index)GROUP_ID * THREADS + LOCAL_ID; index < count; index += (Index)GROUP_COUNT * THREADS) {
    const unsigned task = (unsigned)index / per_task, element = (unsigned)index % per_task;
    const int i = element / (unsigned)job.n, j = element % (unsigned)job.n;
    const Operands planes = FIND_OPERANDS(task);
    Target target = FIND_TARGET(task);

    // The running total stands to the left of every plane, so it cannot be left for the store to add.
    doubleM sum = target.carry ? ReadLanes(AT(target.carry, job.carry, i, j), 0, 1) : 0.0;
    target.carry = 0;
    for (int plane = 0; plane < planes.k; plane++)
      sum = AddDoubles(sum, ReadLanes(AT(Advance(planes.a, 0, plane).at, job.a, i, j), 0, 1));
    Store(&job, &target, i, j, sum, false);
  }
}
