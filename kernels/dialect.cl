// The few words in which OpenCL C and CUDA differ. Every other file is written over these.
//
// The host defines
//   THREADS      the work-group's size; grids have one dimension
//   LOCAL_BYTES  the size of the kernel's one local array
//   REGISTERS    the most that a thread may have; OpenCL is told by a build option
//   HOST_CPU     whether the kernel becomes machine code for the host's own processor
//   PTX_ARCH     the compute capability (90 for sm_90) where inline PTX compiles, else 0

#ifdef __CUDACC__

typedef long long Index;
#define KERNEL extern "C" __global__ __launch_bounds__(THREADS, MAX(1, 65536 / (REGISTERS * THREADS)))
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define LOCAL_ARRAY(name) extern __shared__ __align__(16) float name[]
#define LOCAL_ADDRESS(pointer) ((unsigned)__cvta_generic_to_shared(pointer))
#define LOCAL_ID ((int)threadIdx.x)
#define GROUP_ID ((unsigned)blockIdx.x)
#define GROUP_COUNT ((unsigned)gridDim.x)
#define BARRIER() __syncthreads()
#define FLOAT_FROM_BITS(bits) __uint_as_float(bits)

#else

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF
#ifdef __FAST_RELAXED_MATH__
#error "fast-math would change the results: remove it from the driver's build flags"
#endif

typedef long Index;
#define KERNEL __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define LOCAL_ARRAY(name) __local float name[LOCAL_BYTES / 4] __attribute__((aligned(16)))
#define LOCAL_ADDRESS(pointer) ((unsigned)(size_t)(pointer))
#define LOCAL_ID ((int)get_local_id(0))
#define GROUP_ID ((unsigned)get_group_id(0))
#define GROUP_COUNT ((unsigned)get_num_groups(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define FLOAT_FROM_BITS(bits) (((union { unsigned from; float to; }){bits}).to)

#endif

#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

// OpenCL's own prefetch() does nothing on PoCL.
#if HOST_CPU
#define PREFETCH(at) __builtin_prefetch((const void*)(size_t)(at))
#else
#define PREFETCH(at)
#endif

// Macros, because PoCL calls its built-ins as functions.
#define MIN(x, y) ((x) < (y) ? (x) : (y))
#define MAX(x, y) ((x) > (y) ? (x) : (y))
#define CEIL_DIV(x, y) (((x) + (y) - 1) / (y))
