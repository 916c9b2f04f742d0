/* The field of p = 2^256 - 2^224 + 2^192 + 2^96 - 1, in full words and Montgomery form.
 *
 * The element x is held as x 2^256 mod p, always below p.
 */
#include "curve_constants.h"
#include "field.h"

static const word p[MP_WORDS] = FIELD_PRIME;

CS_NOINLINE void fe_add(fe *r, const fe *a, const fe *b)
{
    word sum[MP_WORDS];
    word carry = mp_add(sum, a->v, b->v);
    mp_reduce_once(r->v, sum, carry, p);
}

CS_NOINLINE void fe_sub(fe *r, const fe *a, const fe *b)
{
    word difference[MP_WORDS], carry = 0;
    word negative = mask_from_bit(mp_sub(difference, a->v, b->v));
    UNROLL for (int i = 0; i < MP_WORDS; i++)
        r->v[i] = add_with_bit(difference[i], p[i] & negative, &carry);
}

/* What q 2^exponent adds to a column. */
CS_INLINE sdword shifted(const word *q, int exponent, int column)
{
    int i = column - exponent / WORD_BITS;
    return i >= 0 && i < MP_WORDS ? (sdword)q[i] << exponent % WORD_BITS : 0;
}

/* r = wide / 2^256 mod p, for wide < 2^256 p. This sums wide + q p column by column. As p = -1
 * modulo the word size, each word of q is simply the low word of its column, which the term -q of
 * q p then cancels. The other terms are shifts, so nothing is multiplied. */
static CS_NOINLINE void fe_reduce(fe *restrict r, const word *restrict wide)
{
    word q[2 * MP_WORDS];
    sdword sum = 0;
    UNROLL for (int k = 0; k < 2 * MP_WORDS; k++) {
        sum += wide[k];
        sum += shifted(q, 96, k) + shifted(q, 192, k) - shifted(q, 224, k) + shifted(q, 256, k);
        q[k] = (word)sum;
        sum >>= WORD_BITS;
    }
    mp_reduce_once(r->v, q + MP_WORDS, (word)sum, p);
}

#include "full_words.h" /* fe_mul and fe_sqr */

void fe_from_words(fe *r, const word *a)
{
    static const fe r_squared = {FIELD_R_SQUARED};
    mp_copy(r->v, a);
    fe_mul(r, r, &r_squared);
}

void fe_to_words(word *r, const fe *a)
{
    word wide[2 * MP_WORDS];
    fe plain;
    mp_copy(wide, a->v);
    mp_set_word(wide + MP_WORDS, 0);
    fe_reduce(&plain, wide);
    mp_copy(r, plain.v);
}
