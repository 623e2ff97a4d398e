// Hides the differences between CUDA, OpenCL C and the native engine's C behind macros. Every other kernel file is
// written with these macros, and so compiles as all three languages.
//
// The host defines
//   ENTRY        the kernel's name
//   THREADS      the work-group's size; grids have one dimension
//   LOCAL_BYTES  the size of the kernel's one local array
//   REGISTERS    the most registers that a thread may use; OpenCL gets this as a build option
//   NATIVE       whether this is C, compiled when the package is built
//   HOST_CPU     whether the kernel becomes machine code for the host's own processor, by either route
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
#define MEET_IN_MEMORY() __syncthreads()
#define CONSTANT __constant__ const
#define ATOMIC_ADD(at, x) atomicAdd(at, (unsigned)(x))
#define ATOMIC_OR(at, x) atomicOr(at, (unsigned)(x))
#define FLOAT_FROM_BITS(bits) __uint_as_float(bits)
#define BITS_OF_FLOAT(x) __float_as_uint(x)
#define DOUBLE_FROM_BITS(bits) __longlong_as_double(bits)
#define BITS_OF_DOUBLE(x) __double_as_longlong(x)

#elif NATIVE

#include "native/turns.h"

// On the native engine, a work-group is one thread of the pool, and has one work-item.
typedef long long Index;
typedef unsigned long long Unsigned64;
#define KERNEL __attribute__((noinline))  // A generated entry point passes it a copy of its struct.
#define POOL_PARAMETERS , Turns *turns, unsigned worker
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL
#define LOCAL
#define LOCAL_ARRAY(name) float name[LOCAL_BYTES / 4] __attribute__((aligned(64)))
#define LOCAL_ID 0
#define GROUP_ID worker
#define BARRIER()
#define MEET_IN_MEMORY()
#define sqrt __builtin_sqrt
#define ATOMIC_ADD(at, x) __atomic_fetch_add(at, x, __ATOMIC_RELAXED)
#define ATOMIC_OR(at, x) __atomic_fetch_or(at, x, __ATOMIC_RELAXED)
#define CONSTANT static const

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
// NVIDIA's driver keeps the first byte of local memory for itself. The array is aligned to 128 bytes there, because
// cp.async is slower when its target starts within a cache line.
#define LOCAL_ARRAY(name) __local float name[LOCAL_BYTES / 4] __attribute__((aligned(PTX_ARCH ? 128 : 16)))
#define LOCAL_ADDRESS(pointer) ((unsigned)(size_t)(pointer))
#if HOST_CPU && THREADS > 1  // PoCL 5 can wrongly assume that get_local_id(0) is the same in every work-item.
#define LOCAL_ID ((int)(get_global_id(0) % THREADS))
#else
#define LOCAL_ID ((int)get_local_id(0))
#endif
#define GROUP_ID ((unsigned)get_group_id(0))
#define GROUP_COUNT ((unsigned)get_num_groups(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#if THREADS == 1
#define MEET_IN_MEMORY()
#else
#define MEET_IN_MEMORY() barrier(CLK_GLOBAL_MEM_FENCE)
#endif
#define CONSTANT __constant
#define ATOMIC_ADD(at, x) atomic_add(at, (unsigned)(x))
#define ATOMIC_OR(at, x) atomic_or(at, (unsigned)(x))

#endif

#if !NATIVE
#define POOL_PARAMETERS
#endif

#ifndef __CUDACC__
// clang-format off
#define SAME_BITS(from_type, to_type, x) (((union { from_type from; to_type to; }){x}).to)
// clang-format on
#define FLOAT_FROM_BITS(bits) SAME_BITS(unsigned, float, bits)
#define BITS_OF_FLOAT(x) SAME_BITS(float, unsigned, x)
#define DOUBLE_FROM_BITS(bits) SAME_BITS(Index, double, bits)
#define BITS_OF_DOUBLE(x) SAME_BITS(double, Index, x)
#endif

// FOR_MY_SHARE shares out the numbers below `count` among all work-items of the launch, and FOR_MY_GROUPS_SHARE among
// its work-groups. On the native engine, the pool's threads take numbers as they come free.
#if NATIVE
#define FOR_MY_SHARE(index, count) \
  for (Index index = 0, turn_end = 0; index < turn_end || TakeTurn(turns, count, &index, &turn_end); index++)
#define FOR_MY_GROUPS_SHARE FOR_MY_SHARE
#else
#define FOR_MY_SHARE(index, count) \
  for (Index index = (Index)GROUP_ID * THREADS + LOCAL_ID; index < (count); index += (Index)GROUP_COUNT * THREADS)
#define FOR_MY_GROUPS_SHARE(index, count) for (unsigned index = GROUP_ID; index < (count); index += GROUP_COUNT)
#endif

// MEET is a barrier that vanishes if the work-group has one work-item, as on a CPU. MEET_IN_MEMORY, above, is the same
// but also orders accesses to global memory.
#if THREADS == 1
#define MEET()
#else
#define MEET() BARRIER()
#endif

#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

// These stand for `for`, in a loop that is to be unrolled fully or not at all. They hold the keyword themselves because
// clang-format cannot lay out a loop that has a macro before it.
#define FOR_UNROLLED UNROLL for
#define FOR_ROLLED NO_UNROLL for

// From sm_80 on, copies to local memory can be asynchronous (cp.async). COMMIT_COPIES closes a group of them, and
// AWAIT_COPIES waits until at most `groups_left` groups are still under way.
#if PTX_ARCH >= 80
#define COMMIT_COPIES() asm volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT_COPIES(groups_left) asm volatile("cp.async.wait_group %0;" ::"n"(groups_left) : "memory")
#else
#define COMMIT_COPIES()
#define AWAIT_COPIES(groups_left)
#endif

// These use the compiler's built-in, because OpenCL's own prefetch() does nothing on PoCL.
#if HOST_CPU
#define PREFETCH(at) __builtin_prefetch((const void*)(size_t)(at))
#define PREFETCH_TO_L2(at) __builtin_prefetch((const void*)(size_t)(at), 0, 2)
#else
#define PREFETCH(at)
#define PREFETCH_TO_L2(at)
#endif

// These are macros, because PoCL does not inline OpenCL's built-in functions.
#define MIN(x, y) ((x) < (y) ? (x) : (y))
#define MAX(x, y) ((x) > (y) ? (x) : (y))
#define ABS(x) ((x) < 0 ? -(x) : (x))
#define CEIL_DIV(x, y) (((x) + (y) - 1) / (y))

#include "shared.h"
