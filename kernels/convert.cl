// CD = alpha * A, element by element: here A has the result's shape.

FUNCTION void Visit(const Job* job, const Operands* operands, Target target, int i, int j) {
  double parts[PARTS];
  GLOBAL const char* at = AT(operands->a.at, job->a, i, j);
#if ELEMENT_OF(TYPE_A) == EXACT
  Exact sum = *(GLOBAL const Exact*)at;
  parts[0] = Nearest(&sum);
#else
  UNROLL for (int part = 0; part < PARTS; part++) parts[part] = ReadPart(at, part, ELEMENT_OF(TYPE_A));
#endif
  StoreResult(job, &target, i, j, parts);
}

KERNEL void sdgemm_convert(PARAMETERS) { VISIT_ALL(); }
