/* Conversions between integers and byte strings. */
#include "mp.h"

void mp_from_little_endian(word *r, const uint8_t *bytes, size_t length)
{
    mp_set_word(r, 0);
    for (size_t i = 0; i < length; i++)
        r[i / WORD_BYTES] |= (word)bytes[i] << 8 * (i % WORD_BYTES);
}

void mp_from_big_endian(word *r, const uint8_t *bytes, size_t length)
{
    mp_set_word(r, 0);
    for (size_t i = 0; i < length; i++)
        r[i / WORD_BYTES] |= (word)bytes[length - 1 - i] << 8 * (i % WORD_BYTES);
}

void mp_to_little_endian(uint8_t *bytes, const word *a)
{
    for (size_t i = 0; i < MP_BYTES; i++)
        bytes[i] = (uint8_t)(a[i / WORD_BYTES] >> 8 * (i % WORD_BYTES));
}

void mp_to_big_endian(uint8_t *bytes, const word *a)
{
    for (size_t i = 0; i < MP_BYTES; i++)
        bytes[MP_BYTES - 1 - i] = (uint8_t)(a[i / WORD_BYTES] >> 8 * (i % WORD_BYTES));
}
