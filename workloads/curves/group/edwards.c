/* The curves a x^2 + y^2 = 1 + d x^2 y^2 of RFC 8032: a = -1 for 25519, and a = 1 for 448.
 *
 * Points have extended coordinates, x = X/Z, y = Y/Z and x y = T/Z, and the formulas are complete.
 * A cached point (u, v, dt, z) is (Y - X, Y + X, 2 d T, 2 Z) for 25519 and (X, Y, d T, Z) for 448.
 * A table point is one scaled to z = 1.
 */
#include "curve_constants.h"
#include "group.h"

void point_set_identity(curve_point *r)
{
    r->x = r->t = fe_zero;
    fe_set_small(&r->y, 1);
    r->z = r->y;
}

void point_from_affine(curve_point *r, const fe *x, const fe *y)
{
    r->x = *x;
    r->y = *y;
    fe_set_small(&r->z, 1);
    fe_mul(&r->t, x, y);
}

void point_to_affine(word *x, word *y, const curve_point *p)
{
    fe inverse, t;
    fe_invert(&inverse, &p->z);
    fe_mul(&t, &p->x, &inverse);
    fe_to_words(x, &t);
    fe_mul(&t, &p->y, &inverse);
    fe_to_words(y, &t);
}

void point_cache(cached_point *r, const curve_point *p)
{
    static const word d[MP_WORDS] = CURVE_D;
    fe_from_words(&r->dt, d);
    fe_mul(&r->dt, &r->dt, &p->t);
#if defined(CURVE25519)
    fe_sub(&r->u, &p->y, &p->x);
    fe_add(&r->v, &p->y, &p->x);
    fe_add(&r->dt, &r->dt, &r->dt);
    fe_add(&r->z, &p->z, &p->z);
#else
    r->u = p->x;
    r->v = p->y;
    r->z = p->z;
#endif
}

/* Addition and doubling both end here. In radix 2^25.5 only f may be too large for a second
 * factor. */
CS_INLINE void complete(curve_point *r, const fe *e, const fe *f, const fe *g, const fe *h,
                        int with_t)
{
    fe_mul(&r->x, f, e);
    fe_mul(&r->y, h, g);
    fe_mul(&r->z, f, g);
    if (with_t)
        fe_mul(&r->t, h, e);
}

/* The names are those of RFC 8032, section 5.1.4. A doubling does not read T, so only the last
 * one computes it. */
CS_NOINLINE void point_double(curve_point *r, int count)
{
    while (count--) {
        fe a, b, c, e, f, g, h;
        fe_add(&e, &r->x, &r->y);
        fe_sqr(&a, &r->x);
        fe_sqr(&b, &r->y);
        fe_sqr(&c, &r->z);
        fe_sqr(&e, &e);
        fe_add(&c, &c, &c);
#if defined(CURVE25519)
        fe_add(&h, &a, &b);
        fe_sub(&g, &a, &b);
        fe_sub(&e, &h, &e);
        fe_add(&f, &c, &g);
#else
        fe_add(&g, &a, &b);
        fe_sub(&h, &a, &b);
        fe_sub(&e, &e, &g);
        fe_sub(&f, &g, &c);
#endif
        complete(r, &e, &f, &g, &h, count == 0);
    }
}

/* -(x, y) = (-x, y) */
static void negate_if(cached_point *q, word mask)
{
    fe negative;
    fe_negate(&negative, &q->dt);
    fe_move_if(&q->dt, &negative, mask);
#if defined(CURVE25519)
    fe_swap_if(&q->u, &q->v, mask);
#else
    fe_negate(&negative, &q->u);
    fe_move_if(&q->u, &negative, mask);
#endif
}

CS_INLINE void add(curve_point *r, const cached_point *q, int affine)
{
    fe a, b, c, zz, e, f, g, h;
#if defined(CURVE25519)
    fe_sub(&a, &r->y, &r->x);
    fe_add(&b, &r->y, &r->x);
    fe_mul(&a, &a, &q->u);
    fe_mul(&b, &b, &q->v);
#else
    fe_add(&e, &r->x, &r->y);
    fe_add(&h, &q->u, &q->v);
    fe_mul(&e, &e, &h);
    fe_mul(&a, &r->x, &q->u);
    fe_mul(&b, &r->y, &q->v);
#endif
    fe_mul(&c, &r->t, &q->dt);
    if (!affine)
        fe_mul(&zz, &r->z, &q->z);
    const fe *d = affine ? &r->z : &zz;

#if defined(CURVE25519)
    fe_sub(&e, &b, &a);
    fe_add(&h, &b, &a);
#else
    fe_sub(&e, &e, &a);
    fe_sub(&e, &e, &b);
    fe_sub(&h, &b, &a);
#endif
    fe_sub(&f, d, &c);
    fe_add(&g, d, &c);
    complete(r, &e, &f, &g, &h, 1);
}

CS_NOINLINE void point_add(curve_point *r, const cached_point *q, word negate)
{
    cached_point addend = *q;
    negate_if(&addend, negate);
    add(r, &addend, 0);
}

CS_NOINLINE void point_add_table(curve_point *r, const table_point *q, word negate)
{
    cached_point addend;
    fe_from_words(&addend.u, q->coordinate[0]);
    fe_from_words(&addend.v, q->coordinate[1]);
    fe_from_words(&addend.dt, q->coordinate[2]);
    negate_if(&addend, negate);
    add(r, &addend, 1);
}
