// Lays out int8 operands in the scratch buffer for a CPU's integer unit. sdgemm/core/int8_units.py describes the units.
//
//   scratch:  [ Scheme | task | task | ... | each worker's sums ]
//   task:     [ plane ] or, with RESIDUES, [ a plane for each modulus | the residues of the results ]
//   plane:    [ A's panels | B's panels ], each of 16 lines, zero past the end of k
//   panel:    [ square | square | ... ]
//   square:   16 x 16 words. A word has PER_WORD indices of k: four int8 or two int16.
//
// A square is [word][line], so that a vector holds neighbouring lines. With A_BY_LINES, A's squares are [line][word].
// With A_UNSIGNED, A's bytes have 128 added. job->planes.slabs is the number of squares in a panel.

#include "gemm/arithmetic.cl"

#define SQUARE_DEPTH (16 * PER_WORD)
#define SQUARE_WORDS 256

// Returns the start of the panel that holds a line of A or of B.
FUNCTION unsigned* FindPanel(const Job* job, char* scratch, unsigned task, int plane, bool of_b, int line) {
  char* first = scratch + job->planes.start + task * job->planes.task_bytes + plane * job->planes.plane_bytes;
  return (unsigned*)first + (Index)((of_b ? job->planes.rows : 0) + line) / 16 * job->planes.slabs * SQUARE_WORDS;
}
