/* One real program's CPU profiles, reduced to the shares of its commonest functions, each under its caller. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "base/key_set.h"

#define CALLS_MAX 160

typedef struct {
    char *caller;
    char *function;
    double share; /* over all the profiles */
} call;

typedef struct {
    size_t count;
    call calls[CALLS_MAX]; /* the largest first */
    SW_VEC(double) shares; /* CALLS_MAX for each profile */
} corpus;

/* Reads the files of the folder that have CPU time or samples, in any format. False if there are none. */
bool corpus_read(corpus *program, const char *folder);
void corpus_free(corpus *program);

/* Ends the process if a call failed. */
static inline void require(bool good, const char *what)
{
    if (good)
        return;
    (void)fprintf(stderr, "stackwell-replay: %s\n", what);
    exit(2);
}
