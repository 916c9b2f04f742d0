/* What the block hook shares with the general path in blocks.c. */
#ifndef EDGES_H
#define EDGES_H

#include "frames.h"

/* Blocks overlap, and one address can be cut to different lengths, so the size is in the key. The
 * extra bit keeps it from being zero. */
static inline u64 block_key(u64 address, u32 size)
{
    return address ^ (u64)(size | 0x8000) << 48;
}

INLINE void arrive_by(Recorder *r, Edge *edge)
{
    edge->count++;
    r->shared.instructions += edge->instructions;
    r->last = edge;
    r->expected = edge->next;
}

INLINE bool leads_on(const Recorder *r, const Edge *edge, u64 key)
{
    return edge->key == key && edge->source == r->last->destination;
}

/* An edge that leaves the running block for `key`, if one can be had without a search. */
INLINE Edge *guess_edge(Recorder *r, u64 key)
{
    if (r->expected->key == key)
        return r->expected;
    if (r->last->other->key == key)
        return r->last->other;
    return leads_on(r, r->top->back, key) ? r->top->back : NULL;
}

__attribute__((visibility("hidden")))
void enter_slowly(void *uc, u64 address, u32 size, Recorder *r);

#endif
