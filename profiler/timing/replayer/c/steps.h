// The memo of the pipeline: it is simulated once for each (state, event) that occurs. A repeat only
// counts, and `settle_steps` charges the repeats all at once.
#pragma once
#include "pipeline.h"

typedef struct { Event event; uint32_t from, to; int64_t repeats; } Step;
typedef struct { uint32_t first, length; } State;  // a stretch of `words`

// A step that was taken lately, in a place that needs no hashing. Each step waits for the state
// that the one before gives, so this look-up sets the pace.
typedef struct {
  uint64_t key;  // the event's misses, and 1 + the state that it starts from; 0 if unused
  uint32_t to, step;
} Shortcut;
enum { SHORTCUTS = 16 };  // for each link, predicted and not

typedef struct {
  const int32_t *code;
  const Link *links;
  int64_t *by_op;
  Pipeline pipeline;
  uint32_t capacity, word_capacity;  // with a capacity of 0, nothing is remembered
  uint32_t state, state_count, step_count, word_count;
  State *states;
  Step *steps;
  int32_t *words;
  uint32_t *state_table, *step_table;  // twice `capacity` places, each 0 or 1 + an index
  Shortcut (*shortcuts)[SHORTCUTS];
} Steps;

static const uint64_t PRIME = 0x100000001b3u;
static inline uint32_t mixed(uint64_t hash) { return hash * 0x9e3779b97f4a7c15u >> 32; }

void simulate(Steps *s, Event event, int64_t weight);
void start_steps(Steps *s);
// Gives each step's index in `taken`. Returns how many it took, which is fewer if the memo filled.
size_t take_steps(Steps *s, const Event *events, size_t count, uint32_t *taken);
void settle_steps(Steps *s);
void forget_steps(Steps *s);
