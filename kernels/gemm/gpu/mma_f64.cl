// Defines Mma, NVIDIA's float64 matrix instruction: C += A x B, with A MMA_M x MMA_K, B MMA_K x 8 and C MMA_M x 8. It
// adds its products left to right, which sdgemm/gemm/planning/first_use.py checks on each device.
//
// All 32 lanes of a warp must call it together, and they hold the operands in registers. With g = lane / 4 and t = lane
// % 4, the layout for m16n8k8 is:
//
//        A      k = t   k = t + 4          B          column g         C        column 2t   2t + 1
//     row g     a[0]      a[2]          k = t           b[0]        row g         c[0]       c[1]
//     row g + 8 a[1]      a[3]          k = t + 4       b[1]        row g + 8     c[2]       c[3]
//
// m8n8k4 (sm_80) is the top left corner of each; m16n8k4 and m16n8k16 (sm_90) have fewer or more indices of k.

#include "gemm/arithmetic.cl"

#define MMA_N 8
#define A_REGISTERS (MMA_M * MMA_K / 32)
#define B_REGISTERS (MMA_K / 4)
#define C_REGISTERS (MMA_M / 4)

// The position in its matrix of the element that a lane holds in register e.
#define A_ROW(lane, e) ((lane) / 4 + (e) % (MMA_M / 8) * 8)
#define A_K(lane, e) ((lane) % 4 + (e) / (MMA_M / 8) * 4)
#define B_K(lane, e) ((lane) % 4 + (e) * 4)
#define B_COLUMN(lane) ((lane) / 4)
#define C_ROW(lane, e) ((lane) / 4 + (e) / 2 * 8)
#define C_COLUMN(lane, e) ((lane) % 4 * 2 + (e) % 2)

#if !EMULATED

#define UNROLL_MMA UNROLL

FUNCTION void Mma(double* c, const double* a, const double* b, LOCAL double* exchange) {
#if MMA_M == 8
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1},{%2},{%3},{%0,%1};"
               : "+d"(c[0]), "+d"(c[1])
               : "d"(a[0]), "d"(b[0]));
#elif MMA_K == 4
  asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3},{%4,%5},{%6},{%0,%1,%2,%3};"
               : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
               : "d"(a[0]), "d"(a[1]), "d"(b[0]));
#elif MMA_K == 8
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
               : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
               : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#else
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 "
               "{%0,%1,%2,%3},{%4,%5,%6,%7,%8,%9,%10,%11},{%12,%13,%14,%15},{%0,%1,%2,%3};"
               : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
               : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(a[4]), "d"(a[5]), "d"(a[6]), "d"(a[7]), "d"(b[0]),
                 "d"(b[1]), "d"(b[2]), "d"(b[3]));
#endif
}

#else

// Each unrolled copy of the emulation's barriers would cost PoCL seconds to compile.
#define UNROLL_MMA NO_UNROLL

// Emulates the instruction on any device, with the same layout. The lanes pass their operands through `exchange`, which
// has (MMA_M + MMA_N) x MMA_K doubles for each warp. The whole work-group must call it together.
FUNCTION void Mma(double* c, const double* a, const double* b, LOCAL double* exchange) {
  const int lane = LOCAL_ID % 32;
  LOCAL double* rows = exchange + LOCAL_ID / 32 * (MMA_M + MMA_N) * MMA_K;
  LOCAL double* columns = rows + MMA_M * MMA_K;
  FOR_UNROLLED(int e = 0; e < A_REGISTERS; e++) rows[A_ROW(lane, e) * MMA_K + A_K(lane, e)] = a[e];
  FOR_UNROLLED(int e = 0; e < B_REGISTERS; e++) columns[B_COLUMN(lane) * MMA_K + B_K(lane, e)] = b[e];
  BARRIER();
  FOR_UNROLLED(int e = 0; e < C_REGISTERS; e++)
    FOR_UNROLLED(int p = 0; p < MMA_K; p++)
      c[e] = MultiplyAdd(c[e], rows[C_ROW(lane, e) * MMA_K + p], columns[C_COLUMN(lane, e) * MMA_K + p]);
  BARRIER();
}

#endif
