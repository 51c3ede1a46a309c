/* The fuzz targets. One aborts, or trips a sanitizer, when its input shows a fault. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "store/store.h"

typedef struct {
    const char *name;
    void (*run)(sw_slice input);
    /* For a stored format, whose seeds are made by its own writer: appends the `number`th. Otherwise NULL. */
    void (*make_seed)(size_t number, sw_buffer *out);
} fuzz_target;

/* Each list ends in a zeroed target. */
extern const fuzz_target text_targets[];
extern const fuzz_target store_targets[];

/* Every upload format is a target too, under its own name. */
void fuzz_format(const char *format, sw_slice input);

/* A store on the simulated disk, with no threads but the journal's. NULL if it refuses to open. */
sw_store *fuzz_open_store(const sw_files *files);

/* Asks the store every kind of question. Any answer will do. */
void fuzz_ask_everything(sw_store *store);

#define FUZZ_DIRECTORY "data"

#define FUZZ_REQUIRE(condition)                                                     \
    do {                                                                            \
        if (!(condition)) {                                                         \
            fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                                \
        }                                                                           \
    } while (0)
