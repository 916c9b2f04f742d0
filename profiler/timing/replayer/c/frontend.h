// What depends on more history than the pipeline holds: the predictor and the instruction cache.
// Their state is the branch history and an array of cells. Each use of a cell can be noted, so that
// a stretch of the run can be skipped when it finds the same values again.
#pragma once
#include "pipeline.h"

enum { MAX_USES = 128, MAX_BATCH = 256 };
typedef struct { uint64_t cell, before, after; } Use;

typedef struct {
  const Core *core;
  const Link *links;
  uint32_t history;
  uint64_t *cells;
  uint64_t *noted, stretch;  // for each cell, the last stretch in which it was used
  size_t use_count;          // in this stretch; those beyond MAX_USES are only counted
  Use uses[MAX_USES];
} FrontEnd;

size_t cell_count(const Core *core);
static inline void start_stretch(FrontEnd *f) { f->stretch++, f->use_count = 0; }
// Gives an event for each of at most MAX_BATCH links.
void run_front_end(FrontEnd *f, const uint32_t *links, size_t count, Event *events, bool noting);
