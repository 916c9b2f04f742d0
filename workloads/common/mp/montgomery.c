/* Montgomery multiplication in three orders: separated (the default), coarsely integrated
 * (MONTGOMERY_CIOS) and finely integrated (MONTGOMERY_FIOS) operand scanning.
 *
 * All three add to a b the multiple q m that clears the low half, a word of q at a time. The high
 * half is then below 2m, and one masked subtraction ends the job.
 */
#include "montgomery.h"

#include "product.h"

CS_NOINLINE void mod_add(word *r, const word *a, const word *b, const mont_modulus *mod)
{
    word carry = mp_add(r, a, b);
    mp_reduce_once(r, r, carry, mod->m);
}

/* r = wide / R, for wide < m R. Overwrites wide. */
static CS_NOINLINE void mont_reduce(word *r, word *restrict wide, const mont_modulus *mod)
{
    word top = 0;
    ROLLED for (int i = 0; i < MP_WORDS; i++) {
        word carry = mp_add_row(wide + i, mod->m, wide[i] * mod->inverse);
        wide[MP_WORDS + i] = add_carry(wide[MP_WORDS + i], carry, &top);
    }
    mp_reduce_once(r, wide + MP_WORDS, top, mod->m);
}

#if defined(MONTGOMERY_CIOS) || defined(MONTGOMERY_FIOS)

/* (top, t) = ((top, t) + a b + q m) / 2^WORD_BITS, for the q that makes the division exact.
 * Returns the new top, which is 0 or 1. The zero that the division drops is written to t[-1]. */
CS_INLINE word integrated_row(word *restrict t, word top, const word *a, word b,
                              const mont_modulus *mod)
{
    word carry = 0, reduction_carry = 0;
#if defined(MONTGOMERY_CIOS)
    carry = mp_add_row(t, a, b);
    word q = t[0] * mod->inverse;
#else
    word q = (t[0] + a[0] * b) * mod->inverse;
#endif
    EACH_WORD for (int j = 0; j < MP_WORDS; j++) {
#if defined(MONTGOMERY_CIOS)
        word sum = t[j];
#else
        word sum = mul_add(a[j], b, t[j], &carry);
#endif
        t[j - 1] = mul_add(mod->m[j], q, sum, &reduction_carry);
        if (j % 2)
            finish(reduction_carry);
    }
    t[MP_WORDS - 1] = add_carry(carry, reduction_carry, &top);
    return top;
}

CS_INLINE void integrated_product(word *r, const word *a, const word *b, const mont_modulus *mod)
{
    word space[1 + MP_WORDS], *t = space + 1, top = 0;
    mp_set_word(t, 0);
    ROLLED for (int i = 0; i < MP_WORDS; i++) top = integrated_row(t, top, b, a[i], mod);
    mp_reduce_once(r, t, top, mod->m);
}

CS_NOINLINE void mont_mul(word *r, const word *a, const word *b, const mont_modulus *mod)
{
    integrated_product(r, a, b, mod);
}

/* The integrated orders have no shortcut for squares. */
CS_NOINLINE void mont_sqr(word *r, const word *a, const mont_modulus *mod)
{
    integrated_product(r, a, a, mod);
}

#else

CS_NOINLINE void mont_mul(word *r, const word *a, const word *b, const mont_modulus *mod)
{
    word wide[2 * MP_WORDS];
    mp_product(wide, a, b);
    mont_reduce(r, wide, mod);
}

CS_NOINLINE void mont_sqr(word *r, const word *a, const mont_modulus *mod)
{
    word wide[2 * MP_WORDS];
    mp_square(wide, a);
    mont_reduce(r, wide, mod);
}

#endif

void mont_enter(word *r, const word *a, const mont_modulus *mod)
{
    mont_mul(r, a, mod->r_squared, mod);
}

void mont_leave(word *r, const word *a, const mont_modulus *mod)
{
    word wide[2 * MP_WORDS];
    mp_copy(wide, a);
    mp_set_word(wide + MP_WORDS, 0);
    mont_reduce(r, wide, mod);
}

/* Four bits take the fewest multiplications for a 256-bit exponent: 14 + 63, against 30 + 51. */
#define WINDOW 4
#define POWERS (1 << WINDOW)

/* r = powers[index], reading every entry. */
static CS_NOINLINE void mont_lookup(word *restrict r, const word (*powers)[MP_WORDS], word index)
{
    word masks[POWERS];
    for (int k = 0; k < POWERS; k++)
        masks[k] = mask_if_zero(index ^ k);
    ROLLED for (int i = 0; i < MP_WORDS; i++) {
        word chosen = 0;
        UNROLL for (int k = 0; k < POWERS; k++) chosen |= powers[k][i] & masks[k];
        r[i] = chosen;
    }
}

CS_NOINLINE void mont_exp(word *r, const word *base, const word *exponent, unsigned bits,
                          const mont_modulus *mod)
{
    word powers[POWERS][MP_WORDS], result[MP_WORDS], factor[MP_WORDS];
    mp_copy(powers[0], mod->one);
    mp_copy(powers[1], base);
    ROLLED for (int k = 2; k < POWERS; k += 2) {
        mont_sqr(powers[k], powers[k / 2], mod);
        mont_mul(powers[k + 1], powers[k], base, mod);
    }

    unsigned position = (bits - 1) / WINDOW * WINDOW;
    mont_lookup(result, powers, mp_bits(exponent, position, WINDOW));
    while (position) {
        position -= WINDOW;
        for (int i = 0; i < WINDOW; i++)
            mont_sqr(result, result, mod);
        mont_lookup(factor, powers, mp_bits(exponent, position, WINDOW));
        mont_mul(result, result, factor, mod);
    }
    mp_copy(r, result);
}
