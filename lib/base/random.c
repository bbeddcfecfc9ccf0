#include "base/random.h"

#include <math.h>
#include <string.h>

#define GOLDEN UINT64_C(0x9e3779b97f4a7c15)

static uint64_t mix(uint64_t word)
{
    word = (word ^ (word >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    word = (word ^ (word >> 27)) * UINT64_C(0x94d049bb133111eb);
    return word ^ (word >> 31);
}

uint64_t fm_hash(uint64_t seed, const void *bytes, size_t size)
{
    const unsigned char *next = bytes;
    uint64_t hash = seed + GOLDEN * (size + 1), word;
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = mix(hash ^ word);
    }
    for (word = 0; size--;)
        word = word << 8 | next[size];
    return mix(hash ^ word);
}

fm_random fm_random_start(uint64_t seed, uint64_t stream)
{
    return (fm_random){mix(mix(seed + GOLDEN) + stream)};
}

uint64_t fm_random_bits(fm_random *random)
{
    return mix(random->state += GOLDEN);
}

double fm_uniform(fm_random *random)
{
    return ((double)(fm_random_bits(random) >> 12) + 0.5) * 0x1p-52;
}

double fm_normal(fm_random *random)
{
    const double radius = sqrt(-2 * log(fm_uniform(random)));
    return radius * cos(2 * M_PI * fm_uniform(random));
}

void fm_normals(fm_random *random, size_t count, double *out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = fm_normal(random);
}

double fm_sign(fm_random *random)
{
    return fm_random_bits(random) >> 63 ? -1 : 1;
}

size_t fm_below(fm_random *random, size_t limit)
{
    return (size_t)(fm_random_bits(random) % limit); /* the bias is limit / 2^64 */
}

void fm_shuffle(fm_random *random, size_t *items, size_t count)
{
    for (; count > 1; count--) {
        const size_t pick = fm_below(random, count), item = items[pick];
        items[pick] = items[count - 1];
        items[count - 1] = item;
    }
}
