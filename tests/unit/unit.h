/* cmocka, with the headers that it needs first, and a seeded generator for property tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

/* The same sequence on every run. */
static inline uint32_t random_below(uint32_t bound)
{
    static unsigned short seed[3] = {1, 2, 3};

    return (uint32_t)nrand48(seed) % bound;
}

#define RANDOM_OF(...) \
    ((const int[]){__VA_ARGS__}[random_below(sizeof((int[]){__VA_ARGS__}) / sizeof(int))])
