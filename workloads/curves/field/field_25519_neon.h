/* Four elements of the field of 2^255 - 19 at once, in ten NEON vectors.
 *
 * The elements a, b, c and d have the limbs and bounds of radix25.h. They lie in two pairs, with
 * the vectors (a0, b0, a1, b1) ... (a8, b8, a9, b9) and (c0, d0, c1, d1) ... (c8, d8, c9, d9).
 * Half a vector is then one limb of two elements, and a widening multiply makes two products.
 */
#ifndef FIELD_25519_NEON_H
#define FIELD_25519_NEON_H

#include <arm_neon.h>

#include "field.h"

#define PAIR_VECTORS 5

typedef struct {
    _Alignas(16) int32x4_t v[PAIR_VECTORS];
} fe_pair;

typedef struct {
    fe_pair ab, cd;
} fe4;

/* Element by element. r may be an operand. */
void fe4_mul(fe4 *r, const fe4 *a, const fe4 *b);
void fe4_sqr(fe4 *r, const fe4 *a);

void fe_pair_pack(fe_pair *r, const fe *a, const fe *b);
void fe_pair_unpack(fe *a, fe *b, const fe_pair *pair);

/* Shuffles of one vector of a pair: (a, b) to (b, a), and (a, b), (c, d) to (a, c). */
CS_INLINE int32x4_t swapped(int32x4_t ab) { return vrev64q_s32(ab); }

CS_INLINE int32x4_t firsts(int32x4_t ab, int32x4_t cd) { return vtrnq_s32(ab, cd).val[0]; }

#endif
