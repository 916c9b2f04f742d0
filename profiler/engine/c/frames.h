/* The shadow stack's operations. They are inline because every call and return uses them. */
#ifndef FRAMES_H
#define FRAMES_H

#include "recorder.h"

#define INLINE __attribute__((always_inline)) static inline

enum { LARGEST_FRAME = 32 << 20 }; /* a stack pointer that moves further has switched stacks */

INLINE u64 stack_pointer(const Recorder *r)
{
    return read_register(r, r->shared.sp_register);
}

/* Note that `used` bytes below `sp` were needed while the frame was live. */
INLINE void use_stack(Frame *frame, u64 sp, u64 used)
{
    u64 total = frame->sp - sp + used;
    if (total > frame->used && total < LARGEST_FRAME)
        frame->used = total;
}

INLINE void pop(Recorder *r)
{
    Frame *frame = r->top--;
    Context *context = &r->contexts.items[frame->context];
    if (frame->used > context->stack_bytes)
        context->stack_bytes = frame->used;
    use_stack(frame - 1, frame->sp, frame->used);
}

/* The innermost call, with the functions that it jumped to. There must be one. */
INLINE void pop_call(Recorder *r)
{
    do
        pop(r);
    while (r->top[1].kind == TAIL_FRAME);
}

INLINE Frame call_frame(Edge *call, u64 return_address, u32 context, u64 sp)
{
    return (Frame){.kind = CALL_FRAME, .return_address = return_address, .call = call,
                   .back = call->back, .context = context, .sp = sp};
}

/* A function that was jumped to returns in its caller's place. */
INLINE Frame tail_frame(const Frame *caller, u32 context, u64 sp)
{
    return (Frame){.kind = TAIL_FRAME, .return_address = caller->return_address,
                   .call = caller->call, .back = caller->back, .context = context, .sp = sp};
}

#endif
