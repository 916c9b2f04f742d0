/* fe_mul and fe_sqr for a field whose elements are full words. Its file includes this once, after
 * its own fe_reduce, which takes a product of twice the length. */
#include "mp/product.h"

CS_NOINLINE void fe_mul(fe *r, const fe *a, const fe *b)
{
    word wide[2 * MP_WORDS];
    mp_product(wide, a->v, b->v);
    fe_reduce(r, wide);
}

CS_NOINLINE void fe_sqr(fe *r, const fe *a)
{
    word wide[2 * MP_WORDS];
    mp_square(wide, a->v);
    fe_reduce(r, wide);
}
