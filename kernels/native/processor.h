// Finds which instructions the processor has, and reads and sets its floating-point controls.

#include "native/turns.h"

// A thread's rounding mode, flush-to-zero switches, traps and flags.
typedef unsigned long long Controls;

#ifdef __x86_64__

#include <cpuid.h>

#define STANDARD_CONTROLS 0x1f80  // round to nearest, keep subnormals, trap nothing
static Controls GetControls(void) { return __builtin_ia32_stmxcsr(); }
static void SetControls(Controls controls) { __builtin_ia32_ldmxcsr(controls); }
static void Pause(void) { __builtin_ia32_pause(); }

static bool HasAll(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// Returns how many of the library's instruction sets run here, counting from the oldest: SSE2, AVX2, AVX-512.
EXPORT int sdgemm_instruction_sets(void) {
  unsigned eax, ebx, ecx, edx, saved;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !HasAll(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return 1;
  __asm__("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));  // This finds which registers the system saves for a thread.
  if (!HasAll(saved, 0x06) || !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) || !HasAll(ebx, bit_AVX2)) return 1;
  return HasAll(saved, 0xe6) && HasAll(ebx, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL) ? 3 : 2;
}

// Returns a bit for each int8 unit that the processor has. sdgemm/core/int8_units.py numbers the units.
EXPORT int sdgemm_integer_units(void) {
  unsigned eax, ebx, ecx, edx, saved;
  int units = 1 << 1;
  const int sets = sdgemm_instruction_sets();
  if (sets < 2) return units;
  __asm__("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
  __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
  if (sets > 2 && HasAll(ecx, bit_AVX512VNNI))
    units |= 1 << 4 | (HasAll(edx, bit_AMXTILE | bit_AMXINT8) && HasAll(saved, 3 << 17)) << 5;
  if (eax >= 1 && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && HasAll(eax, bit_AVXVNNI)) units |= 1 << 3;
  return units;
}

// Asks for permission to use AMX, and returns whether it was given. Linux requires this, because AMX makes a process's
// signal frames larger.
EXPORT int sdgemm_allow_amx(void) {
#ifdef __linux__
  extern long syscall(long, ...);
  const long arch_prctl = 158, request_permission = 0x1023, tile_data = 18;
  return syscall(arch_prctl, request_permission, tile_data) == 0;
#else
  return 1;
#endif
}

#else

#define STANDARD_CONTROLS 0
static Controls GetControls(void) { return __builtin_arm_rsr64("fpcr"); }
static void SetControls(Controls controls) { __builtin_arm_wsr64("fpcr", controls); }
static void Pause(void) { __builtin_arm_yield(); }

EXPORT int sdgemm_instruction_sets(void) { return 1; }

EXPORT int sdgemm_integer_units(void) {
#if defined(__linux__)
  extern unsigned long getauxval(unsigned long);
  const bool has_sdot = getauxval(16) >> 20 & 1;  // AT_HWCAP, HWCAP_ASIMDDP
#elif defined(__APPLE__)
  const bool has_sdot = true;
#else
  const bool has_sdot = false;
#endif
  return 1 << 1 | has_sdot << 2;
}

#endif
