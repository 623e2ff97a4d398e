// Applies the forms that have means (gemm/forms.cl) to a run of elements at a time.

#include "gemm/forms.cl"
#include "common/runs.cl"

#if SHAPED && DOUBLE_FACTORS

typedef RUN_OF(Index) bits_run;
#define BITS_OF_RUN(run) SAME_BITS(factor_run, bits_run, run)

// Does what AboutMean does, to each lane of a run, in place.
FUNCTION void RunAboutMeans(factor_run* run, const factor_run* means, const int form) {
  const factor_run x = *run, centred = x - *means;
  const factor_run value = form == PRESENT ? (factor_run)1 : form == SQUARED ? centred * centred : centred;
  *run = form == CENTRED ? value : SAME_BITS(bits_run, factor_run, BITS_OF_RUN(value) & CONVERT(x == x, bits_run));
}

#endif
