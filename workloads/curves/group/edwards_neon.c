/* The formulas of edwards.c for 25519, with the four coordinates of a point side by side.
 *
 * A point is (X, Y, Z, T), and a cached point is (Y - X, Y + X, 2 Z, 2 d T). An addition is then
 * two four-way multiplications, and a doubling is a four-way squaring and a multiplication.
 */
#include "curve_constants.h"
#include "group.h"

static const fe one = {{1}}, two = {{2}};

void point_set_identity(curve_point *r)
{
    fe_pair_pack(&r->ab, &fe_zero, &one);
    fe_pair_pack(&r->cd, &one, &fe_zero);
}

void point_from_affine(curve_point *r, const fe *x, const fe *y)
{
    fe t;
    fe_mul(&t, x, y);
    fe_pair_pack(&r->ab, x, y);
    fe_pair_pack(&r->cd, &one, &t);
}

/* An inversion is one long chain, so it stays scalar. */
void point_to_affine(word *x, word *y, const curve_point *p)
{
    fe px, py, z, t;
    fe_pair_unpack(&px, &py, &p->ab);
    fe_pair_unpack(&z, &t, &p->cd);
    fe_invert(&z, &z);
    fe_mul(&px, &px, &z);
    fe_mul(&py, &py, &z);
    fe_to_words(x, &px);
    fe_to_words(y, &py);
}

/* r = (Y - X, Y + X, Z, T) */
CS_INLINE void difference_and_sum(fe4 *r, const curve_point *p)
{
    UNROLL for (int i = 0; i < PAIR_VECTORS; i++) {
        int32x4_t xy = p->ab.v[i], yx = swapped(xy);
        r->ab.v[i] = firsts(vsubq_s32(yx, xy), vaddq_s32(yx, xy));
        r->cd.v[i] = p->cd.v[i];
    }
}

void point_cache(cached_point *r, const curve_point *p)
{
    static const word d[MP_WORDS] = CURVE_D;
    fe d2;
    fe4 factors;
    fe_from_words(&d2, d);
    fe_add(&d2, &d2, &d2);
    fe_pair_pack(&factors.ab, &one, &one);
    fe_pair_pack(&factors.cd, &two, &d2);
    difference_and_sum(r, p);
    fe4_mul(r, &factors, r);
}

/* Sets vector i of the factors (F, H, F, H) and (E, G, G, E), whose product is the new point. Each
 * of e, f, g and h is the first element of its pair. */
CS_INLINE void set_factors(fe4 *first, fe4 *second, int i, int32x4_t e, int32x4_t f, int32x4_t g,
                           int32x4_t h)
{
    first->ab.v[i] = first->cd.v[i] = firsts(f, h);
    second->ab.v[i] = firsts(e, g);
    second->cd.v[i] = firsts(g, e);
}

CS_NOINLINE void point_double(curve_point *r, int count)
{
    while (count--) {
        fe4 second;
        UNROLL for (int i = 0; i < PAIR_VECTORS; i++)
            r->cd.v[i] = firsts(r->cd.v[i], vaddq_s32(r->ab.v[i], swapped(r->ab.v[i])));
        fe4_sqr(r, r); /* (X^2, Y^2, Z^2, (X + Y)^2) */
        UNROLL for (int i = 0; i < PAIR_VECTORS; i++) {
            int32x4_t ab = r->ab.v[i], cd = r->cd.v[i];
            int32x4_t h = vaddq_s32(ab, swapped(ab)), g = vsubq_s32(ab, swapped(ab));
            int32x4_t e = vsubq_s32(h, swapped(cd)), f = vaddq_s32(g, vaddq_s32(cd, cd));
            set_factors(r, &second, i, e, f, g, h);
        }
        fe4_mul(r, r, &second);
    }
}

CS_NOINLINE void point_add(curve_point *r, const cached_point *q, word negate)
{
    /* -q has its first two elements swapped and its last negated. */
    uint32x4_t swap = vdupq_n_u32((uint32_t)negate);
    int32x4_t sign = firsts(vdupq_n_s32(0), vreinterpretq_s32_u32(swap));
    fe4 second;
    UNROLL for (int i = 0; i < PAIR_VECTORS; i++) {
        second.ab.v[i] = vbslq_s32(swap, swapped(q->ab.v[i]), q->ab.v[i]);
        second.cd.v[i] = vsubq_s32(veorq_s32(q->cd.v[i], sign), sign);
    }

    difference_and_sum(r, r);
    fe4_mul(r, r, &second); /* (A, B, D, C) */
    UNROLL for (int i = 0; i < PAIR_VECTORS; i++) {
        int32x4_t ab = r->ab.v[i], dc = r->cd.v[i];
        int32x4_t e = vsubq_s32(swapped(ab), ab), h = vaddq_s32(swapped(ab), ab);
        int32x4_t f = vsubq_s32(dc, swapped(dc)), g = vaddq_s32(dc, swapped(dc));
        set_factors(r, &second, i, e, f, g, h);
    }
    fe4_mul(r, r, &second);
}

/* The multiplication by z = 1, which scalar code skips, takes a lane that would otherwise idle. */
CS_NOINLINE void point_add_table(curve_point *r, const table_point *q, word negate)
{
    fe u, v, dt;
    cached_point addend;
    fe_from_words(&u, q->coordinate[0]);
    fe_from_words(&v, q->coordinate[1]);
    fe_from_words(&dt, q->coordinate[2]);
    fe_pair_pack(&addend.ab, &u, &v);
    fe_pair_pack(&addend.cd, &one, &dt);
    point_add(r, &addend, negate);
}
