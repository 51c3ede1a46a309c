/* Writes pprof profiles of a service's real stacks, laid out as Go's runtime does it. */
#pragma once

#include "population.h"

/* One thread's state for one service. */
typedef struct {
    const service *source;
    numbering strings;
    numbering mappings;
    numbering functions;
    numbering locations;
    numbering stacks;
    uint64_t *counts;   /* by the stack's number */
    size_t fixed_count; /* strings that come before the pooled ones */
    char suffix[24];    /* of the service's name and of all its symbols, where there are several copies of it */
    sw_buffer profile;
    sw_buffer message;
    sw_buffer inner;
} profile_writer;

profile_writer profile_writer_create(const service *source);
void profile_writer_free(profile_writer *writer);

/* Draws as many samples as a real file chosen at random has, into `stacks` and `counts`. Returns how many. */
uint64_t profile_writer_draw(profile_writer *writer, generator *random);

/* The stack that `counts[number]` is of. Number 0 is the empty stack. */
static inline size_t profile_writer_stack(const profile_writer *writer, size_t number)
{
    return number ? writer->stacks.entries[number - 1] : 0;
}

/* Each turns the drawn samples into `profile`, not compressed, and forgets them. A time of 0 is left out, and a heap
 * profile has none. In a heap profile a sample stands for 512 KiB allocated, in objects whose size follows from the
 * stack; a third of the stacks keep theirs in use. */
void profile_writer_put_cpu(profile_writer *writer, int64_t time_ns, int64_t duration_ns);
void profile_writer_put_heap(profile_writer *writer);
