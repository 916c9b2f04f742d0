/* Machine words, their products, and masks that the optimiser cannot turn into branches. */
#ifndef WORD_H
#define WORD_H

#include <cyclescope.h>
#if __has_include(<cyclescope_custom.h>) /* under `run --with` */
#include <cyclescope_custom.h>
#endif

/* WORDS64 spells a 64-bit constant as the words of a little-endian array. */
#if UINTPTR_MAX > UINT32_MAX
#define WORD_BITS 64
#define WORDS64(x) (x)
typedef uint64_t word;
typedef int64_t sword;
typedef unsigned __int128 dword;
typedef __int128 sdword;
#else
#define WORD_BITS 32
#define WORDS64(x) (uint32_t)(x), (uint32_t)((uint64_t)(x) >> 32)
typedef uint32_t word;
typedef int32_t sword;
typedef uint64_t dword;
typedef int64_t sdword;
#endif

#define WORD_BYTES (WORD_BITS / 8)

/* Unrolls a loop of at most 32 rounds completely, under GCC and Clang. */
#define UNROLL _Pragma("GCC unroll 32")
#define ROLLED _Pragma("GCC unroll 1")

#if defined(__thumb__) && !defined(__thumb2__)
#define THUMB1 1
#else
#define THUMB1 0
#endif

/* Finishes x before what follows begins, at no cost. In a long straight line Clang otherwise
 * starts every multiplication first and spills the products, which costs a third more on RV32 and
 * the Cortex-M4. AArch64 has the registers to gain from the overlap. */
CS_INLINE void finish(word x)
{
#if defined(__aarch64__)
    (void)x;
#else
    __asm__ volatile("" : : "r"(x));
#endif
}

/* A mask is all ones for true and zero for false. `bit` is 0 or 1. */
CS_INLINE word mask_from_bit(word bit) { return cs_barrier_word(0 - cs_barrier_word(bit)); }

CS_INLINE word mask_if_zero(word x)
{
    return mask_from_bit((~cs_barrier_word(x) & (x - 1)) >> (WORD_BITS - 1));
}

CS_INLINE word select_word(word mask, word if_set, word if_clear)
{
    return if_clear ^ (mask & (if_set ^ if_clear));
}

CS_INLINE dword mul_wide(word a, word b)
{
#if THUMB1
    /* Armv6-M has no long multiply. A library call would multiply 64 bits by 64, and libgcc's
     * branches on a carry. Neither sum below can overflow: (2^16 - 1)^2 + 2 (2^16 - 1) < 2^32. */
    word a0 = a & 0xffff, a1 = a >> 16, b0 = b & 0xffff, b1 = b >> 16;
    word low = a0 * b0;
    word middle = a1 * b0 + (low >> 16);
    word other = a0 * b1 + (middle & 0xffff);
    word high = a1 * b1 + (middle >> 16) + (other >> 16);
    return (dword)high << 32 | (other << 16 | (low & 0xffff));
#else
    return (dword)a * b;
#endif
}

/* The low word of a b + c + *carry. The high word, which cannot overflow, is the new *carry. */
CS_INLINE word mul_add(word a, word b, word c, word *carry)
{
#if defined(CS_HAS_MAC_UMAAL)
    cs_mac_umaal(a, b, &c, carry);
    return c;
#elif defined(CS_HAS_MAC_HI)
    c += *carry;
    *carry = (c < *carry) + cs_mac_hi(a, b, c);
    return cs_mac_lo(a, b, c);
#elif defined(__arm__) && !THUMB1
    /* This is UMAAL, which Clang finds only while it knows nothing about the addends. */
    c = cs_barrier_word(c);
    *carry = cs_barrier_word(*carry);
#endif
    dword sum = mul_wide(a, b) + c + *carry;
    *carry = (word)(sum >> WORD_BITS);
    return (word)sum;
}

/* The low word of a + b + *carry. The high word is the new *carry. */
CS_INLINE word add_carry(word a, word b, word *carry)
{
    dword sum = (dword)a + b + *carry;
    *carry = (word)(sum >> WORD_BITS);
    return (word)sum;
}

/* The same for a + b + *bit and a - b - *bit, where *bit is 0 or 1 before and after. Only Clang's
 * built-ins keep it in Arm's carry flag from one word to the next. */
#if defined(__clang__) && (defined(__arm__) || defined(__aarch64__))
CS_INLINE word add_with_bit(word a, word b, word *bit)
{
    unsigned long carry, sum = __builtin_addcl(a, b, *bit, &carry);
    *bit = carry;
    return sum;
}

CS_INLINE word sub_with_bit(word a, word b, word *bit)
{
    unsigned long borrow, difference = __builtin_subcl(a, b, *bit, &borrow);
    *bit = borrow;
    return difference;
}
#else
CS_INLINE word add_with_bit(word a, word b, word *bit) { return add_carry(a, b, bit); }

CS_INLINE word sub_with_bit(word a, word b, word *bit)
{
    dword difference = (dword)a - b - *bit;
    *bit = 0 - (word)(difference >> WORD_BITS);
    return (word)difference;
}
#endif

#endif
