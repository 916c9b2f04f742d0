// Replays a block stream, phrase by phrase. A span is what a phrase did to the pipeline and the
// front end. When the phrase comes again and finds both as they were, the span is only counted.
#include <stdlib.h>
#include <string.h>

#include "frontend.h"
#include "steps.h"

enum { MOST_TRIES = 8 };
// Learning a span costs more than taking its steps, so where few repeat, the memo of spans rests.
enum { TRIAL = 1 << 10, LONGEST_REST = 1 << 16 };

typedef struct Span {
  struct Span *older;  // the span that had its place in the table before it
  int64_t repeats;
  uint32_t phrase, from, to, history_before, history_after, use_count, step_count;
  Use uses[];  // and after those, the index of each step
} Span;

typedef struct {
  const Core *core;
  const uint32_t *starts, *members;  // phrase `p` has the links from `members[starts[p]]` on
  Steps steps;
  FrontEnd front;
  uint32_t taken[MAX_BATCH];  // the steps of the last batch
  // Spans lie one after another in `arena`. The table has the newest for each hash.
  char *arena;
  size_t arena_size, arena_used;
  Span **span_table;
  uint32_t span_places;
  uint32_t tried, repeated, rest, rest_left;  // in phrases
} Replay;

static uint32_t *steps_of(Span *span) { return (uint32_t *)(span->uses + span->use_count); }
static size_t span_size(size_t uses, size_t steps) {
  return sizeof(Span) + uses * sizeof(Use) + (steps + 1) / 2 * 8;
}

// Hands the spans' repeats on to their steps.
static void forget_spans(Replay *r) {
  if (r->arena_used) memset(r->span_table, 0, r->span_places * sizeof(Span *));
  for (size_t at = 0; at < r->arena_used;) {
    Span *span = (Span *)(r->arena + at);
    for (uint32_t i = 0; span->repeats && i < span->step_count; i++)
      r->steps.steps[steps_of(span)[i]].repeats += span->repeats;
    at += span_size(span->use_count, span->step_count);
  }
  r->arena_used = 0;
}

// Returns whether `taken` holds all the steps, which it cannot if they were forgotten meanwhile.
static bool take_batch(Replay *r, const uint32_t *links, size_t count, bool noting) {
  Event events[MAX_BATCH];
  run_front_end(&r->front, links, count, events, noting);
  if (!r->steps.capacity) {
    for (size_t i = 0; i < count; i++) simulate(&r->steps, events[i], 1);
    return false;
  }
  size_t first = take_steps(&r->steps, events, count, r->taken);
  for (size_t done = first; done < count;) {
    forget_spans(r);
    forget_steps(&r->steps);
    done += take_steps(&r->steps, events + done, count - done, r->taken);
  }
  return first == count;
}

static void take_phrase(Replay *r, uint32_t phrase) {
  for (uint32_t at = r->starts[phrase], end = r->starts[phrase + 1]; at < end; at += MAX_BATCH)
    take_batch(r, r->members + at, end - at < MAX_BATCH ? end - at : MAX_BATCH, false);
}

static bool repeat_span(Replay *r, Span *span, uint32_t phrase) {
  if (span->phrase != phrase || span->from != r->steps.state) return false;
  if (span->history_before != r->front.history) return false;
  uint64_t *cells = r->front.cells, differences = 0;
  const Use *end = span->uses + span->use_count;
  for (const Use *use = span->uses; use < end; use++) differences |= cells[use->cell] ^ use->before;
  if (differences) return false;
  for (const Use *use = span->uses; use < end; use++) cells[use->cell] = use->after;
  span->repeats++;
  r->steps.state = span->to, r->front.history = span->history_after;
  return true;
}

// Returns NULL if the span cannot be remembered.
static Span *learn_span(Replay *r, uint32_t phrase) {
  uint32_t from = r->steps.state, history = r->front.history;
  uint32_t first = r->starts[phrase], steps = r->starts[phrase + 1] - first;
  if (steps > MAX_BATCH) {
    take_phrase(r, phrase);
    return NULL;
  }
  start_stretch(&r->front);
  if (!take_batch(r, r->members + first, steps, true) || r->front.use_count > MAX_USES) return NULL;
  size_t uses = r->front.use_count, size = span_size(uses, steps);
  if (r->arena_used + size > r->arena_size) forget_spans(r);

  Span *span = (Span *)(r->arena + r->arena_used);
  r->arena_used += size;
  *span = (Span){NULL, 0, phrase, from, r->steps.state, history, r->front.history, uses, steps};
  for (size_t i = 0; i < uses; i++) {
    span->uses[i] = r->front.uses[i];
    span->uses[i].after = r->front.cells[span->uses[i].cell];
  }
  memcpy(steps_of(span), r->taken, steps * sizeof(uint32_t));
  return span;
}

// Returns whether it was a repeat.
static bool take_span(Replay *r, uint32_t phrase) {
  uint64_t hash = (uint64_t)r->front.history << 36 ^ (uint64_t)r->steps.state << 16 ^ phrase;
  Span **place = &r->span_table[mixed(hash) & (r->span_places - 1)];
  Span *span = *place;
  for (int tries = 0; span && tries < MOST_TRIES; span = span->older, tries++)
    if (repeat_span(r, span, phrase)) return true;
  if ((span = learn_span(r, phrase))) span->older = *place, *place = span;
  return false;
}

// Each trial in a row that fails doubles the rest.
static void judge_trial(Replay *r) {
  if (r->repeated >= TRIAL / 2) r->rest = 0;
  else if (r->rest < LONGEST_REST) r->rest = r->rest ? 2 * r->rest : TRIAL / 8;
  r->rest_left = r->rest;
  r->tried = r->repeated = 0;
}

// Runs the phrases in `order`. Every call within a passage must give the same tables.
void replay_phrases(Replay *r, const uint16_t *order, int64_t length, const uint32_t *starts,
                    const uint32_t *members) {
  r->starts = starts, r->members = members;
  for (const uint16_t *phrase = order; phrase < order + length; phrase++)
    if (!r->steps.capacity || r->rest_left) {
      take_phrase(r, *phrase);
      r->rest_left -= r->rest_left > 0;
    } else {
      r->repeated += take_span(r, *phrase);
      if (++r->tried == TRIAL) judge_trial(r);
    }
}

// The next passage numbers its phrases anew.
void replay_end_passage(Replay *r) { forget_spans(r); }

// Charges all that was only counted. Call it after the last passage has ended.
void replay_settle(Replay *r) { settle_steps(&r->steps); }

void replay_link(Replay *r, int64_t link, int64_t mispredicted, int64_t weight) {
  simulate(&r->steps, event_of(link, mispredicted), weight);
}

void replay_clear(Replay *r) { clear_pipeline(&r->steps.pipeline); }

// Everything lives in one allocation. Called with no `base`, this only measures it.
static size_t lay_out(Replay *r, size_t link_count, char *base) {
  const Core *core = r->core;
  Steps *s = &r->steps;
  size_t used = sizeof *r;
#define PLACE(field, count) \
  (field = (void *)((uintptr_t)base + used), used += ((count) * sizeof *field + 7) & ~(size_t)7)
  PLACE(s->pipeline.registers, core->registers);
  PLACE(s->pipeline.bookings, core->window ? core->pools : 0);
  PLACE(s->states, s->capacity);
  PLACE(s->steps, s->capacity);
  PLACE(s->state_table, 2 * s->capacity);
  PLACE(s->step_table, 2 * s->capacity);
  PLACE(s->shortcuts, s->capacity ? 2 * link_count : 0);
  PLACE(s->words, s->capacity ? s->word_capacity + 2 * state_capacity(core) : 0);
  PLACE(r->front.cells, cell_count(core));
  PLACE(r->front.noted, cell_count(core));
  PLACE(r->arena, r->arena_size);
  PLACE(r->span_table, r->span_places);
#undef PLACE
  return used;
}

// `capacity`, a power of two, is the most steps to remember; with 0 every link is simulated.
Replay *replay_new(const Core *core, const int32_t *code, const Link *links, int64_t link_count,
                   int64_t *by_op, int64_t capacity) {
  Replay plan = {
      .core = core,
      .steps = {code, links, by_op, {core}, capacity, 128 * capacity},
      .front = {core, links},
      .arena_size = 256 * capacity + span_size(MAX_USES, MAX_BATCH),
      .span_places = capacity,
  };
  Replay *r = calloc(1, lay_out(&plan, link_count, NULL));
  if (!r) return NULL;
  *r = plan;
  lay_out(r, link_count, (char *)r);
  start_steps(&r->steps);
  return r;
}

void replay_free(Replay *r) { free(r); }
