/* Radix 2^25.5 for p = 2^255 - 19, shared by the scalar and the NEON code.
 *
 * An element is ten signed limbs of 26 and 25 bits in turn. Its size is the largest ratio of a
 * limb to half that limb's range, so to 2^25 or 2^24:
 *
 *   - a product has size 1.01, and an element made from words has size 2;
 *   - sums and differences are not carried, so sizes add;
 *   - the second factor of a product, or what is squared, may have size 3.3, since 19 times an
 *     even limb and 38 times an odd one must fit 32 bits;
 *   - the first factor may have size 8: a column is then below 124.5 * 8 * 3.3 * 2^50 < 2^62.
 */
#ifndef RADIX25_H
#define RADIX25_H

#include "mp/word.h"

CS_INLINE int limb_bits(int i) { return 26 - i % 2; }

CS_INLINE int limb_position(int i) { return (51 * i + 1) / 2; }

/* The product of limbs i and j goes to column (i + j) mod 10. It counts twice if both are odd,
 * because it then lies one bit higher, and 19 times if it wraps, because 2^255 = 19. */
CS_INLINE int both_odd(int i, int j) { return i % 2 && j % 2; }

CS_INLINE int wraps(int i, int j) { return i + j >= 10; }

/* Columns carry in this order: two chains, interleaved so that neither waits for itself. */
#define CARRY_STEPS 12
static const uint8_t carry_order[CARRY_STEPS] = {0, 4, 1, 5, 2, 6, 3, 7, 4, 8, 9, 0};

#endif
