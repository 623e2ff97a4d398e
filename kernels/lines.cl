// What correctly-rounded knows about each line of each task: A's rows, and then B's columns.
// sdgemm/planning/workspace.py sizes them alike. Inf and NaN count as 0 here.
//
// The host defines RESIDUES: whether the sums go through int8 products (residues.cl).

#define MOST_OUTLIERS 52
#define CROWD 64

typedef struct {
  double norm;        // a power of two, at least 1.5 times the Euclidean norm
  float grid;         // the largest power of two that divides every element; Inf if all are 0
  float coarse_grid;  // the same, leaving out the three elements that need the finest
#if RESIDUES
  unsigned outliers;  // how many elements have no residues, and are carried apart
  unsigned crowded;   // in the first of every CROWD lines: whether any of them has more outliers than it can list
  unsigned short outlier[MOST_OUTLIERS];  // their places in the slice
#endif
} Line;

FUNCTION GLOBAL Line* FindLines(const Job* job, GLOBAL char* scratch, unsigned task, const bool of_b) {
  return (GLOBAL Line*)(scratch + job->lines) + (Index)task * (job->m + job->n) + (of_b ? job->m : 0);
}

FUNCTION int Exponent(double x) { return (int)(BITS_OF_DOUBLE(x) >> 52 & 2047) - 1023; }
FUNCTION double PowerOfTwo(int exponent) { return DOUBLE_FROM_BITS((Index)(exponent + 1023) << 52); }

#if RESIDUES
// Whether result (i, j) has a compensated sum, in place of residues.
FUNCTION bool IsCrowded(const Job* job, GLOBAL char* scratch, unsigned task, int i, int j) {
  return FindLines(job, scratch, task, false)[i & -CROWD].crowded | FindLines(job, scratch, task, true)[j & -CROWD].crowded;
}
#endif
