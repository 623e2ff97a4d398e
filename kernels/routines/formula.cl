// The frame of the kernels that compute each result from up to five inputs, which have the results' shape.
// Such a kernel defines Visit. The host defines FORMULA, the name of the function that is wanted.

#include "common/each_result.cl"
#include "routines/numbers.cl"

#define FIRST AT(operands->a.at, job->a, i, j)
#define SECOND AT(operands->b.at, job->b, i, j)
#if SHAPED
#define THIRD AT(operands->a.second, job->a2, i, j)
#define FOURTH AT(operands->b.second, job->b2, i, j)
#else  // The formula has no more inputs.
#define THIRD FIRST
#define FOURTH FIRST
#endif
#define FIFTH AT(target.cd_in, job->cd_in, i, j)

#define DEFINE_FORMULA(name) FUNCTION double name(const Job* job, const Operands* operands, Target target, int i, int j)
