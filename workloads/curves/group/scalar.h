/* Integers modulo the order of the base point, in constant time. Results are reduced. */
#ifndef SCALAR_H
#define SCALAR_H

#include "mp/montgomery.h"

extern const mont_modulus order;

/* r = a, r = a b + c and r = 1/a. Only b and c need to be reduced already. */
void scalar_reduce(word *r, const word *a);
void scalar_mul_add(word *r, const word *a, const word *b, const word *c);
void scalar_invert(word *r, const word *a);

/* From a little-endian integer of any length above zero. */
void scalar_from_bytes(word *r, const uint8_t *bytes, size_t length);

static const word scalar_zero[MP_WORDS];

CS_INLINE void scalar_mul(word *r, const word *a, const word *b)
{
    scalar_mul_add(r, a, b, scalar_zero);
}

#endif
