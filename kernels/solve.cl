// Forward substitution, for a diagonal block of a triangular solve: CD = A⁻¹ CD, with A lower and of up to
// MOST_ROWS rows. A work-item solves for M columns, which stay in float64 throughout.

FULL_WIDTH KERNEL void sdgemm_solve(PARAMETERS) {
  const Source matrix = FIND_OPERANDS(0).a;
  const Target target = FIND_TARGET(0);
  const int columns = job.n / PARTS;
  for (Index j = ((Index)GROUP_ID * THREADS + LOCAL_ID) * M; j < columns; j += (Index)GROUP_COUNT * THREADS * M) {
#if PARTS == 1
    const int lanes = MIN(M, columns - j);
    doubleM x[MOST_ROWS];
    for (int i = 0; i < job.m; i++) {
      doubleM rest = ReadLanes(AT(target.cd_in, job.cd_in, i, j), job.cd_in.column, lanes);
      for (int p = 0; p < i; p++) rest = MultiplyAdd(rest, (doubleM)-Read(Advance(matrix, i, p).at, ELEMENT_OF(TYPE_A)), x[p]);
      x[i] = rest / ReadFactor(Advance(matrix, i, i), TYPE_A);
      Write(&job, &target, i, j, lanes, x[i]);
    }
#else
#define ELEMENT(i, p) MakeComplex(ReadFactor(Advance(matrix, i, 2 * (p)), TYPE_A), ReadFactor(Advance(matrix, i, 2 * (p) + 1), TYPE_A))
    Complex x[MOST_ROWS];
    for (int i = 0; i < job.m; i++) {
      Complex rest = ReadComplex(AT(target.cd_in, job.cd_in, i, j));
      for (int p = 0; p < i; p++) {
        const Complex known = MultiplyComplex(ELEMENT(i, p), x[p]);
        rest = MakeComplex(rest.re - known.re, rest.im - known.im);
      }
      // The diagonal is float32, so its squared length neither overflows nor underflows in float64.
      const Complex d = ELEMENT(i, i);
      const double length = AddDoubles(MultiplyDoubles(d.re, d.re), MultiplyDoubles(d.im, d.im));
      x[i] = MultiplyComplex(rest, MakeComplex(d.re / length, -d.im / length));
      WriteComplex(&job, &target, i, j, x[i]);
    }
#endif
  }
}
