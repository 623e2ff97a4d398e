// Bounds the keys of a query and the rows of a block, from the filter's `products` and the facts of rows.cl.
//
// The host defines CHUNK, the number of rows in a chunk of the block, which least_bounds.cl sums up in two bounds.

#include "neighbours/ranking.cl"
#include "neighbours/rows.cl"

#define FACTOR (METRIC == SQEUCLIDEAN ? -2.0 : -1.0)

// One query's row of the filter's products, and its own terms of the bounds.
typedef struct {
  GLOBAL const char* products;
  double low, high, error, weight;
  int kind, number;
} Query;

FUNCTION Query FindQuery(const Arguments* args, Index i) {
#define OWN(which) FACT(args->query_facts, which)[i]
  const Query query = {args->products.at + i * args->products.row,
                       OWN(FACT_LOW),
                       OWN(FACT_HIGH),
                       METRIC == SQEUCLIDEAN ? 0 : args->filter_error * OWN(FACT_RADIUS),
                       METRIC == COSINE ? OWN(FACT_WEIGHT) : 1,
                       (int)OWN(FACT_KIND),
                       (int)i};
  return query;
}

// A query's least lower or upper bound in each chunk of the block, as least_bounds.cl finds them.
#define LEAST(array, i) ((GLOBAL double*)(args->array.at + (i) * args->array.row))

#if M == 1
#define VECTOR_AT(type, at) (*(at))
#else
#define VECTOR_AT(type, at) (*(const unaligned_##type*)(at))
#endif

// Returns upper or lower bounds on the keys of rows j to j + M - 1. The arrays are padded for reads past their ends.
FUNCTION doubleM Bound(const Arguments* args, const Query* query, int j, const bool above) {
  const doubleM product = METRIC == COSINE && args->products.type == FLOAT64
                              ? VECTOR_AT(double, (GLOBAL const double*)query->products + j)
                              : WIDEN(VECTOR_AT(float, (GLOBAL const float*)query->products + j));
  doubleM key = AddProduct(
      VECTOR_AT(double, FACT(args->base_facts, above ? FACT_HIGH : FACT_LOW) + j) + (above ? query->high : query->low),
      (doubleM)FACTOR, product);
  if (METRIC == SQEUCLIDEAN) return key;
  key += (above ? query->error : -query->error) * VECTOR_AT(double, FACT(args->base_facts, FACT_RADIUS) + j);
  if (METRIC == INNER_PRODUCT) return key;
  return key * query->weight * VECTOR_AT(double, FACT(args->base_facts, FACT_WEIGHT) + j) +
         (above ? 1 + 0x1p-46 : 1 - 0x1p-46);
}

// Returns the best key that rows of these two kinds can have. NaN is the worst of all keys.
FUNCTION double BestKey(int x, int y) {
  const bool has_zero = x == ALL_ZERO || y == ALL_ZERO, has_inf = x == HOLDS_INF || y == HOLDS_INF;
  if (x == HOLDS_NAN || y == HOLDS_NAN) return INFINITE - INFINITE;
  if (METRIC == SQEUCLIDEAN) return has_inf ? INFINITE : 0;
  if (METRIC == COSINE) return has_zero ? 1 : has_inf ? INFINITE - INFINITE : 0;
  return has_zero ? 0 : -INFINITE;
}

// Returns whether no later row of any kind can displace the query's worst neighbour.
FUNCTION bool IsSettled(const Query* query, Neighbour worst) {
  return !WouldEnter(BestKey(query->kind, ORDINARY), worst) && !WouldEnter(BestKey(query->kind, ALL_ZERO), worst);
}
