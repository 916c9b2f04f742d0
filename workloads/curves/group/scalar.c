/* Integers modulo the order of the base point. */
#include "scalar.h"

#include "curve_constants.h"

const mont_modulus order = GROUP_ORDER;

void scalar_reduce(word *r, const word *a) { mont_mul(r, a, order.one, &order); }

void scalar_mul_add(word *r, const word *a, const word *b, const word *c)
{
    word product[MP_WORDS];
    mont_enter(product, a, &order);
    mont_mul(product, product, b, &order);
    mod_add(r, product, c, &order);
}

/* Fermat's little theorem. */
void scalar_invert(word *r, const word *a)
{
    word exponent[MP_WORDS];
    mp_set_word(exponent, 2);
    mp_sub(exponent, order.m, exponent);
    mont_enter(r, a, &order);
    mont_exp(r, r, exponent, MP_BITS, &order);
    mont_leave(r, r, &order);
}

/* Horner's rule in base R, where entering Montgomery form is the multiplication by R. */
void scalar_from_bytes(word *r, const uint8_t *bytes, size_t length)
{
    size_t start = 0;
    while (length - start > MP_BYTES)
        start = cs_barrier_word(start + MP_BYTES); /* or Clang divides, which Armv6-M cannot */
    mp_from_little_endian(r, bytes + start, length - start);
    scalar_reduce(r, r);
    while (start) {
        word digit[MP_WORDS];
        start -= MP_BYTES;
        mp_from_little_endian(digit, bytes + start, MP_BYTES);
        scalar_reduce(digit, digit);
        mont_enter(r, r, &order);
        mod_add(r, r, digit, &order);
    }
}
