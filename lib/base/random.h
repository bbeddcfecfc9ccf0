/* Random numbers that are the same on every machine: Steele, Lea and Flood's SplitMix64.  A
 * generator is one word, so each permutation or probe can have its own, whatever the threads. */
#ifndef FM_BASE_RANDOM_H
#define FM_BASE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} fm_random;

/* Generators of one seed and different streams are independent. */
fm_random fm_random_start(uint64_t seed, uint64_t stream);

uint64_t fm_random_bits(fm_random *random);
double fm_uniform(fm_random *random); /* strictly between 0 and 1 */
double fm_normal(fm_random *random);
void fm_normals(fm_random *random, size_t count, double *out);
double fm_sign(fm_random *random);
size_t fm_below(fm_random *random, size_t limit);
void fm_shuffle(fm_random *random, size_t *items, size_t count);

/* For hash tables and checksums, and for random keys that depend on content and not on order. */
uint64_t fm_hash(uint64_t seed, const void *bytes, size_t size);

#endif
