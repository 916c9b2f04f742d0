/* The field of p = 2^255 - 19 in radix 2^25.5, one element at a time. radix25.h has the bounds. */
#include "field.h"
#include "radix25.h"

CS_NOINLINE void fe_add(fe *r, const fe *a, const fe *b)
{
    UNROLL for (int i = 0; i < 10; i++) r->v[i] = a->v[i] + b->v[i];
}

CS_NOINLINE void fe_sub(fe *r, const fe *a, const fe *b)
{
    UNROLL for (int i = 0; i < 10; i++) r->v[i] = a->v[i] - b->v[i];
}

/* A small multiple of a limb. Without the barrier Clang moves the factor out of the products that
 * use it, and then multiplies 64 bits by 64. */
CS_INLINE int32_t scaled(int32_t a, int factor) { return (int32_t)cs_barrier32(a * factor); }

static CS_NOINLINE void fe_reduce(fe *restrict r, const int64_t *restrict columns)
{
    int64_t h[10];
    UNROLL for (int i = 0; i < 10; i++) h[i] = columns[i];
    UNROLL for (int step = 0; step < CARRY_STEPS; step++) {
        int i = carry_order[step];
        int bits = limb_bits(i), spare = 32 - bits;
        int64_t carry = (h[i] + (1 << (bits - 1))) >> bits;
        h[i] = (int32_t)((uint32_t)h[i] << spare) >> spare; /* what the carry leaves */
        h[(i + 1) % 10] += wraps(i, 1) ? 19 * carry : carry;
    }
    UNROLL for (int i = 0; i < 10; i++) r->v[i] = (int32_t)h[i];
}

/* The even columns and then the odd ones: five sums are as many as 32-bit Arm can hold. */
CS_NOINLINE void fe_mul(fe *r, const fe *a, const fe *b)
{
    const int32_t *g = b->v;
    int32_t g19[10];
    int64_t columns[10];
    UNROLL for (int j = 0; j < 10; j++) g19[j] = scaled(g[j], 19);
    UNROLL for (int parity = 0; parity < 2; parity++) {
        int64_t sums[5] = {0};
        UNROLL for (int i = 0; i < 10; i++) {
            int32_t f = a->v[i], f2 = scaled(f, 2);
            UNROLL for (int k = parity; k < 10; k += 2) {
                int j = (10 + k - i) % 10;
                sums[k / 2] += (int64_t)(both_odd(i, j) ? f2 : f) * (wraps(i, j) ? g19 : g)[j];
                finish((word)sums[k / 2]);
            }
        }
        UNROLL for (int k = parity; k < 10; k += 2) columns[k] = sums[k / 2];
    }
    fe_reduce(r, columns);
}

CS_NOINLINE void fe_sqr(fe *r, const fe *a)
{
    int32_t f[10], f2[10], f19[10], f38[10];
    int64_t columns[10];
    UNROLL for (int i = 0; i < 10; i++) {
        f[i] = a->v[i];
        f2[i] = scaled(f[i], 2);
        f19[i] = scaled(f[i], 19);
        f38[i] = i % 2 ? scaled(f[i], 38) : 0;
    }
    UNROLL for (int k = 0; k < 10; k++) {
        int64_t sum = 0;
        UNROLL for (int i = 0; i < 10; i++) {
            int j = (10 + k - i) % 10;
            const int32_t *plain = wraps(i, j) ? f19 : f, *doubled = wraps(i, j) ? f38 : f2;
            if (i <= j)
                sum += (int64_t)(i < j ? f2 : f)[i] * (both_odd(i, j) ? doubled : plain)[j];
        }
        columns[k] = sum;
        finish((word)sum);
    }
    fe_reduce(r, columns);
}

CS_NOINLINE void fe_mul_small(fe *r, const fe *a, uint32_t b)
{
    int64_t columns[10];
    UNROLL for (int i = 0; i < 10; i++) columns[i] = (int64_t)a->v[i] * (int32_t)b;
    fe_reduce(r, columns);
}

void fe_from_words(fe *r, const word *a)
{
    UNROLL for (int i = 0; i < 10; i++) r->v[i] = mp_bits(a, limb_position(i), limb_bits(i));
}

void fe_to_words(word *r, const fe *a)
{
    static const word p[MP_WORDS] = {
        WORDS64(0xffffffffffffffed), WORDS64(0xffffffffffffffff),
        WORDS64(0xffffffffffffffff), WORDS64(0x7fffffffffffffff),
    };
    /* Once carried, the value lies within 0.51 p of zero. Adding p puts it between 0 and 2p. */
    fe carried;
    fe_mul_small(&carried, a, 1);
    word below_2p[MP_WORDS] = {0};
    int32_t carry = -19;
    UNROLL for (int i = 0; i < 10; i++) {
        carry += carried.v[i];
        mp_set_bits(below_2p, limb_position(i), limb_bits(i), carry & ((1 << limb_bits(i)) - 1));
        carry >>= limb_bits(i);
    }
    mp_set_bits(below_2p, 255, 1, carry + 1);
    mp_reduce_once(r, below_2p, 0, p);
}
