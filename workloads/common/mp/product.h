/* Double-length products by operand scanning, for field and Montgomery arithmetic to inline. */
#ifndef PRODUCT_H
#define PRODUCT_H

#include "mp.h"

/* Unrolling the rows as well keeps the partial product of short numbers in registers. Thumb-1 has
 * too few registers to gain from that, and a product there is 20 instructions long. */
#if MP_WORDS <= 8 && !THUMB1
#define EACH_ROW UNROLL
#else
#define EACH_ROW ROLLED
#endif

/* r += a b, over MP_WORDS words. Returns the word that is carried out. */
CS_INLINE word mp_add_row(word *restrict r, const word *a, word b)
{
    word carry = 0;
    EACH_WORD for (int j = 0; j < MP_WORDS; j++) {
        r[j] = mul_add(a[j], b, r[j], &carry);
        if (j % 2)
            finish(carry);
    }
    return carry;
}

/* r = a b, in 2 MP_WORDS words. */
CS_INLINE void mp_product(word *restrict r, const word *a, const word *b)
{
    mp_set_word(r, 0);
    EACH_ROW for (int i = 0; i < MP_WORDS; i++) r[MP_WORDS + i] = mp_add_row(r + i, a, b[i]);
}

/* r += a b, over `count` words. Returns the word that is carried out. */
CS_INLINE word mp_add_short_row(word *r, const word *a, word b, int count)
{
    word carry = 0;
#if MP_WORDS <= 16
    UNROLL for (int j = 0; j < count; j++) r[j] = mul_add(a[j], b, r[j], &carry);
#else
    /* Compilers unroll a loop of varying length badly, so this takes 1, 2 and 4 words as the
     * count requires, and then 8 at a time. */
    const word *end = a + count;
    UNROLL for (int run = 1; run < 8; run *= 2)
        if (count & run) {
            UNROLL for (int j = 0; j < run; j++, r++) *r = mul_add(*a++, b, *r, &carry);
        }
    ROLLED while (a != end) {
        UNROLL for (int j = 0; j < 8; j++, r++) {
            *r = mul_add(*a++, b, *r, &carry);
            if (j % 2)
                finish(carry);
        }
    }
#endif
    return carry;
}

/* r = a^2, in 2 MP_WORDS words: twice the products a[i] a[j] with i < j, plus the squares. */
CS_INLINE void mp_square(word *restrict r, const word *a)
{
    mp_set_word(r, 0);
    EACH_ROW for (int i = 0; i < MP_WORDS; i++)
        r[MP_WORDS + i] = mp_add_short_row(r + 2 * i + 1, a + i + 1, a[i], MP_WORDS - 1 - i);

    word carry = 0, doubling_carry = 0;
    EACH_ROW for (int i = 0; i < MP_WORDS; i++) {
        word low = add_with_bit(r[2 * i], r[2 * i], &doubling_carry);
        word high = add_with_bit(r[2 * i + 1], r[2 * i + 1], &doubling_carry);
        r[2 * i] = mul_add(a[i], a[i], low, &carry);
        r[2 * i + 1] = add_carry(high, 0, &carry);
    }
}

#endif
