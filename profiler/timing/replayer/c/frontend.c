// Branches are predicted by two-bit counters indexed by address and history, a return stack, and
// the last target of each other indirect jump.
//
// Where the guest's branches follow random data, so would ours. Each job is therefore a loop of its
// own over only the links that it concerns, and the one for directions does not branch.
#include "frontend.h"

#include "cache.h"

// Inlined, so that the loops that take no notes are compiled without them.
#define INLINE static inline __attribute__((always_inline))

enum { MAX_RETURN_STACK = 64, TARGET_COUNT = 256 };
enum {
  TOP_CELL,
  RETURNS,
  TARGETS = RETURNS + MAX_RETURN_STACK,
  COUNTERS = TARGETS + TARGET_COUNT,  // and after those, the cache's tags
};

size_t cell_count(const Core *core) {
  return COUNTERS + core->predictor_entries + core->icache_sets * core->icache_ways;
}

INLINE uint64_t *use(FrontEnd *f, uint64_t cell, bool noting) {
  if (noting && f->noted[cell] != f->stretch) {
    f->noted[cell] = f->stretch;
    if (f->use_count++ < MAX_USES) f->uses[f->use_count - 1] = (Use){cell, f->cells[cell]};
  }
  return &f->cells[cell];
}

// A counter's lowest bit predicts "taken", and its other bit says "strongly".
static const uint8_t NEXT_COUNTER[4][2] = {{2, 1}, {0, 3}, {2, 0}, {1, 3}};

INLINE void predict_directions(FrontEnd *f, Event **branches, size_t count, bool noting) {
  const Link *links = f->links;
  uint64_t history = f->history, entry_mask = f->core->predictor_entries - 1;
  uint64_t history_mask = (1u << f->core->history_bits) - 1;
  for (size_t i = 0; i < count; i++) {
    const Link *link = links + link_of(*branches[i]);
    uint64_t taken = (link->exit & TAKEN) != 0;
    uint64_t *counter = use(f, COUNTERS + ((link->end >> 1 ^ history) & entry_mask), noting);
    uint64_t old = *counter;
    *counter = NEXT_COUNTER[old][taken];
    *branches[i] |= (old & 1) ^ taken;
    history = (2 * history + taken) & history_mask;
  }
  f->history = history;
}

INLINE bool wrong_target(FrontEnd *f, const Link *link, bool noting) {
  uint64_t depth = f->core->return_stack;
  bool wrong = false;
  if (link->exit & RETURN && depth) {
    uint64_t *top = use(f, TOP_CELL, noting);
    wrong = *use(f, RETURNS + *top, noting) != link->successor;
    *top = (*top ? *top : depth) - 1;
  } else if (link->exit & INDIRECT) {
    uint64_t *target = use(f, TARGETS + (link->end >> 1) % TARGET_COUNT, noting);
    wrong = f->core->predictor == STATIC_PREDICTOR || *target != link->successor;
    *target = link->successor;
  }
  if (link->exit & CALL && depth) {
    uint64_t *top = use(f, TOP_CELL, noting);
    *top = *top + 1 < depth ? *top + 1 : 0;
    *use(f, RETURNS + *top, noting) = link->end;
  }
  return wrong;
}

INLINE void predict(FrontEnd *f, Event *events, size_t count, bool noting) {
  const Link *links = f->links;
  Event *branches[MAX_BATCH], *jumps[MAX_BATCH];
  size_t branch_count = 0, jump_count = 0;
  for (Event *event = events; event < events + count; event++) {
    int64_t exit = links[link_of(*event)].exit;
    branches[branch_count] = jumps[jump_count] = event;
    branch_count += exit & CONDITIONAL;
    jump_count += ((exit & (CALL | RETURN | INDIRECT)) != 0) & ((exit & TAKEN) != 0);
  }
  bool dynamic = f->core->predictor == DYNAMIC_PREDICTOR;
  if (dynamic) predict_directions(f, branches, branch_count, noting);
  for (size_t i = 0; !dynamic && i < branch_count; i++) {
    int64_t exit = links[link_of(*branches[i])].exit;
    *branches[i] |= !(exit & TAKEN) != !(exit & BACKWARD);
  }
  for (size_t i = 0; i < jump_count; i++)
    *jumps[i] |= wrong_target(f, links + link_of(*jumps[i]), noting);
}

INLINE void fetch(FrontEnd *f, Event *events, size_t count, bool noting) {
  const Core *core = f->core;
  int64_t sets = core->icache_sets, ways = core->icache_ways;
  uint64_t tags = COUNTERS + core->predictor_entries, shift = __builtin_ctzll(core->icache_line);
  for (Event *event = events; event < events + count; event++) {
    const Link *link = f->links + link_of(*event);
    uint64_t end = link->address + link->bytes;
    for (uint64_t line = link->address >> shift; link->bytes && line << shift < end; line++) {
      uint64_t set = tags + (line & (sets - 1)) * ways;
      if (*use(f, set, noting) == line + 1) continue;
      for (int way = 1; noting && way < ways && *use(f, set + way, noting) != line + 1;) way++;
      *event += cache_misses(f->cells + tags, sets, ways, line) * ICACHE_MISS_EVENT;
    }
  }
}

INLINE void run(FrontEnd *f, Event *events, size_t count, bool noting) {
  if (f->core->predictor) predict(f, events, count, noting);
  if (f->core->icache_sets) fetch(f, events, count, noting);
}

void run_front_end(FrontEnd *f, const uint32_t *links, size_t count, Event *events, bool noting) {
  for (size_t i = 0; i < count; i++) events[i] = event_of(links[i], false);
  if (noting) run(f, events, count, true);
  else run(f, events, count, false);
}
