/* Enumerates cuts: for each value, the small sets of earlier values from which it follows. */
#include <stdint.h>

enum { MOST_LEAVES = 6, MOST_CUTS = 240 };
enum { MULTIPLIES = 1, CONSTANT = 2, NO_LEAF = 4 }; /* the traits of a value */

typedef struct {
    int32_t root, count, multiplies, leaves[MOST_LEAVES]; /* in rising order */
} Cut;

/* A cut's signature has a bit for each leaf, modulo 64, which rules out most pairs at a glance. */
typedef struct {
    Cut cuts[MOST_CUTS];
    uint64_t signatures[MOST_CUTS];
    int count;
    int most; /* the leaves that a cut may have, and still get in */
} Set;

static uint64_t signature_of(const Cut *cut)
{
    uint64_t signature = 0;
    for (int i = 0; i < cut->count; i++)
        signature |= 1ull << (cut->leaves[i] & 63);
    return signature;
}

static int merge(Cut *out, const Cut *a, const Cut *b, int most)
{
    int i = 0, j = 0;
    out->count = 0;
    out->multiplies = a->multiplies | b->multiplies;
    while (i < a->count || j < b->count) {
        if (out->count == most)
            return 0;
        int from_a = j == b->count || (i < a->count && a->leaves[i] <= b->leaves[j]);
        int32_t leaf = from_a ? a->leaves[i++] : b->leaves[j++];
        j += from_a && j < b->count && b->leaves[j] == leaf;
        out->leaves[out->count++] = leaf;
    }
    return 1;
}

/* Whether `large` adds nothing to `small`. A constant does add: it may be wanted as an operand. */
static int dominates(const Cut *small, const Cut *large, const uint8_t *traits)
{
    int i = 0;
    if (small->count > large->count)
        return 0;
    for (int j = 0; j < large->count; j++) {
        if (i < small->count && small->leaves[i] == large->leaves[j])
            i++;
        else if (traits[large->leaves[j]] & CONSTANT)
            return 0;
    }
    return i == small->count;
}

/* The last of those with the most leaves. */
static int largest(const Set *set)
{
    int found = 0;
    for (int i = 1; i < set->count; i++)
        if (set->cuts[i].count >= set->cuts[found].count)
            found = i;
    return found;
}

/* A full set gives up one of its largest cuts for a smaller one. */
static void add(Set *set, const Cut *cut, uint64_t signature, int most, const uint8_t *traits)
{
    int kept = 0;
    for (int i = 0; i < set->count; i++)
        if (!(set->signatures[i] & ~signature) && dominates(&set->cuts[i], cut, traits))
            return;
    for (int i = 0; i < set->count; i++) {
        if (!(signature & ~set->signatures[i]) && dominates(cut, &set->cuts[i], traits))
            continue;
        if (kept < i)
            set->cuts[kept] = set->cuts[i], set->signatures[kept] = set->signatures[i];
        kept++;
    }
    set->count = kept;
    int place = kept < MOST_CUTS ? set->count++ : largest(set);
    set->cuts[place] = *cut, set->signatures[place] = signature;
    set->most = set->count < MOST_CUTS ? most : set->cuts[largest(set)].count - 1;
}

static void combine(Set *set, const Set *so_far, const Cut *with, int most, const uint8_t *traits)
{
    Cut merged = {0};
    uint64_t own = signature_of(with);
    for (int i = 0; i < so_far->count; i++) {
        uint64_t both = so_far->signatures[i] | own;
        if (__builtin_popcountll(both) <= set->most &&
            merge(&merged, &so_far->cuts[i], with, set->most))
            add(set, &merged, both, most, traits);
    }
}

__attribute__((visibility("default"))) int cs_most_cuts(void) { return MOST_CUTS; }

/* `graph` holds, for each computed value in order: the value, how many sources it has, and those.
 * `spans` has two zeros for each value, and `out` room for MOST_CUTS for each computed one.
 * Returns the number of cuts. */
__attribute__((visibility("default"))) int cs_cuts(const int32_t *graph, int length,
                                                   const uint8_t *traits, int most, int32_t *spans,
                                                   Cut *out)
{
    int total = 0;
    Set sets[2];
    for (const int32_t *row = graph; row < graph + length; row += 2 + row[1]) {
        Set *so_far = &sets[0], *next = &sets[1];
        so_far->cuts[0] = (Cut){.multiplies = traits[row[0]] & MULTIPLIES};
        so_far->signatures[0] = 0;
        so_far->count = 1;
        for (int s = 0; s < row[1]; s++) {
            int32_t source = row[2 + s];
            next->count = 0, next->most = most;
            if (traits[source] & CONSTANT)
                combine(next, so_far, &(Cut){0}, most, traits);
            if (!(traits[source] & NO_LEAF))
                combine(next, so_far, &(Cut){.count = 1, .leaves = {source}}, most, traits);
            for (int i = spans[2 * source]; i < spans[2 * source + 1]; i++)
                combine(next, so_far, &out[i], most, traits);
            Set *swap = so_far;
            so_far = next, next = swap;
        }
        spans[2 * row[0]] = total;
        for (int i = 0; i < so_far->count; i++) {
            out[total] = so_far->cuts[i];
            out[total++].root = row[0];
        }
        spans[2 * row[0] + 1] = total;
    }
    return total;
}
