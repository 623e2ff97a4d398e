// Declares the CPU's packer (pack.cl) for the kernels that call it. The native engine compiles them apart, so that it
// holds a packer for each type of factor and a kernel for each mode, and not every pair of the two.
//
// The host defines PACK, the packer's name.

#include "gemm/forms.cl"

// A series of panels, each laid out as [index of k][line].
typedef struct {
  GLOBAL factor* at;
  int width;  // the number of lines in each panel
  int pitch;  // the number of factors from one panel to the next
} Panels;

#if NATIVE
#define PACK_LINKAGE
#else
#define PACK_LINKAGE FUNCTION
#endif

// Packs `lines` x `depth` factors of an operand of any type and form into as many panels as they need.
PACK_LINKAGE void PACK(Panels to, Source source, int lines, int depth, const int type);
