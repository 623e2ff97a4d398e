// What correctly-rounded knows about each line of each task: A's rows, and then B's columns. Inf and NaN count as 0.
//
// The host defines RESIDUES: whether the sums go through int8 products (residues.cl). A task's Lines are then
// followed by a list of outliers for each. sdgemm/planning/workspace.py sizes them alike.

#define MOST_OUTLIERS 56
#define CROWD 64
#define CROWDED 0x10000

typedef struct __attribute__((aligned(16))) {
  double norm;        // a power of two, at least 1.5 times the Euclidean norm
  short grid;         // the exponent of the largest power of two that divides every element; 128 if all are 0
  short coarse_grid;  // the same, leaving out the three elements that need the finest
  // How many elements have no residues, and are carried apart. The first of every CROWD lines also
  // gets CROWDED for each of them that has more than it can list.
  unsigned outliers;
} Line;

typedef struct { unsigned short place[MOST_OUTLIERS]; } Outliers;

FUNCTION GLOBAL Line* FindLines(const Job* job, GLOBAL char* scratch, unsigned task, const bool of_b) {
  const Index bytes = (Index)(job->m + job->n) * (sizeof(Line) + RESIDUES * sizeof(Outliers));
  return (GLOBAL Line*)(scratch + job->lines + task * bytes) + (of_b ? job->m : 0);
}

FUNCTION GLOBAL Outliers* FindOutliers(const Job* job, GLOBAL char* scratch, unsigned task, const bool of_b) {
  return (GLOBAL Outliers*)(FindLines(job, scratch, task, true) + job->n) + (of_b ? job->m : 0);
}

// Whether result (i, j) has a compensated sum, in place of residues.
FUNCTION bool IsCrowded(const Job* job, GLOBAL char* scratch, unsigned task, int i, int j) {
  return (FindLines(job, scratch, task, false)[i & -CROWD].outliers |
          FindLines(job, scratch, task, true)[j & -CROWD].outliers) >= CROWDED;
}

FUNCTION int Exponent(double x) { return (int)(BITS_OF_DOUBLE(x) >> 52 & 2047) - 1023; }
FUNCTION double PowerOfTwo(int exponent) { return DOUBLE_FROM_BITS((Index)(exponent + 1023) << 52); }
