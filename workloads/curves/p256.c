/* The workload p256: ECDH (SEC 1, section 3.3.1) and ECDSA with SHA-256 (FIPS 186-5, section 6.4).
 *
 * Integers are 32 big-endian bytes. A point is 04 || x || y, and a signature is r || s.
 */
#include "curve_constants.h"
#include "group/group.h"
#include "group/scalar.h"
#include "sha2.h"

#define BYTES MP_BYTES
#define POINT_BYTES (1 + 2 * BYTES)
#define UNCOMPRESSED 4

static const word prime[MP_WORDS] = FIELD_PRIME;

/* A private key or nonce in [1, n - 1]. Any other integer is reduced, and 0 counts as 1. */
static void decode_secret(word *k, const uint8_t *bytes)
{
    mp_from_big_endian(k, bytes, BYTES);
    mp_reduce_once(k, k, 0, order.m);
    k[0] |= mp_mask_if_zero(k) & 1;
}

/* (x, y) = k p, or k G if p is NULL. The group's formulas need k < n/2, so a larger k is replaced
 * by n - k and the result is negated. */
static void multiply_secret(word *x, word *y, const word *k, const curve_point *p)
{
    word small[MP_WORDS], minus_y[MP_WORDS];
    curve_point result;
    mp_sub(small, order.m, k);
    word negated = mp_mask_if_less(small, k);
    mp_select(small, negated, small, k);
    if (p)
        multiply_point(&result, small, p);
    else
        multiply_base(&result, small);
    point_to_affine(x, y, &result);
    mp_sub(minus_y, prime, y);
    mp_select(y, negated, minus_y, y);
}

static int decode_coordinate(fe *r, const uint8_t *bytes)
{
    word words[MP_WORDS];
    mp_from_big_endian(words, bytes, BYTES);
    fe_from_words(r, words);
    return mp_mask_if_less(words, prime) != 0;
}

/* Returns whether the bytes are a valid public key (SEC 1, sections 2.3.4 and 3.2.2.1). The
 * cofactor is 1, so every point of the curve has order n. */
static CS_NOINLINE int point_decode(curve_point *r, const uint8_t *bytes)
{
    static const word b[MP_WORDS] = CURVE_B;
    fe x, y, t, right;
    if (bytes[0] != UNCOMPRESSED || !decode_coordinate(&x, bytes + 1) ||
        !decode_coordinate(&y, bytes + 1 + BYTES))
        return 0;
    point_from_affine(r, &x, &y);

    /* y^2 = (x^2 - 3) x + b */
    fe_sqr(&right, &x);
    fe_set_small(&t, 3);
    fe_sub(&right, &right, &t);
    fe_mul(&right, &right, &x);
    fe_from_words(&t, b);
    fe_add(&right, &right, &t);
    fe_sqr(&t, &y);
    fe_sub(&t, &t, &right);
    return fe_mask_if_zero(&t) != 0;
}

static void hash_to_scalar(word *e, const uint8_t *message, size_t length)
{
    sha2_state hash;
    uint8_t digest[SHA2_DIGEST_BYTES];
    sha2_init(&hash);
    sha2_update(&hash, message, length);
    sha2_final(&hash, digest);
    mp_from_big_endian(e, digest, BYTES);
    mp_reduce_once(e, e, 0, order.m);
}

/* Section 6.4.1. The caller must try another nonce if r or s is 0, once in 2^255 signatures. */
CS_NOINLINE void ecdsa_sign(uint8_t *signature, const uint8_t *private_key, const uint8_t *nonce,
                            const uint8_t *message, size_t length)
{
    word d[MP_WORDS], k[MP_WORDS], e[MP_WORDS], r[MP_WORDS], s[MP_WORDS], y[MP_WORDS];
    decode_secret(d, private_key);
    decode_secret(k, nonce);
    hash_to_scalar(e, message, length);
    multiply_secret(r, y, k, NULL);
    mp_reduce_once(r, r, 0, order.m);

    /* s = (e + r d) / k */
    scalar_invert(k, k);
    scalar_mul_add(s, r, d, e);
    scalar_mul(s, s, k);
    mp_to_big_endian(signature, r);
    mp_to_big_endian(signature + BYTES, s);
}

/* Returns whether the integer lies in [1, n - 1]. */
static int decode_signature_half(word *r, const uint8_t *bytes)
{
    mp_from_big_endian(r, bytes, BYTES);
    return mp_mask_if_less(r, order.m) && !mp_mask_if_zero(r);
}

/* Section 6.4.2. */
CS_NOINLINE void ecdsa_verify(uint8_t *valid, const uint8_t *signature, const uint8_t *public_key,
                              const uint8_t *message, size_t length)
{
    word r[MP_WORDS], s[MP_WORDS], u[MP_WORDS], v[MP_WORDS], x[MP_WORDS], y[MP_WORDS];
    curve_point q, sum;
    *valid = 0;
    if (!decode_signature_half(r, signature) || !decode_signature_half(s, signature + BYTES) ||
        !point_decode(&q, public_key))
        return;
    hash_to_scalar(u, message, length);
    scalar_invert(s, s);
    scalar_mul(u, u, s);
    scalar_mul(v, r, s);
    multiply_both_vartime(&sum, u, v, &q);

    /* The identity gives x = 0, which no r equals. */
    point_to_affine(x, y, &sum);
    mp_reduce_once(x, x, 0, order.m);
    mp_sub(x, x, r);
    *valid = mp_mask_if_zero(x) & 1;
}

CS_INPUT uint8_t scalar[BYTES], point[POINT_BYTES], nonce[BYTES], message[32];
CS_OUTPUT uint8_t public_key[POINT_BYTES], secret[BYTES], signature[2 * BYTES], valid;

CS_REGION void keygen(void)
{
    word d[MP_WORDS], x[MP_WORDS], y[MP_WORDS];
    decode_secret(d, scalar);
    multiply_secret(x, y, d, NULL);
    public_key[0] = UNCOMPRESSED;
    mp_to_big_endian(public_key + 1, x);
    mp_to_big_endian(public_key + 1 + BYTES, y);
}

/* Returns whether the peer's point was valid. */
CS_REGION int shared(void)
{
    word d[MP_WORDS], x[MP_WORDS], y[MP_WORDS];
    curve_point peer;
    if (!point_decode(&peer, point))
        return 0;
    decode_secret(d, scalar);
    multiply_secret(x, y, d, &peer);
    mp_to_big_endian(secret, x);
    return 1;
}

CS_REGION void sign(void) { ecdsa_sign(signature, scalar, nonce, message, sizeof message); }

CS_REGION void verify(void)
{
    ecdsa_verify(&valid, signature, public_key, message, sizeof message);
}

int main(void)
{
    keygen();
    if (!shared())
        return 1;
    sign();
    cs_declassify(public_key, sizeof public_key);
    cs_declassify(signature, sizeof signature);
    verify();
    return !valid;
}
