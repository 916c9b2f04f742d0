// A set-associative cache that replaces the least recently used line.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// `tags` holds `sets` x `ways` words, zero at first, each set with its newest line first.
static inline bool cache_misses(uint64_t *tags, uint64_t sets, int64_t ways, uint64_t line) {
  uint64_t *set = tags + (line & (sets - 1)) * ways, moving = line + 1;
  for (int64_t way = 0; way < ways; way++) {
    uint64_t held = set[way];
    set[way] = moving;
    if (held == line + 1) return false;
    moving = held;
  }
  return true;
}
