// Defines the order of a query's neighbours.

#include "common/arrays.cl"

#define NO_ROW 0x7fffffffffffffff  // the row of a neighbour that has yet to be found

typedef struct {
  double key;
  Index row;
} Neighbour;

// Returns whether x ranks before y. NaN comes last, and of equal keys the lower index comes first.
FUNCTION bool IsBetter(Neighbour x, Neighbour y) {
  const bool x_is_nan = x.key != x.key, y_is_nan = y.key != y.key;
  return x_is_nan != y_is_nan ? y_is_nan : x.key < y.key || (!(x.key > y.key) && x.row < y.row);
}

// Returns whether a key would displace the worst neighbour, if it came from a later row than that.
FUNCTION bool WouldEnter(double key, Neighbour worst) {
  const Neighbour later = {key, NO_ROW - 1};
  return IsBetter(later, worst);
}

// Returns the key beyond which no row can enter. Until there is one it returns NaN, which rules nothing out.
FUNCTION double Limit(Neighbour worst, double ceiling) {
  return ceiling < INFINITE && !(worst.key < ceiling) ? ceiling : worst.key;
}
