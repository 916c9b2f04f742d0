// Cuts a stream into phrases of PHRASE paths, and numbers the distinct ones.
#include <stdint.h>
#include <string.h>

#include "steps.h"

enum { PHRASE = 64, BOOK = 1 << 15, PLACES = 2 * BOOK, SPARE = 4 };

// It starts as zeros.
typedef struct {
  uint32_t count, last;
  uint16_t table[PLACES];   // each 0 or 1 + a phrase's number
  uint16_t follower[BOOK];  // what came after each phrase last time
  uint32_t phrases[BOOK][PHRASE];
} Book;

static bool same(const uint32_t *a, const uint32_t *b) { return !memcmp(a, b, 4 * PHRASE); }

static uint32_t hash_of(const uint32_t *paths) {
  uint64_t hash = 0, two;
  for (int i = 0; i < PHRASE; i += 2) {
    __builtin_memcpy(&two, paths + i, sizeof two);
    hash = (hash << 7 | hash >> 57) + two * PRIME;
  }
  return mixed(hash);
}

static uint32_t number_of(Book *book, const uint32_t *paths) {
  uint32_t guess = book->follower[book->last];
  if (book->count && same(book->phrases[guess], paths)) return guess;
  uint32_t at = hash_of(paths) % PLACES;
  while (book->table[at] && !same(book->phrases[book->table[at] - 1], paths))
    at = (at + 1) % PLACES;
  if (!book->table[at]) {
    memcpy(book->phrases[book->count], paths, 4 * PHRASE);
    book->table[at] = ++book->count;
  }
  return book->follower[book->last] = book->table[at] - 1;
}

// The book must have room for `count` more phrases. Returns how many it then holds.
int64_t number_phrases(Book *book, const uint32_t *paths, int64_t count, uint16_t *numbers) {
  for (int64_t i = 0; i < count; i++) numbers[i] = book->last = number_of(book, paths + i * PHRASE);
  return book->count;
}

// Writes the links of `count` phrases, and where each phrase ends among them. Path `p` has the
// links from `members[starts[p]]` on. `members` and `links` have SPARE more places: most paths are
// short, and copying too much is quicker than a loop whose length cannot be foreseen.
void spell_phrases(const uint32_t *paths, int64_t count, const uint32_t *starts,
                   const uint32_t *members, uint32_t *ends, uint32_t *links) {
  uint32_t length = 0;
  for (int64_t phrase = 0; phrase < count; ends[phrase++] = length)
    for (int i = 0; i < PHRASE; i++, paths++) {
      uint32_t first = starts[*paths], size = starts[*paths + 1] - first;
      __builtin_memcpy(links + length, members + first, 4 * SPARE);
      for (uint32_t more = SPARE; more < size; more++) links[length + more] = members[first + more];
      length += size;
    }
}
