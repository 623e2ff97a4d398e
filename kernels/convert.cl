// CD = alpha * A, element by element: here A has the result's shape.

FUNCTION void Visit(const Job* job, const Operands* operands, Target target, int i, int j) {
  double parts[PARTS];
  UNROLL for (int part = 0; part < PARTS; part++)
    parts[part] = ReadPart(AT(operands->a.at, job->a, i, j), part, ELEMENT_OF(TYPE_A));
  StoreResult(job, &target, i, j, parts);
}

KERNEL void sdgemm_convert(PARAMETERS) { VISIT_ALL(); }
