/* Inversion by Fermat's little theorem, and the powers behind square roots: one fixed chain of
 * squarings and multiplications for each field. Below, `onesN` is a^(2^N - 1). */
#include "field.h"

/* r = a^(2^count) b, which appends the exponent of b to that of a. */
static void shift_and_mul(fe *r, const fe *a, int count, const fe *b)
{
    fe shifted;
    fe_sqr(&shifted, a);
    while (--count)
        fe_sqr(&shifted, &shifted);
    fe_mul(r, &shifted, b);
}

#if defined(CURVE25519)

/* r = ones250 and a11 = a^11. */
static void common_powers(fe *r, fe *a11, const fe *a)
{
    fe a2, a9, ones5, ones10, ones50;
    fe_sqr(&a2, a);
    shift_and_mul(&a9, &a2, 2, a);
    fe_mul(a11, &a9, &a2);
    shift_and_mul(&ones5, a11, 1, &a9);
    shift_and_mul(&ones10, &ones5, 5, &ones5);
    shift_and_mul(r, &ones10, 10, &ones10);
    shift_and_mul(r, r, 20, r);
    shift_and_mul(&ones50, r, 10, &ones10);
    shift_and_mul(r, &ones50, 50, &ones50);
    shift_and_mul(r, r, 100, r);
    shift_and_mul(r, r, 50, &ones50);
}

/* p - 2 = (2^250 - 1) 2^5 + 11 */
CS_NOINLINE void fe_invert(fe *r, const fe *a)
{
    fe ones250, a11;
    common_powers(&ones250, &a11, a);
    shift_and_mul(r, &ones250, 5, &a11);
}

/* (p - 5)/8 = (2^250 - 1) 2^2 + 1 */
CS_NOINLINE void fe_root_power(fe *r, const fe *a)
{
    fe ones250, a11;
    common_powers(&ones250, &a11, a);
    shift_and_mul(r, &ones250, 2, a);
}

#elif defined(CURVE448)

/* (p - 3)/4 = (2^223 - 1) 2^223 + 2^222 - 1 */
CS_NOINLINE void fe_root_power(fe *r, const fe *a)
{
    fe t, ones3, ones222;
    shift_and_mul(&t, a, 1, a);
    shift_and_mul(&ones3, &t, 1, a);
    shift_and_mul(&t, &ones3, 3, &ones3);
    shift_and_mul(&t, &t, 6, &t);
    shift_and_mul(&t, &t, 12, &t);
    shift_and_mul(&t, &t, 3, &ones3);
    shift_and_mul(&t, &t, 27, &t);
    shift_and_mul(&t, &t, 54, &t);
    shift_and_mul(&t, &t, 3, &ones3);
    shift_and_mul(&ones222, &t, 111, &t);
    shift_and_mul(&t, &ones222, 1, a);
    shift_and_mul(r, &t, 223, &ones222);
}

/* p - 2 = 4 (p - 3)/4 + 1 */
CS_NOINLINE void fe_invert(fe *r, const fe *a)
{
    fe t;
    fe_root_power(&t, a);
    shift_and_mul(r, &t, 2, a);
}

#elif defined(P256)

/* From the top, p - 2 is 32 ones, 31 zeros, a one, 96 zeros, 94 ones, a zero and a one. */
CS_NOINLINE void fe_invert(fe *r, const fe *a)
{
    fe t, ones2, ones3, ones30, ones32;
    shift_and_mul(&ones2, a, 1, a);
    shift_and_mul(&ones3, &ones2, 1, a);
    shift_and_mul(&t, &ones3, 3, &ones3);
    shift_and_mul(&t, &t, 6, &t);
    shift_and_mul(&t, &t, 3, &ones3);
    shift_and_mul(&ones30, &t, 15, &t);
    shift_and_mul(&ones32, &ones30, 2, &ones2);
    shift_and_mul(&t, &ones32, 32, a);
    shift_and_mul(&t, &t, 96 + 32, &ones32);
    shift_and_mul(&t, &t, 32, &ones32);
    shift_and_mul(&t, &t, 30, &ones30);
    shift_and_mul(r, &t, 2, a);
}

#endif
