/* A library for the hosts to load while they are sampled. */
#include "host.h"

void burn_in_plugin(long duration_ms);

void burn_in_plugin(long duration_ms)
{
    burn(duration_ms);
}

void *allocate_in_plugin(size_t size);

void *allocate_in_plugin(size_t size)
{
    void *block = malloc(size);
    STAY_ON_STACK();
    return block;
}
