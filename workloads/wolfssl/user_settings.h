/* How wolfSSL is configured: P-256 and 2048-bit DH, hardened against timing attacks as its own
 * build is by default. configuration.py adds the mathematics library, word size and assembly. */
#ifndef CYCLESCOPE_WOLFSSL_SETTINGS_H
#define CYCLESCOPE_WOLFSSL_SETTINGS_H

#include <strings.h>
#include <time.h>

#define WOLFCRYPT_ONLY
#define SINGLE_THREADED
#define NO_FILESYSTEM
#define NO_WRITEV
#define WOLFSSL_NO_SOCK
#define NO_ASN_TIME
#define NO_CERTS
#define NO_ERROR_STRINGS
#define WOLFSSL_PUBLIC_MP

#define HAVE_ECC
#define ECC_USER_CURVES /* which leaves P-256 */
#define ECC_SHAMIR
#define ECC_TIMING_RESISTANT
#define TFM_TIMING_RESISTANT
#define HAVE_FFDHE_2048
#define WOLFSSL_DH_CONST

#define NO_AES
#define NO_DES3
#define NO_DSA
#define NO_HMAC
#define NO_MD4
#define NO_MD5
#define NO_PWDBASED
#define NO_RC4
#define NO_RSA
#define NO_SHA

/* Its own Hash_DRBG makes the random numbers, from the run's seed. */
int seed_from_input(unsigned char *out, unsigned length);
#define CUSTOM_RAND_GENERATE_SEED seed_from_input

/* For benchmark.c. */
#define BENCH_EMBEDDED
#define USE_CERT_BUFFERS_256
#define USE_CERT_BUFFERS_2048

#endif
