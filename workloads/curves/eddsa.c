/* The workloads ed25519 and ed448: the signatures of RFC 8032, without prehash or context.
 *
 * The section numbers are those of Ed25519. Ed448 has the same steps in section 5.2.
 */
#include <string.h>

#include "curve_constants.h"
#include "group/group.h"
#include "group/scalar.h"

#if defined(CURVE25519)
#include "sha2.h"

#define BYTES 32 /* of an encoded point or scalar */
#define FIELD_BITS 255
#define COFACTOR_BITS 3

typedef sha2_state hash_state;
#define hash_init sha2_init
#define hash_update sha2_update
#define hash_final sha2_final
#define hash_init_signing sha2_init

#else
#include "sha3.h"

#define BYTES 57
#define FIELD_BITS 448
#define COFACTOR_BITS 2

typedef sponge hash_state;
#define hash_init shake256_init
#define hash_update shake_absorb

static void hash_final(hash_state *hash, uint8_t *digest)
{
    shake_finish(hash);
    shake_squeeze(hash, digest, 2 * BYTES);
}

static void hash_init_signing(hash_state *hash)
{
    static const uint8_t dom4[] = {'S', 'i', 'g', 'E', 'd', '4', '4', '8', 0, 0};
    hash_init(hash);
    hash_update(hash, dom4, sizeof dom4);
}
#endif

static void encode_integer(uint8_t *bytes, const word *a)
{
    bytes[BYTES - 1] = 0;
    mp_to_little_endian(bytes, a);
}

/* Returns whether the bytes are an integer below `limit`. */
static int decode_integer(word *r, const uint8_t *bytes, const word *limit)
{
    mp_from_little_endian(r, bytes, MP_BYTES);
    return (BYTES == MP_BYTES || bytes[BYTES - 1] == 0) && mp_mask_if_less(r, limit);
}

/* Section 5.1.2. */
static CS_NOINLINE void point_encode(uint8_t *bytes, const curve_point *p)
{
    word x[MP_WORDS], y[MP_WORDS];
    point_to_affine(x, y, p);
    encode_integer(bytes, y);
    bytes[BYTES - 1] |= (uint8_t)(x[0] << 7);
}

/* x = a square root of u/v, if there is one. With x = u (u v)^e for the e of fe_root_power,
 * v x^2 / u is a square root of 1 for 448, and a fourth root for 25519. */
static int sqrt_ratio_vartime(fe *x, const fe *u, const fe *v)
{
    fe vxx, t;
    fe_mul(&t, u, v);
    fe_root_power(&t, &t);
    fe_mul(x, u, &t);
    fe_sqr(&vxx, x);
    fe_mul(&vxx, &vxx, v);
#if defined(CURVE25519)
    fe_add(&t, &vxx, u);
    if (fe_mask_if_zero(&t)) {
        static const word sqrt_minus_one[MP_WORDS] = SQRT_MINUS_ONE;
        fe_from_words(&t, sqrt_minus_one);
        fe_mul(x, x, &t);
        return 1;
    }
#endif
    fe_sub(&t, &vxx, u);
    return fe_mask_if_zero(&t) != 0;
}

/* Section 5.1.3, for public points. Returns whether the bytes are the one encoding of a point,
 * and sets r to that point, or to its negative if `negate` is 1. */
static CS_NOINLINE int point_decode(curve_point *r, const uint8_t *bytes, int negate)
{
    static const word p[MP_WORDS] = FIELD_PRIME, d[MP_WORDS] = CURVE_D;
    word words[MP_WORDS], x_is_odd = bytes[BYTES - 1] >> 7;
    uint8_t y_bytes[BYTES];
    memcpy(y_bytes, bytes, BYTES);
    y_bytes[BYTES - 1] &= 0x7f;
    if (!decode_integer(words, y_bytes, p))
        return 0;

    /* x^2 = (y^2 - 1) / (d y^2 - a) */
    fe x, y, u, v, one;
    fe_set_small(&one, 1);
    fe_from_words(&y, words);
    fe_from_words(&v, d);
    fe_sqr(&u, &y);
    fe_mul(&v, &v, &u);
    fe_sub(&u, &u, &one);
#if defined(CURVE25519)
    fe_add(&v, &v, &one);
#else
    fe_sub(&v, &v, &one);
#endif
    if (!sqrt_ratio_vartime(&x, &u, &v))
        return 0;

    fe_to_words(words, &x);
    if (x_is_odd && mp_mask_if_zero(words))
        return 0;
    if ((words[0] ^ x_is_odd ^ negate) & 1)
        fe_negate(&x, &x);
    point_from_affine(r, &x, &y);
    return 1;
}

/* Section 5.1.5: the secret scalar, here reduced, and the prefix that nonces are made from. */
static void expand_seed(word *s, uint8_t *prefix, const uint8_t *seed)
{
    hash_state hash;
    uint8_t digest[2 * BYTES];
    hash_init(&hash);
    hash_update(&hash, seed, BYTES);
    hash_final(&hash, digest);
    memcpy(prefix, digest + BYTES, BYTES);

    mp_from_little_endian(s, digest, MP_BYTES);
    s[0] &= ~(word)0 << COFACTOR_BITS;
    s[MP_WORDS - 1] &= ~(word)0 >> (MP_BITS - FIELD_BITS);
    mp_set_bits(s, FIELD_BITS - 1, 1, 1);
    scalar_reduce(s, s);
}

/* r = H(first || second || message) mod L, where `second` may be NULL. */
static void hash_to_scalar(word *r, const uint8_t *first, const uint8_t *second,
                           const uint8_t *message, size_t length)
{
    hash_state hash;
    uint8_t digest[2 * BYTES];
    hash_init_signing(&hash);
    hash_update(&hash, first, BYTES);
    if (second)
        hash_update(&hash, second, BYTES);
    hash_update(&hash, message, length);
    hash_final(&hash, digest);
    scalar_from_bytes(r, digest, sizeof digest);
}

/* Section 5.1.6. The public key must be that of the seed. */
CS_NOINLINE void eddsa_sign(uint8_t *signature, const uint8_t *seed, const uint8_t *public_key,
                            const uint8_t *message, size_t length)
{
    word s[MP_WORDS], r[MP_WORDS], k[MP_WORDS];
    uint8_t prefix[BYTES];
    curve_point commitment;
    expand_seed(s, prefix, seed);
    hash_to_scalar(r, prefix, NULL, message, length);
    multiply_base(&commitment, r);
    point_encode(signature, &commitment);
    hash_to_scalar(k, signature, public_key, message, length);
    scalar_mul_add(s, k, s, r);
    encode_integer(signature + BYTES, s);
}

/* Section 5.1.7, with the equation that has no cofactor: R must be the encoding of S B - k A. */
CS_NOINLINE void eddsa_verify(uint8_t *valid, const uint8_t *signature, const uint8_t *public_key,
                              const uint8_t *message, size_t length)
{
    word s[MP_WORDS], k[MP_WORDS];
    curve_point minus_a, commitment;
    uint8_t encoded[BYTES];
    *valid = 0;
    if (!decode_integer(s, signature + BYTES, order.m) || !point_decode(&minus_a, public_key, 1))
        return;
    hash_to_scalar(k, signature, public_key, message, length);
    multiply_both_vartime(&commitment, s, k, &minus_a);
    point_encode(encoded, &commitment);
    *valid = memcmp(encoded, signature, BYTES) == 0;
}

CS_INPUT uint8_t seed[BYTES], point[BYTES], message[32];
CS_OUTPUT uint8_t scalar[BYTES], public_key[BYTES], product[BYTES], signature[2 * BYTES], valid;

/* Both multiplications take the seed's scalar, which is below L. */
CS_REGION void fixed_base(void)
{
    word k[MP_WORDS];
    curve_point result;
    mp_from_little_endian(k, scalar, MP_BYTES);
    multiply_base(&result, k);
    point_encode(public_key, &result);
}

CS_REGION void variable_base(const curve_point *p)
{
    word k[MP_WORDS];
    curve_point result;
    mp_from_little_endian(k, scalar, MP_BYTES);
    multiply_point(&result, k, p);
    point_encode(product, &result);
}

CS_REGION void sign(void) { eddsa_sign(signature, seed, public_key, message, sizeof message); }

CS_REGION void verify(void)
{
    eddsa_verify(&valid, signature, public_key, message, sizeof message);
}

int main(void)
{
    word s[MP_WORDS];
    uint8_t prefix[BYTES];
    curve_point p;
    if (!point_decode(&p, point, 0))
        return 1;
    expand_seed(s, prefix, seed);
    encode_integer(scalar, s);

    fixed_base();
    variable_base(&p);
    sign();
    cs_declassify(public_key, sizeof public_key);
    cs_declassify(signature, sizeof signature);
    verify();
    return !valid;
}
