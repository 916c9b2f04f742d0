/* The same steps as field_25519_radix25.c, on two elements in each instruction. */
#include "field_25519_neon.h"

#include "radix25.h"

CS_INLINE int32x2_t limb_of(const int32x4_t *vectors, int i)
{
    return i % 2 ? vget_high_s32(vectors[i / 2]) : vget_low_s32(vectors[i / 2]);
}

static CS_NOINLINE void fe_pair_reduce(fe_pair *restrict r, const int64x2_t *restrict columns)
{
    int64x2_t h[10];
    UNROLL for (int i = 0; i < 10; i++) h[i] = columns[i];
    UNROLL for (int step = 0; step < CARRY_STEPS; step++) {
        int i = carry_order[step], next = (i + 1) % 10;
        int64x2_t carry = i % 2 ? vrshrq_n_s64(h[i], 25) : vrshrq_n_s64(h[i], 26);
        h[i] = vsubq_s64(h[i], i % 2 ? vshlq_n_s64(carry, 25) : vshlq_n_s64(carry, 26));
        h[next] = vaddq_s64(h[next], carry);
        if (wraps(i, 1)) {
            /* NEON has no 64-bit multiply, and the barrier keeps Clang from wanting one. */
            int64x2_t twice = vaddq_s64(carry, carry);
            __asm__("" : "+w"(twice));
            h[next] = vaddq_s64(h[next], vaddq_s64(twice, vshlq_n_s64(carry, 4)));
        }
    }
    UNROLL for (int i = 0; i < PAIR_VECTORS; i++)
        r->v[i] = vcombine_s32(vmovn_s64(h[2 * i]), vmovn_s64(h[2 * i + 1]));
}

CS_INLINE void pair_mul(fe_pair *r, const fe_pair *a, const fe_pair *b)
{
    int32x2_t f[10], f2[10], g[10], g19[10];
    int64x2_t columns[10];
    UNROLL for (int i = 0; i < 10; i++) {
        f[i] = limb_of(a->v, i);
        g[i] = limb_of(b->v, i);
        f2[i] = vadd_s32(f[i], f[i]);
        g19[i] = vmul_n_s32(g[i], 19);
    }
    UNROLL for (int k = 0; k < 10; k++) {
        int64x2_t sum = vdupq_n_s64(0);
        UNROLL for (int i = 0; i < 10; i++) {
            int j = (10 + k - i) % 10;
            sum = vmlal_s32(sum, (both_odd(i, j) ? f2 : f)[i], (wraps(i, j) ? g19 : g)[j]);
        }
        columns[k] = sum;
    }
    fe_pair_reduce(r, columns);
}

CS_INLINE void pair_sqr(fe_pair *r, const fe_pair *a)
{
    int32x2_t f[10], f2[10], f19[10], f38[10];
    int64x2_t columns[10];
    UNROLL for (int i = 0; i < 10; i++) {
        f[i] = limb_of(a->v, i);
        f2[i] = vadd_s32(f[i], f[i]);
        f19[i] = vmul_n_s32(f[i], 19);
        f38[i] = vadd_s32(f19[i], f19[i]);
    }
    UNROLL for (int k = 0; k < 10; k++) {
        int64x2_t sum = vdupq_n_s64(0);
        UNROLL for (int i = 0; i < 10; i++) {
            int j = (10 + k - i) % 10;
            const int32x2_t *plain = wraps(i, j) ? f19 : f, *doubled = wraps(i, j) ? f38 : f2;
            if (i <= j)
                sum = vmlal_s32(sum, (i < j ? f2 : f)[i], (both_odd(i, j) ? doubled : plain)[j]);
        }
        columns[k] = sum;
    }
    fe_pair_reduce(r, columns);
}

CS_NOINLINE void fe4_mul(fe4 *r, const fe4 *a, const fe4 *b)
{
    pair_mul(&r->ab, &a->ab, &b->ab);
    pair_mul(&r->cd, &a->cd, &b->cd);
}

CS_NOINLINE void fe4_sqr(fe4 *r, const fe4 *a)
{
    pair_sqr(&r->ab, &a->ab);
    pair_sqr(&r->cd, &a->cd);
}

void fe_pair_pack(fe_pair *r, const fe *a, const fe *b)
{
    UNROLL for (int i = 0; i < PAIR_VECTORS; i++) {
        int32x2x2_t limbs = vzip_s32(vld1_s32(a->v + 2 * i), vld1_s32(b->v + 2 * i));
        r->v[i] = vcombine_s32(limbs.val[0], limbs.val[1]);
    }
}

void fe_pair_unpack(fe *a, fe *b, const fe_pair *pair)
{
    UNROLL for (int i = 0; i < 10; i++) {
        a->v[i] = vget_lane_s32(limb_of(pair->v, i), 0);
        b->v[i] = vget_lane_s32(limb_of(pair->v, i), 1);
    }
}
