// What every kernel is told, and how it finds its operands. sdgemm/core/launch.py packs the Job.
//
// A launch is a list of tasks. A task is one product of the batch over one slice of k:
//
//   task = (outer * job.inner + inner) * job.slices + slice
//
// A slice is SLICE indices long: one segment, so that no product kernel knows how segments are joined.

typedef struct { Index row, column, k, inner, outer; } Strides;  // in bytes; a result's `k` is per slice

typedef struct {
  double alpha, beta;
  struct { Index a, b, carry, cd_in, cd, c, scratch, table; } offset;  // in bytes, into each buffer
  Strides a, b, carry, cd_in, cd, c;
  int m, n, k;
  int inner, slices, tasks;
  int block_rows, block_columns, block_depth;  // cache blocks, for the kernels that have them
  int listed;                                  // which parts of the table apply
} Job;

// A batch whose members lie anywhere has a table: one Entry for each member, with offsets in bytes.
typedef struct { double alpha, beta; Index a, b, cd, c; } Entry;
#define LISTED_OPERANDS 1
#define LISTED_RESULTS 2

// A buffer that a launch does not use is null.
#define PARAMETERS                                                                                   \
  const Job job, GLOBAL const char *a, GLOBAL const char *b, GLOBAL const char *carry,               \
      GLOBAL const char *cd_in, GLOBAL char *cd, GLOBAL char *c, GLOBAL char *scratch,               \
      GLOBAL const char *table

typedef struct { unsigned slice, inner, outer; } Place;

FUNCTION Place FindPlace(const Job* job, unsigned task) {
  const unsigned member = task / (unsigned)job->slices;
  const Place place = {task % (unsigned)job->slices, member % (unsigned)job->inner, member / (unsigned)job->inner};
  return place;
}

FUNCTION Index Displacement(Strides strides, Place place, Index steps_per_slice) {
  return place.outer * strides.outer + place.inner * strides.inner + place.slice * steps_per_slice * strides.k;
}

FUNCTION GLOBAL const Entry* FindEntry(const Job* job, GLOBAL const char* table, Place place) {
  return (GLOBAL const Entry*)(table + job->offset.table) + place.inner;
}

// An operand as lines along k: the rows of A, or the columns of B.
typedef struct { GLOBAL const char* at; Index line, k; } Source;

typedef struct { Source a, b; int k; } Operands;

FUNCTION Operands FindOperands(const Job* job, GLOBAL const char* a, GLOBAL const char* b,
                               GLOBAL const char* table, unsigned task) {
  const Place place = FindPlace(job, task);
  Index to_a = job->offset.a + Displacement(job->a, place, SLICE);
  Index to_b = job->offset.b + Displacement(job->b, place, SLICE);
  if (job->listed & LISTED_OPERANDS) {
    to_a += FindEntry(job, table, place)->a;
    to_b += FindEntry(job, table, place)->b;
  }
  const Operands operands = {{a + to_a, job->a.row, job->a.k},
                             {b + to_b, job->b.column, job->b.k},
                             MIN(SLICE, job->k - (int)place.slice * SLICE)};
  return operands;
}
#define FIND_OPERANDS(task) FindOperands(&job, a, b, table, task)

FUNCTION Source Advance(Source source, Index lines, Index k) {
  source.at += lines * source.line + k * source.k;
  return source;
}
