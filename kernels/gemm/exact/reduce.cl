// Reduces M numbers at a time to their residues (moduli.cl), from -128 to 127, with no float64 and no division. MODE
// must be INTEGER.

#include "gemm/exact/moduli.cl"
#include "gemm/int8/dot4.cl"

#if M == 1
typedef int intM;
#define FLOATS_OF(bits) FLOAT_FROM_BITS(bits)
#define BITS_OF(floats) BITS_OF_FLOAT(floats)
#define WHERE(holds, yes, no) ((holds) ? (yes) : (no))
#else
#define FLOATS_OF(bits) SAME_BITS(unsignedM, floatM, bits)
#define BITS_OF(floats) SAME_BITS(floatM, unsignedM, floats)
#define WHERE(holds, yes, no) (((unsignedM)(holds) & (yes)) | (~(unsignedM)(holds) & (no)))
#endif

// A small integer that is added to this float appears in its low bits. That converts between integer and float with no
// conversion instruction.
#define ROUNDER 0x1.8p23f
#define ROUNDER_BITS 0x4b400000u

// Returns a number's residue, in the low byte. `x` is ROUNDER_BITS plus the number, which is below 2^19 in size.
FUNCTION unsignedM Reduce(unsignedM x, Modulus modulus) {
  const floatM quotient = MultiplyAdd((floatM)ROUNDER, FLOATS_OF(x) - ROUNDER, (floatM)modulus.inverse);
  return x - BITS_OF(quotient) * modulus.value;
}

// Returns the residue of an int32, in the low byte.
FUNCTION unsignedM ResidueOfSum(unsignedM sum, Modulus modulus) {
  return Reduce(Dot4((unsignedM)(ROUNDER_BITS + modulus.of_bias[0]), sum ^ 0x80000000u, modulus.of_bytes[0]), modulus);
}

// An element in units of its line, in 2 or 3 words, with the top bit flipped so that it is positive. `outlier` is 1 for
// an outlier, 1 + NOT_FINITE for Inf or NaN, and otherwise 0.
typedef struct {
  unsignedM word[3], outlier;
} Integer;

// Returns x / 2^unit, rounded toward zero, in `words` words.
FUNCTION Integer ToInteger(floatM x, intM unit, const int words) {
  const unsignedM bits = BITS_OF(x), field = bits >> 23 & 255, zero = 0, negative = (unsignedM)((intM)bits >> 31);
  const unsignedM size = (bits & 0x7fffff) | WHERE(field != 0, zero + 0x800000, zero);
  const intM shift = (intM)WHERE(field != 0, field, zero + 1) - 150 - unit;
  const unsignedM down = WHERE(shift < -24 | field == 255, zero + 24, WHERE(shift < 0, (unsignedM)-shift, zero));
  const unsignedM up = WHERE(shift < 0, zero, (unsignedM)shift), kept = size >> down;
  const intM value = (intM)((kept ^ negative) - negative);
  const unsignedM low = (unsignedM)value << (up & 31), high = (unsignedM)(value >> 1 >> (intM)(31 - (up & 31)));
  Integer integer;
  integer.word[0] = WHERE(up < 32, low, zero);
  integer.word[1] = WHERE(up < 32, high, WHERE(up < 64, low, zero));
  integer.word[2] = WHERE(up < 32, (unsignedM)(value >> 31), WHERE(up < 64, high, low));
  integer.word[words - 1] ^= 0x80000000u;
  integer.outlier = WHERE(field == 255, zero + 1 + NOT_FINITE, WHERE(kept << down != size, zero + 1, zero));
  return integer;
}

FUNCTION unsignedM ResidueOfInteger(const Integer* x, Modulus modulus, const int words) {
  unsignedM sum = ROUNDER_BITS + modulus.of_bias[words - 1];
  FOR_UNROLLED(int w = 0; w < words; w++) sum = Dot4(sum, x->word[w], modulus.of_bytes[w]);
  return Reduce(sum, modulus);
}

// Adds outliers to a line's count, and to its list while that has room. `which` has a bit for each index of k from p
// on, which is set for an outlier. `weight` is the sum of their Integer.outlier.
FUNCTION void ListOutliers(const Job* job, GLOBAL char* scratch, unsigned task, bool of_b, int line, int p,
                           unsigned which, unsigned weight) {
  unsigned place = ATOMIC_ADD(&FindLines(job, scratch, task, of_b)[line].outliers, weight) % NOT_FINITE;
  FOR_ROLLED(; which && place < job->exact.list_length; which >>= 1, p++)
    if (which & 1) FindOutliers(job, scratch, task, of_b, line)[place++] = p;
}
