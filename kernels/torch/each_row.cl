// Writes to `out`, which may be `x` itself, a softmax or a norm of each row of `x`. A softmax may have a `mask`, and a
// norm a `weight` and a `bias`.
//
// A row is summed in WAYS sums: element j joins sum j % WAYS, in rising order. Sum i + WAYS / 2 is then added to
// sum i, and so on by halves. Nothing there depends on the row's length, so zeros at its end change no bit.
// On a GPU each sum has a work-item, and on a CPU one work-item holds them all.

#include "torch/functions.cl"

#define TEAM (THREADS == 1 ? 1 : WAYS)  // the number of work-items that share a row
#define HELD (WAYS / TEAM / M)          // the number of vectors of sums that each holds
#define TEAMS (THREADS / TEAM)
#define ALONG_ROW FOR_ROLLED(int j = LOCAL_ID % TEAM; j < end; j += TEAM * M)
#define GREATER(x, y) CHOOSE((x) > (y), x, y)

// Declares `result`, and sets it in the whole team to the JOIN, from `start`, of `term` over all elements j of the row.
#define REDUCE(result, JOIN, start, term)                                      \
  double result;                                                               \
  {                                                                            \
    doubleM held[HELD];                                                        \
    FOR_UNROLLED(int i = 0; i < HELD; i++) held[i] = ALL(start);               \
    ALONG_ROW {                                                                \
      const doubleM next = term;                                               \
      held[(unsigned)j / M % HELD] = JOIN(next, held[(unsigned)j / M % HELD]); \
    }                                                                          \
    JOIN_WAYS(result, JOIN)                                                    \
  }
#define BY_HALVES(count, statement)                  \
  FOR_UNROLLED(int gap = (count) / 2; gap; gap /= 2) \
    FOR_UNROLLED(int i = 0; i < gap; i++) statement;

#if THREADS == 1
#define ADD_ONE(x, y) ((x) + (y))
#define GREATER_ONE MAX
#define JOIN_WAYS(result, JOIN)                                      \
  BY_HALVES(HELD, held[i] = JOIN(held[i], held[i + gap]))            \
  double ways[M];                                                    \
  FOR_UNROLLED(int i = 0; i < M; i++) ways[i] = LANE_OF(held[0], i); \
  BY_HALVES(M, ways[i] = JOIN##_ONE(ways[i], ways[i + gap]))         \
  result = ways[0];
#else
// Each work-item joins all the team's sums for itself. It does the first two halvings as it reads, to save registers.
#define JOIN_WAYS(result, JOIN)                                                                             \
  LOCAL double* all = (LOCAL double*)shared + LOCAL_ID / TEAM * TEAM;                                       \
  BARRIER();                                                                                                \
  all[LOCAL_ID % TEAM] = held[0];                                                                           \
  BARRIER();                                                                                                \
  double ways[WAYS / 4];                                                                                    \
  FOR_UNROLLED(int i = 0; i < WAYS / 4; i++)                                                                \
    ways[i] = JOIN(JOIN(all[i], all[i + WAYS / 2]), JOIN(all[i + WAYS / 4], all[i + WAYS / 4 + WAYS / 2])); \
  BY_HALVES(WAYS / 4, ways[i] = JOIN(ways[i], ways[i + gap]))                                               \
  result = ways[0];
#endif

// Loads elements of a row with the mask applied. A mask of bools hides an element as -Inf, and any other is added.
MATH Masked(Row xs, Row mask, int j, int end) {
  const doubleM x = Load(xs, j, end, -INFINITE);
  if (mask.type == ABSENT) return x;
  const doubleM entry = Load(mask, j, end, 0);
  return mask.type == BOOL ? CHOOSE(entry == 0., -INFINITE, x) : ADD(x, entry);
}

MATH Square(doubleM x) { return MUL(x, x); }

#define START_OF(array) ((array).at + outer * (array).outer + inner * (array).inner + row * (array).row)
#define ROW_OF(array, type) MakeRow(START_OF(array), (array).element, type)

FULL_WIDTH KERNEL void ENTRY(PARAMETERS) {
  UNPACK_ARGUMENTS;
#if THREADS > 1
  LOCAL_ARRAY(shared);
#endif
  const unsigned rows = args->outers * args->inners * args->rows;
  FOR_MY_GROUPS_SHARE(turn, CEIL_DIV(rows, TEAMS)) {
    const unsigned number = (unsigned)turn * TEAMS + LOCAL_ID / TEAM, row = number % args->rows;
    const unsigned inner = number / args->rows % args->inners, outer = number / args->rows / args->inners;
    const int end = number < rows ? args->elements : 0;  // A team with no row must still come to the barriers.
    const Row xs = ROW_OF(args->x, FLOAT32);
    GLOBAL char* results = START_OF(args->out);
    const Index stride = args->out.element;

    if (args->function == CODE_OF_LAYER_NORM || args->function == CODE_OF_RMS_NORM) {
      const Row weight = ROW_OF(args->weight, FLOAT32), bias = ROW_OF(args->bias, FLOAT32);
      double mean = 0;
      if (args->function == CODE_OF_LAYER_NORM) {
        REDUCE(sum, ADD, 0., Load(xs, j, end, 0))
        mean = sum / args->elements;
      }
      REDUCE(squares, ADD, 0., Square(SUB(Load(xs, j, end, mean), mean)))
      const double variance = squares / args->elements;
      const doubleM scale = ALL(1.) / SQUARE_ROOT(ADD(variance, args->epsilon));
      ALONG_ROW {
        doubleM y = MUL(SUB(Load(xs, j, end, 0), mean), scale);
        if (args->weight.type != ABSENT) y = MUL(y, Load(weight, j, end, 0));
        if (args->bias.type != ABSENT) y = ADD(y, Load(bias, j, end, 0));
        Save(results, stride, j, end, y);
      }
    } else {
      const Row mask = ROW_OF(args->mask, args->mask.type);
      REDUCE(greatest, GREATER, -INFINITE, Masked(xs, mask, j, end))
      const double top = greatest == -INFINITE ? 0 : greatest;
      REDUCE(sum, ADD, 0., Exp(SUB(Masked(xs, mask, j, end), top)))
      if (args->function == CODE_OF_LOG_SOFTMAX) {
        const doubleM logarithm = Log(ALL(sum));
        ALONG_ROW
          Save(results, stride, j, end, SUB(SUB(Masked(xs, mask, j, end), top), logarithm));
      } else {
        const double scale = args->function == CODE_OF_SAFE_SOFTMAX && sum == 0 ? 0 : 1 / sum;
        ALONG_ROW
          Save(results, stride, j, end, MUL(Exp(SUB(Masked(xs, mask, j, end), top)), scale));
      }
    }
  }
}
