// Where pack.cl and packed_cpu.cl meet. The native engine compiles them apart, so that it holds a packer for each
// type of factor and a tile for each mode, and not every pair of the two.
//
// The host defines PACK, the packer's name.

#include "gemm/forms.cl"

typedef struct {
  GLOBAL factor* at;
  int width;  // the lines in each
  int pitch;  // the factors from one to the next
} Panels;

#if NATIVE
#define PACK_LINKAGE
#else
#define PACK_LINKAGE FUNCTION
#endif

PACK_LINKAGE void PACK(Panels to, Source source, int lines, int depth, const int type);
