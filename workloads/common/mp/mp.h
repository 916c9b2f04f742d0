/* Unsigned integers of MP_BITS bits, as arrays of MP_WORDS words with the lowest first.
 *
 * A workload has one such size, so every loop has a constant length. All of this runs in constant
 * time, and a result may be the same array as an operand unless it is marked `restrict`.
 */
#ifndef MP_H
#define MP_H

#include "word.h"

#define MP_WORDS (MP_BITS / WORD_BITS)
#define MP_BYTES (MP_BITS / 8)

_Static_assert(MP_BITS % 64 == 0, "MP_BITS is a whole number of words on every target");

/* Curve-sized numbers get straight-line code. For longer ones, eight words a round leave little
 * loop overhead and still fit a small instruction cache. */
#if MP_WORDS <= 16
#define EACH_WORD UNROLL
#else
#define EACH_WORD _Pragma("GCC unroll 8")
#endif

CS_INLINE void mp_copy(word *r, const word *a)
{
    EACH_WORD for (int i = 0; i < MP_WORDS; i++) r[i] = a[i];
}

CS_INLINE void mp_set_word(word *r, word value)
{
    r[0] = value;
    EACH_WORD for (int i = 1; i < MP_WORDS; i++) r[i] = 0;
}

/* r = a + b. Returns the carry. */
CS_INLINE word mp_add(word *r, const word *a, const word *b)
{
    word carry = 0;
    EACH_WORD for (int i = 0; i < MP_WORDS; i++) r[i] = add_with_bit(a[i], b[i], &carry);
    return carry;
}

/* r = a - b. Returns the borrow. */
CS_INLINE word mp_sub(word *r, const word *a, const word *b)
{
    word borrow = 0;
    EACH_WORD for (int i = 0; i < MP_WORDS; i++) r[i] = sub_with_bit(a[i], b[i], &borrow);
    return borrow;
}

CS_INLINE void mp_select(word *r, word mask, const word *if_set, const word *if_clear)
{
    EACH_WORD for (int i = 0; i < MP_WORDS; i++) r[i] = select_word(mask, if_set[i], if_clear[i]);
}

CS_INLINE word mp_mask_if_zero(const word *a)
{
    word any = 0;
    EACH_WORD for (int i = 0; i < MP_WORDS; i++) any |= a[i];
    return mask_if_zero(any);
}

/* A subtraction whose difference went unused would become comparisons, which Clang makes
 * conditional on Thumb. */
CS_INLINE word mp_mask_if_less(const word *a, const word *b)
{
    word borrow = 0;
    EACH_WORD for (int i = 0; i < MP_WORDS; i++) finish(sub_with_bit(a[i], b[i], &borrow));
    return mask_from_bit(borrow);
}

/* r = (top 2^MP_BITS + a) mod m, for a value below 2m. */
CS_INLINE void mp_reduce_once(word *r, const word *a, word top, const word *m)
{
    word difference[MP_WORDS];
    word borrow = mp_sub(difference, a, m);
    mp_select(r, cs_barrier_word(top - borrow), a, difference);
}

/* `count` bits of a from bit `first` up, for 0 < count < WORD_BITS. Bits past the end are zero. */
CS_INLINE word mp_bits(const word *a, unsigned first, unsigned count)
{
    unsigned index = first / WORD_BITS, shift = first % WORD_BITS;
    word bits = index < MP_WORDS ? a[index] >> shift : 0;
    if (shift + count > WORD_BITS && index + 1 < MP_WORDS)
        bits |= a[index + 1] << (WORD_BITS - shift);
    return bits & (((word)1 << count) - 1);
}

/* r |= bits 2^first, where `bits` has `count` bits and the result fits. */
CS_INLINE void mp_set_bits(word *r, unsigned first, unsigned count, word bits)
{
    unsigned index = first / WORD_BITS, shift = first % WORD_BITS;
    r[index] |= bits << shift;
    if (shift + count > WORD_BITS)
        r[index + 1] |= bits >> (WORD_BITS - shift);
}

/* Conversions from at most MP_BYTES bytes, and to exactly that many. */
void mp_from_little_endian(word *r, const uint8_t *bytes, size_t length);
void mp_from_big_endian(word *r, const uint8_t *bytes, size_t length);
void mp_to_little_endian(uint8_t *bytes, const word *a);
void mp_to_big_endian(uint8_t *bytes, const word *a);

#endif
