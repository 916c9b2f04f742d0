/* The field of p = 2^255 - 19 in full words: eight of 32 bits, or four of 64.
 *
 * An element is any 256-bit integer of the right residue. Each operation works out the top word
 * first and folds what lies above bit 254 into the carry that enters the lowest word, as
 * 2^255 = 19. One pass of carries is then enough: the top word has a spare bit to receive it.
 */
#include "field.h"

#define TOP (MP_WORDS - 1)
#define TOP_BITS (WORD_BITS - 1)
#define TOP_MASK (((word)1 << TOP_BITS) - 1)

/* What enters the lowest word for the bits of `top` that lie above bit 254. */
CS_INLINE word folded(dword top) { return 19 * (word)(top >> TOP_BITS); }

CS_NOINLINE void fe_add(fe *r, const fe *a, const fe *b)
{
    dword top = (dword)a->v[TOP] + b->v[TOP];
    word carry = folded(top);
    UNROLL for (int i = 0; i < TOP; i++) r->v[i] = add_carry(a->v[i], b->v[i], &carry);
    r->v[TOP] = ((word)top & TOP_MASK) + carry;
}

CS_NOINLINE void fe_sub(fe *r, const fe *a, const fe *b)
{
    /* The signed carry is never below -2, so 2 is set aside for it before the fold. */
    sdword top = (sdword)a->v[TOP] - b->v[TOP] - 2;
    sdword carry = (sword)folded((dword)top);
    UNROLL for (int i = 0; i < TOP; i++) {
        carry += (sdword)a->v[i] - b->v[i];
        r->v[i] = (word)carry;
        carry >>= WORD_BITS;
    }
    r->v[TOP] = ((word)top & TOP_MASK) + 2 + (word)carry;
}

/* Reduces any 512-bit integer, as 2^256 = 38. The last carry is at most 39. */
static CS_NOINLINE void fe_reduce(fe *restrict r, const word *restrict wide)
{
    const word *high = wide + MP_WORDS;
    dword top = mul_wide(high[TOP], 38) + wide[TOP];
    word carry = folded(top);
    UNROLL for (int i = 0; i < TOP; i++) {
        r->v[i] = mul_add(high[i], 38, wide[i], &carry);
        if (i % 2)
            finish(carry);
    }
    r->v[TOP] = ((word)top & TOP_MASK) + carry;
}

#include "full_words.h" /* fe_mul and fe_sqr */

CS_NOINLINE void fe_mul_small(fe *r, const fe *a, uint32_t b)
{
    dword top = mul_wide(a->v[TOP], b);
    word carry = folded(top);
    UNROLL for (int i = 0; i < TOP; i++) r->v[i] = mul_add(a->v[i], b, 0, &carry);
    r->v[TOP] = ((word)top & TOP_MASK) + carry;
}

void fe_from_words(fe *r, const word *a) { mp_copy(r->v, a); }

void fe_to_words(word *r, const fe *a)
{
    static const word p[MP_WORDS] = {
        WORDS64(0xffffffffffffffed), WORDS64(0xffffffffffffffff),
        WORDS64(0xffffffffffffffff), WORDS64(0x7fffffffffffffff),
    };
    fe below_2p;
    fe_add(&below_2p, a, &fe_zero);
    mp_reduce_once(r, below_2p.v, 0, p);
}
