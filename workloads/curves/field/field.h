/* The prime field of a curve. Each field_*.c implements this in one representation.
 *
 * Everything runs in constant time, and a result may be the same element as an operand.
 */
#ifndef FIELD_H
#define FIELD_H

#include "mp/mp.h"

#if defined(CURVE25519) && defined(RADIX25)
#define FE_LIMBS 10
typedef int32_t limb;
#elif defined(CURVE448)
#define FE_LIMBS (512 / WORD_BITS)
typedef word limb;
#else
#define FE_LIMBS MP_WORDS
typedef word limb;
#endif

typedef struct {
    _Alignas(word) limb v[FE_LIMBS];
} fe;

void fe_add(fe *r, const fe *a, const fe *b);
void fe_sub(fe *r, const fe *a, const fe *b);
void fe_mul(fe *r, const fe *a, const fe *b);
void fe_sqr(fe *r, const fe *a);
void fe_mul_small(fe *r, const fe *a, uint32_t b); /* b < 2^17 */

/* From an integer with no more bits than p, and to the least non-negative residue. */
void fe_from_words(fe *r, const word *a);
void fe_to_words(word *r, const fe *a);

/* r = 1/a, or 0 for a = 0. */
void fe_invert(fe *r, const fe *a);

/* The power that square roots are made from: a^((p-5)/8) for 25519, a^((p-3)/4) for 448. */
void fe_root_power(fe *r, const fe *a);

static const fe fe_zero;

CS_INLINE void fe_negate(fe *r, const fe *a) { fe_sub(r, &fe_zero, a); }

CS_INLINE void fe_set_small(fe *r, word value)
{
    word words[MP_WORDS];
    mp_set_word(words, value);
    fe_from_words(r, words);
}

CS_INLINE word fe_mask_if_zero(const fe *a)
{
    word words[MP_WORDS];
    fe_to_words(words, a);
    return mp_mask_if_zero(words);
}

/* r = a where the mask is set. */
CS_INLINE void fe_move_if(fe *r, const fe *a, word mask)
{
    UNROLL for (int i = 0; i < FE_LIMBS; i++) r->v[i] ^= (limb)mask & (r->v[i] ^ a->v[i]);
}

CS_INLINE void fe_swap_if(fe *a, fe *b, word mask)
{
    UNROLL for (int i = 0; i < FE_LIMBS; i++) {
        limb difference = (limb)mask & (a->v[i] ^ b->v[i]);
        a->v[i] ^= difference;
        b->v[i] ^= difference;
    }
}

#endif
