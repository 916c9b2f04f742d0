/* The workloads x25519 and x448: the Diffie-Hellman functions of RFC 7748, section 5. */
#include "field/field.h"

#if defined(CURVE25519)
#define BITS 255
#define COFACTOR_BITS 3
#define A24 121665
#else
#define BITS 448
#define COFACTOR_BITS 2
#define A24 39081
#endif

CS_INPUT uint8_t scalar[MP_BYTES], point[MP_BYTES];
CS_OUTPUT uint8_t secret[MP_BYTES];

typedef struct {
    fe x, z;
} xz_point;

/* (p, q) = (2p, p + q), where x1 is the u-coordinate of q - p. The names are the RFC's. */
static CS_NOINLINE void ladder_step(xz_point *p, xz_point *q, const fe *x1)
{
    fe a, aa, b, bb, c, cb, d, da, e;
    fe_add(&a, &p->x, &p->z);
    fe_sub(&b, &p->x, &p->z);
    fe_add(&c, &q->x, &q->z);
    fe_sub(&d, &q->x, &q->z);
    fe_sqr(&aa, &a);
    fe_sqr(&bb, &b);
    fe_mul(&da, &d, &a);
    fe_mul(&cb, &c, &b);

    fe_add(&q->x, &da, &cb);
    fe_sqr(&q->x, &q->x);
    fe_sub(&q->z, &da, &cb);
    fe_sqr(&q->z, &q->z);
    fe_mul(&q->z, &q->z, x1);

    fe_mul(&p->x, &aa, &bb);
    fe_sub(&e, &aa, &bb);
    fe_mul_small(&p->z, &e, A24);
    fe_add(&p->z, &p->z, &aa);
    fe_mul(&p->z, &p->z, &e);
}

/* r = the u-coordinate of k times the point at u, from the low BITS bits of k. */
static CS_NOINLINE void ladder(fe *r, const word *k, const fe *u)
{
    xz_point p, q;
    fe_set_small(&p.x, 1);
    p.z = fe_zero;
    q.x = *u;
    q.z = p.x;

    word swapped = 0;
    for (int t = BITS - 1; t >= 0; t--) {
        word bit = mp_bits(k, t, 1);
        word swap = mask_from_bit(swapped ^ bit);
        fe_swap_if(&p.x, &q.x, swap);
        fe_swap_if(&p.z, &q.z, swap);
        swapped = bit;
        ladder_step(&p, &q, u);
    }
    /* The RFC's last swap never happens, because a decoded scalar is even. */
    fe_invert(&p.z, &p.z);
    fe_mul(r, &p.x, &p.z);
}

/* As in the RFC, a point of low order gives an all-zero secret, for the protocol to refuse. */
CS_REGION void shared(void)
{
    word k[MP_WORDS], coordinate[MP_WORDS];
    fe u;

    mp_from_little_endian(k, scalar, MP_BYTES);
    k[0] &= ~(word)0 << COFACTOR_BITS;
    mp_set_bits(k, BITS - 1, 1, 1);

    mp_from_little_endian(coordinate, point, MP_BYTES);
    coordinate[MP_WORDS - 1] &= ~(word)0 >> (MP_BITS - BITS);
    fe_from_words(&u, coordinate);

    ladder(&u, k, &u);
    fe_to_words(coordinate, &u);
    mp_to_little_endian(secret, coordinate);
}

int main(void)
{
    shared();
    return 0;
}
