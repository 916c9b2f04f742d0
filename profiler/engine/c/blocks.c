/* The general path from one block to the next: finds edges, and writes the stream. */
#include "edges.h"

static void pause_at(Recorder *r, enum Pause pause, u64 address, u64 detail)
{
    r->shared.pause = pause;
    r->shared.pause_address = address;
    r->shared.pause_detail = detail;
    r->shared.emu_stop(r->shared.uc);
}

static u64 place_of(u32 context, const Block *block)
{
    return (u64)context << 32 | (block ? block->id : NONE);
}

static Edge *find_edge(Recorder *r, Block *to, u32 context, u64 key)
{
    const Edge *last = r->last;
    u64 source = place_of(last->context, last->to), destination = place_of(context, to);
    u64 *slot = table_put(&r->edge_table, source, destination);
    if (!*slot) {
        Edge *edge = allocate(r, sizeof *edge);
        *edge = (Edge){.key = key, .id = (u32)r->edges.count, .from = last->to, .to = to,
                       .from_context = last->context, .context = context,
                       .source = source, .destination = destination,
                       .instructions = to ? to->instructions : 0,
                       .next = &r->no_edge, .other = &r->no_edge, .back = &r->no_edge};
        edge->from_end = last->to ? last->to->end : 0;
        edge->stack_drop = to ? to->stack_drop : 0;
        edge->stack_change = last->to ? last->to->stack_change : 0;
        edge->work = work_of(r, edge);
        edge->plain_key = edge->work == COUNTING ? key : 0;
        APPEND(r->edges, edge);
        *slot = (u64)(uintptr_t)edge;
    }
    return (Edge *)(uintptr_t)*slot;
}

static void add_surprise(Recorder *r, u32 edge)
{
    if (r->shared.stream_length == r->stream_capacity)
        r->stream = grow(r->stream, &r->stream_capacity, sizeof *r->stream);
    r->stream[r->shared.stream_length++] = (Surprise){(u32)r->run, edge};
    r->run = 0;
    if (r->shared.stream_length >= STREAM_CHUNK)
        request_pause(r);
}

static void take(Recorder *r, Edge *edge)
{
    Edge *last = r->last;
    if (edge == last->next) {
        r->run++;
    } else {
        add_surprise(r, edge->id);
        last->other = last->next;
        last->next = edge;
    }
    arrive_by(r, edge);
}

/* Follow the running block into the other functions that it fell through to, short of `end`. */
static void take_later_parts(Recorder *r, u64 end)
{
    for (Block *part; (part = r->last->to->rest) && part->address < end;)
        take(r, find_edge(r, part, follow(r, r->last->to, part), 0));
}

static void finish_block(Recorder *r)
{
    const Block *block = r->last->to;
    if (block->rest) {
        take_later_parts(r, UINT64_MAX);
        block = r->last->to;
    }
    if (block->emulated)
        evaluate(r, block->emulated);
    if (block->sets_stack)
        finish_stack(r);
}

void enter_slowly(void *uc, u64 address, u32 size, Recorder *r)
{
    /* After a pause this hook runs again for the same pair of blocks. */
    if (r->finished_at != r->shared.instructions && r->last->to && !r->shared.fault_access)
        finish_block(r);
    u64 key = block_key(address, size);
    const Edge *last = r->last;
    Edge *edge = guess_edge(r, key);
    Block *to = edge ? edge->to : (Block *)(uintptr_t)table_get(&r->block_table, key, 0);
    bool overdue = r->shared.instructions >= r->shared.deadline;
    if (overdue || !to) {
        r->finished_at = r->shared.instructions;
        pause_at(r, overdue ? DEADLINE : NEW_BLOCK, address, size);
        return;
    }
    Edge *call = r->top->call;
    bool ordinary = call != &r->no_edge && address == call->from_end;
    u32 context = follow(r, last->to, to);
    if (!edge || edge->context != context)
        edge = find_edge(r, to, context, key);
    take(r, edge);
    if (edge->work == CALL && r->top[-1].context == edge->from_context) {
        r->top->call = edge;
        r->top->back = edge->back;
    } else if (edge->work == RETURN && ordinary && context == call->from_context) {
        call->back = edge;
    }
    r->sp = stack_pointer(r);
    if (to->stack_drop)
        use_stack(r->top, r->sp, to->stack_drop);
}

EXPORT void cs_on_trap(void *uc, u32 number, Recorder *r)
{
    pause_at(r, TRAP, 0, number);
}

/* Describe a block, or with `whole` a later part of that one. Returns its number. */
EXPORT u64 cs_define_block(Recorder *r, u64 whole, u64 address, u64 size, u64 key_size,
                           u64 instructions, u64 function, u64 starts_function, u64 exit,
                           u64 stack_drop, u64 sets_stack, u64 stack_change, const Step *emulated)
{
    Block *block = allocate(r, sizeof *block);
    *block = (Block){.address = address, .end = address + size, .id = (u32)r->blocks.count,
                     .function = (u32)function, .instructions = (u32)instructions,
                     .stack_drop = (u32)stack_drop, .exit = (enum Exit)exit,
                     .starts_function = starts_function, .sets_stack = sets_stack,
                     .stack_change = (int32_t)stack_change, .emulated = emulated};
    if (whole == NONE)
        *table_put(&r->block_table, block_key(address, (u32)key_size), 0) = (u64)(uintptr_t)block;
    else
        r->blocks.items[whole]->rest = block;
    APPEND(r->blocks, block);
    return block->id;
}

EXPORT u64 cs_running_block(const Recorder *r)
{
    return r->last->to ? r->last->to->id : NONE;
}

/* Go on from a copy of `edge`, so that no prediction reaches across a break in the stream. */
static void break_stream(Recorder *r, Edge edge)
{
    add_surprise(r, NONE);
    r->detached = edge;
    r->expected = r->detached.next = r->detached.other = &r->no_edge;
    r->last = &r->detached;
}

/* Close the chunk, and forget the predictions so that the next can be read without it.
 * The caller zeroes `stream_length`. */
EXPORT const Surprise *cs_take_stream(Recorder *r)
{
    break_stream(r, *r->last);
    for (u64 i = 0; i < r->edges.count; i++)
        r->edges.items[i]->next = &r->no_edge;
    return r->stream;
}

/* The run ends in a handler, so nothing will follow the block that it interrupted. */
static void end_interrupted_block(Recorder *r)
{
    Edge running = *r->last;
    break_stream(r, r->interrupted);
    take(r, find_edge(r, NULL, 0, 0));
    break_stream(r, running);
}

/* The run ends in the running block, of which the bytes below `end` ran. Its edge is the last. */
EXPORT void cs_finish(Recorder *r, u64 end)
{
    if (r->interrupted.to)
        end_interrupted_block(r);
    if (r->last->to) {
        take_later_parts(r, end);
        take(r, find_edge(r, NULL, NONE, 0));
    }
    for (pop_to_base_frame(r); r->top > r->frames; pop_to_base_frame(r))
        r->top--;
}

/* An interrupt handler is recorded as a run of its own, spliced in under the root. */
EXPORT void cs_begin_interrupt(Recorder *r)
{
    if (r->finished_at != r->shared.instructions)
        finish_block(r);
    r->interrupted = *r->last;
    r->interrupted_sp = r->sp;
    break_stream(r, r->no_edge);
    push_base_frame(r);
}

EXPORT void cs_end_interrupt(Recorder *r)
{
    take(r, find_edge(r, NULL, 0, 0));
    pop_to_base_frame(r);
    r->top--;
    break_stream(r, r->interrupted);
    r->sp = r->interrupted_sp;
    r->interrupted.to = NULL;
}
