#include "cache.h"

// Gives, for each access, how many of the lines that it touches were missing. One of no bytes
// touches none. Returns how many of the misses evicted nothing.
int64_t count_misses(uint64_t *tags, int64_t sets, int64_t ways, int64_t line_bytes,
                     const uint64_t *addresses, const uint8_t *sizes, uint8_t *misses,
                     int64_t count) {
  int shift = __builtin_ctzll(line_bytes);
  int64_t fills = 0;
  for (int64_t i = 0; i < count; i++) {
    uint64_t end = addresses[i] + sizes[i];
    misses[i] = 0;
    for (uint64_t line = addresses[i] >> shift; sizes[i] && line << shift < end; line++) {
      bool has_room = !tags[(line & (sets - 1)) * ways + ways - 1];
      bool missed = cache_misses(tags, sets, ways, line);
      misses[i] += missed;
      fills += missed & has_room;
    }
  }
  return fills;
}
