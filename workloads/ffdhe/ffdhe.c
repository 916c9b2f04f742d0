/* The workloads ffdhe2048 and ffdhe3072: Diffie-Hellman in the groups of RFC 7919, where g = 2.
 *
 * Integers are big-endian. Only the low EXPONENT_BITS bits of the exponent count. The modulus is
 * an input, as it is for a general library, so nothing about it is precomputed or exploited but
 * that it is odd and its top bit is set.
 */
#include "mp/montgomery.h"

_Static_assert(EXPONENT_BITS > 0 && EXPONENT_BITS <= MP_BITS, "the exponent fits an integer");

CS_INPUT uint8_t modulus[MP_BYTES], exponent[(EXPONENT_BITS + 7) / 8], peer[MP_BYTES];
CS_OUTPUT uint8_t public_key[MP_BYTES], secret[MP_BYTES];

/* Sets all of `mod` but r_squared. */
static void load_modulus(mont_modulus *mod)
{
    mp_from_big_endian(mod->m, modulus, MP_BYTES);
    mp_set_word(mod->one, 0);
    mp_sub(mod->one, mod->one, mod->m); /* R - m, as m > R/2 */

    /* Newton's iteration doubles the correct bits, and an odd m is its own inverse modulo 8. */
    word inverse = mod->m[0];
    for (int bits = 3; bits < WORD_BITS; bits *= 2)
        inverse *= 2 - mod->m[0] * inverse;
    mod->inverse = 0 - inverse;
}

/* R^2 mod m is 2^MP_BITS in Montgomery form. Cheap doublings reach its 32nd root. */
static void set_r_squared(mont_modulus *mod)
{
    word *power = mod->r_squared;
    mp_copy(power, mod->one);
    for (int i = 0; i < MP_BITS / 32; i++)
        mod_add(power, power, power, mod);
    for (int i = 0; i < 5; i++)
        mont_sqr(power, power, mod);
}

static void load_exponent(word *x)
{
    mp_from_big_endian(x, exponent, sizeof exponent);
    if (EXPONENT_BITS % WORD_BITS)
        x[(EXPONENT_BITS - 1) / WORD_BITS] &= ((word)1 << EXPONENT_BITS % WORD_BITS) - 1;
}

/* A multiplication by g is only a doubling, so this needs no window. */
CS_REGION void keygen(void)
{
    mont_modulus mod;
    word x[MP_WORDS], y[MP_WORDS], doubled[MP_WORDS];
    load_modulus(&mod);
    load_exponent(x);
    mp_copy(y, mod.one);
    for (int i = EXPONENT_BITS - 1; i >= 0; i--) {
        mont_sqr(y, y, &mod);
        mod_add(doubled, y, y, &mod);
        mp_select(y, mask_from_bit(mp_bits(x, i, 1)), doubled, y);
    }
    mont_leave(y, y, &mod);
    mp_to_big_endian(public_key, y);
}

/* Section 5.1: 1 < y < p - 1. */
static int is_valid_key(const word *y, const word *p)
{
    word one[MP_WORDS], minus_one[MP_WORDS];
    mp_set_word(one, 1);
    mp_sub(minus_one, p, one);
    return mp_mask_if_less(one, y) && mp_mask_if_less(y, minus_one);
}

/* Returns whether the peer's key was valid. */
CS_REGION int shared(void)
{
    mont_modulus mod;
    word x[MP_WORDS], y[MP_WORDS];
    load_modulus(&mod);
    mp_from_big_endian(y, peer, MP_BYTES);
    if (!is_valid_key(y, mod.m))
        return 0;
    set_r_squared(&mod);
    load_exponent(x);
    mont_enter(y, y, &mod);
    mont_exp(y, y, x, EXPONENT_BITS, &mod);
    mont_leave(y, y, &mod);
    mp_to_big_endian(secret, y);
    return 1;
}

int main(void)
{
    keygen();
    return !shared();
}
