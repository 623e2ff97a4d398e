// Dot products: results so small that only the batch and the slices of k offer work to share out.
// The M lanes of a work-item's doubleM are M unrelated sums, each with operands of its own.

#define FOR_LANES UNROLL for (int s = 0; s < M; s++)

// Adds terms `first` to `end` of every lane. If `checked`, a lane that has ended gets zeros.
FUNCTION sumM AddTerms(sumM sum, const Operands* lanes, int first, int end, const bool checked) {
  for (; first < end; first += BLOCK) {
    runningM running = BeginBlock(sum);
    for (int p = first; p < (checked ? MIN(first + BLOCK, end) : first + BLOCK); p++) {
      factorM x, y;
      FOR_LANES {
        const bool present = !checked || p < lanes[s].k;
        LANE_OF(x, s) = present ? ReadFactor(Advance(lanes[s].a, 0, p), TYPE_A) : 0;
        LANE_OF(y, s) = present ? ReadFactor(Advance(lanes[s].b, 0, p), TYPE_B) : 0;
      }
      running = MultiplyAdd(running, x, y);
    }
    sum = EndBlock(sum, running);
  }
  return sum;
}

// The same from the start, for operands without gaps. `end` is a multiple of BLOCK.
FUNCTION sumM AddGaplessTerms(sumM sum, const Operands* lanes, int end) {
#if M == 4
  for (int first = 0; first < end; first += BLOCK) {
    FOR_LANES {
      PREFETCH(lanes[s].a.at + (first + 32 * BLOCK) * SIZE_OF(TYPE_A));
      PREFETCH(lanes[s].b.at + (first + 32 * BLOCK) * SIZE_OF(TYPE_B));
    }
    runningM running = BeginBlock(sum);
    UNROLL for (int p = 0; p < BLOCK; p += 4) {
      four_floats x[4], y[4];
      FOR_LANES {
        x[s] = ReadFour(lanes[s].a.at + (Index)(first + p) * SIZE_OF(TYPE_A), TYPE_A);
        y[s] = ReadFour(lanes[s].b.at + (Index)(first + p) * SIZE_OF(TYPE_B), TYPE_B);
      }
      TransposeFour(x);
      TransposeFour(y);
      UNROLL for (int q = 0; q < 4; q++) running = MultiplyAdd(running, TO_FACTOR(x[q]), TO_FACTOR(y[q]));
    }
    sum = EndBlock(sum, running);
  }
#else
  Operands gapless[M];
  FOR_LANES {
    gapless[s] = lanes[s];
    gapless[s].a.k = SIZE_OF(TYPE_A), gapless[s].b.k = SIZE_OF(TYPE_B);  // As constants, they cost no arithmetic.
  }
  sum = AddTerms(sum, gapless, 0, end, false);
#endif
  return sum;
}

FULL_WIDTH KERNEL void sdgemm_thin(PARAMETERS) {
  const unsigned per_task = (unsigned)job.m * job.n;
  const Index count = (Index)per_task * job.tasks, step = (Index)GROUP_COUNT * THREADS * M;
  for (Index first = ((Index)GROUP_ID * THREADS + LOCAL_ID) * M; first < count; first += step) {
    Operands lanes[M];
    doubleM offsets;
    int shortest = SLICE, longest = 0;
    FOR_LANES {
      const unsigned index = MIN(first + s, count - 1), element = index % per_task;
      const int i = element / (unsigned)job.n, j = element % (unsigned)job.n;
      const Target target = FIND_TARGET(index / per_task);
      const doubleM offset = Offset(&job, &target, i, j);
      LANE_OF(offsets, s) = LANE_OF(offset, 0);
      lanes[s] = FIND_OPERANDS(index / per_task);
      lanes[s].a = Advance(lanes[s].a, i, 0);
      lanes[s].b = Advance(lanes[s].b, j, 0);
      shortest = MIN(shortest, lanes[s].k);
      longest = MAX(longest, lanes[s].k);
    }

    const int common = shortest / BLOCK * BLOCK;
    const bool gapless = !SHAPED && job.a.k == SIZE_OF(TYPE_A) && job.b.k == SIZE_OF(TYPE_B);
    sumM sum = StartSum(offsets);
    sum = gapless ? AddGaplessTerms(sum, lanes, common) : AddTerms(sum, lanes, 0, common, false);
    sum = AddTerms(sum, lanes, common, longest, true);

    for (int s = 0; s < M && first + s < count; s++) {
      const unsigned index = first + s, element = index % per_task;
      const int i = element / (unsigned)job.n, j = element % (unsigned)job.n;
      const Target target = FIND_TARGET(index / per_task);
      StoreLanes(&job, &target, i, j, 1, SpreadLane(sum, s));
    }
  }
}
