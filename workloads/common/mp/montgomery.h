/* Arithmetic modulo an odd m by Montgomery's method, with R = 2^MP_BITS.
 *
 * Results are below m and may be the same array as an operand. Only m and the number of bits of
 * an exponent may affect the running time.
 */
#ifndef MONTGOMERY_H
#define MONTGOMERY_H

#include "mp.h"

typedef struct {
    word m[MP_WORDS];
    word one[MP_WORDS];       /* R mod m */
    word r_squared[MP_WORDS]; /* R^2 mod m */
    word inverse;             /* -1/m modulo the word size */
} mont_modulus;

/* r = a + b, for a, b < m. */
void mod_add(word *r, const word *a, const word *b, const mont_modulus *mod);

/* r = a b / R, for any a, and b < m. */
void mont_mul(word *r, const word *a, const word *b, const mont_modulus *mod);

/* r = a^2 / R, for a < m. */
void mont_sqr(word *r, const word *a, const mont_modulus *mod);

/* r = a R and r = a / R, for any a: into Montgomery form and out of it. */
void mont_enter(word *r, const word *a, const mont_modulus *mod);
void mont_leave(word *r, const word *a, const mont_modulus *mod);

/* r = base^exponent in Montgomery form, for an exponent below 2^bits. */
void mont_exp(word *r, const word *base, const word *exponent, unsigned bits,
              const mont_modulus *mod);

#endif
