/* The points of a curve. edwards.c, edwards_neon.c and weierstrass.c implement the group law, and
 * multiply.c builds every scalar multiplication on it. */
#ifndef GROUP_H
#define GROUP_H

#include "../field/field.h"

/* A `curve_point` is a running sum. A `cached_point` is a point made ready to be added many
 * times. A `table_point` is an affine cached point as constant data. */
#if defined(P256)
typedef struct {
    fe x, y, z;
} curve_point;

typedef struct {
    fe x, y, z, zz, zzz;
} cached_point;

#define TABLE_COORDINATES 2

#elif defined(NEON)
#include "../field/field_25519_neon.h"

typedef fe4 curve_point;
typedef fe4 cached_point;

#define TABLE_COORDINATES 3

#else
typedef struct {
    fe x, y, z, t;
} curve_point;

typedef struct {
    fe u, v, dt, z;
} cached_point;

#define TABLE_COORDINATES 3
#endif

/* The widest unit in which a table is scanned. */
#if defined(NEON)
typedef word chunk __attribute__((vector_size(16), may_alias));
#else
typedef word chunk __attribute__((may_alias));
#endif

typedef struct {
    _Alignas(chunk) word coordinate[TABLE_COORDINATES][MP_WORDS];
} table_point;

void point_set_identity(curve_point *r);
void point_from_affine(curve_point *r, const fe *x, const fe *y);
void point_to_affine(word *x, word *y, const curve_point *p);
void point_cache(cached_point *r, const curve_point *p);

/* r = 2^count r, for count > 0. */
void point_double(curve_point *r, int count);

/* r += q, or r -= q where the mask `negate` is set. */
void point_add(curve_point *r, const cached_point *q, word negate);
void point_add_table(curve_point *r, const table_point *q, word negate);

/* r = k B for the base point B, and r = k p, in constant time for k < 2^(MP_BITS - 1). */
void multiply_base(curve_point *r, const word *k);
void multiply_point(curve_point *r, const word *k, const curve_point *p);

/* r = a B + b p. The time depends on all three, so they must be public. */
void multiply_both_vartime(curve_point *r, const word *a, const word *b, const curve_point *p);

#endif
