// The few words in which OpenCL C and CUDA differ. Every other file is written over these.
//
// The host defines
//   THREADS      the work-group's size; grids have one dimension
//   LOCAL_BYTES  the size of the kernel's one local array
//   REGISTERS    the most that a thread may have; OpenCL is told by a build option
//   HOST_CPU     whether the kernel becomes machine code for the host's own processor
//   VECTOR_WIDTH how many doubles a vector register holds
//   PTX_ARCH     the compute capability (90 for sm_90) where inline PTX compiles, else 0

#ifdef __CUDACC__

typedef long long Index;
typedef unsigned long long Unsigned64;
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
#define CONSTANT __constant__ const
#define ATOMIC_ADD(at, x) atomicAdd(at, (unsigned)(x))
#define FLOAT_FROM_BITS(bits) __uint_as_float(bits)
#define BITS_OF_FLOAT(x) __float_as_uint(x)
#define DOUBLE_FROM_BITS(bits) __longlong_as_double(bits)
#define BITS_OF_DOUBLE(x) __double_as_longlong(x)

#else

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF
#ifdef __FAST_RELAXED_MATH__
#error "fast-math would change the results: remove it from the driver's build flags"
#endif

typedef long Index;
typedef unsigned long Unsigned64;
#define KERNEL __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
// NVIDIA's driver keeps the first byte of local memory, and cp.async is slower to a ring that starts within a line.
#define LOCAL_ARRAY(name) __local float name[LOCAL_BYTES / 4] __attribute__((aligned(PTX_ARCH ? 128 : 16)))
#define LOCAL_ADDRESS(pointer) ((unsigned)(size_t)(pointer))
#define LOCAL_ID ((int)get_local_id(0))
#define GROUP_ID ((unsigned)get_group_id(0))
#define GROUP_COUNT ((unsigned)get_num_groups(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define CONSTANT __constant
#define ATOMIC_ADD(at, x) atomic_add(at, (unsigned)(x))
#define SAME_BITS(from_type, to_type, x) (((union { from_type from; to_type to; }){x}).to)
#define FLOAT_FROM_BITS(bits) SAME_BITS(unsigned, float, bits)
#define BITS_OF_FLOAT(x) SAME_BITS(float, unsigned, x)
#define DOUBLE_FROM_BITS(bits) SAME_BITS(Index, double, bits)
#define BITS_OF_DOUBLE(x) SAME_BITS(double, Index, x)

#endif

#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

// From sm_80 on, copies to local memory can go by cp.async, and have then arrived only after AWAIT_COPIES.
#if PTX_ARCH >= 80
#define COMMIT_COPIES() asm volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT_COPIES(groups_left) asm volatile("cp.async.wait_group %0;" ::"n"(groups_left) : "memory")
#else
#define COMMIT_COPIES()
#define AWAIT_COPIES(groups_left)
#endif

// OpenCL's own prefetch() does nothing on PoCL.
#if HOST_CPU
#define PREFETCH(at) __builtin_prefetch((const void*)(size_t)(at))
#else
#define PREFETCH(at)
#endif

// Macros, because PoCL calls its built-ins as functions.
#define MIN(x, y) ((x) < (y) ? (x) : (y))
#define MAX(x, y) ((x) > (y) ? (x) : (y))
#define ABS(x) ((x) < 0 ? -(x) : (x))
#define CEIL_DIV(x, y) (((x) + (y) - 1) / (y))
