/* A seeded service, made from a real program's profiles, that uploads to a real store while a real watcher judges it
 * every five minutes. docs/internals/watching.md describes what it goes through. */
#pragma once

#include "corpus.h"

#define INSTANCES_MAX 100

typedef enum {
    CHANGE_NONE,
    CHANGE_BY_RELEASE,
    CHANGE_BY_STEP,
} change_kind;

typedef struct {
    const corpus *program;
    uint64_t seed;
    size_t instances;
    int minutes; /* without a change; with one, it runs until 30 minutes after that */
    change_kind change;
    double points; /* of the total, added to a small function */
} scenario;

typedef struct {
    size_t false_findings; /* each is printed */
    bool is_found;         /* and blamed rightly */
} outcome;

outcome run_fleet(const scenario *plan);
