/* The fuzz targets. One aborts, or trips a sanitizer, when its input shows a fault. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "http/route.h"
#include "simulated_disk.h"
#include "store/store.h"
#include "symbols/index.h"

typedef struct {
    const char *name;
    void (*run)(sw_slice input);
    /* For a stored format, whose seeds are made by its own writer: appends the `number`th. Otherwise NULL. */
    void (*make_seed)(size_t number, sw_buffer *out);
} fuzz_target;

/* Each list ends in a zeroed target. */
extern const fuzz_target text_targets[];
extern const fuzz_target store_targets[];
extern const fuzz_target request_targets[];
extern const fuzz_target transport_targets[];
extern const fuzz_target crash_targets[];
extern const fuzz_target map_targets[];
extern const fuzz_target cluster_targets[];
extern const fuzz_target file_targets[];
extern const fuzz_target outbox_targets[];
extern const fuzz_target watch_targets[];

/* Every upload format is a target too, under its own name. */
void fuzz_format(const char *format, sw_slice input);

/* A store on the simulated disk, with no threads but the journal's. NULL if it refuses to open. */
sw_store *fuzz_open_store(const sw_files *files);

/* Asks the store every kind of question. Any answer will do. */
void fuzz_ask_everything(sw_source *source);

/* Runs a query's handler, whose reply or refusal must be well formed. */
void fuzz_serve(const sw_route *route, const sw_request *request);

/* Stores what a reader made of the input, queries it and verifies the store; but only for some inputs, as it is slow.
 */
void fuzz_sometimes_store(sw_slice input, sw_recording *recording);

/* An index that a reader made must be read back once it is stored. */
void fuzz_store_index(const sw_index *index);

/* Looks up what the index of a source map or a ProGuard map has. */
void fuzz_use_map(const sw_index *index);

/* Makes the folder too. fuzz_create_file leaves the file open and empty. */
int fuzz_create_file(const sw_files *files, const char *folder, const char *name);
void fuzz_put_file(const sw_files *files, const char *folder, const char *name, sw_slice content);

/* Appends the first file whose path holds `part`. */
void fuzz_copy_file(simulated_disk *disk, const char *part, sw_buffer *out);

/* For `verify`, of what is meant to be damaged. */
void fuzz_ignore_problem(void *context, const char *path, const char *problem);

/* Each removes what it returns from the front of the input. A line comes without its end, and a missing byte is 0. */
sw_slice fuzz_take_line(sw_slice *input);
uint8_t fuzz_take_byte(sw_slice *input);

/* A buffer with no spare room, so that a read past its end is seen. */
sw_buffer fuzz_copy(sw_slice bytes);

/* Appends a zstd frame that holds the content as it is. */
void fuzz_put_frame(sw_slice content, sw_buffer *out);

#define FUZZ_DIRECTORY "data"
#define FUZZ_ARRIVAL_NS (INT64_C(1790000000) * SW_SECOND)
#define FUZZ_INFLATED_BYTES_MAX ((size_t)1 << 20)

#define FUZZ_REQUIRE(condition)                                                     \
    do {                                                                            \
        if (!(condition)) {                                                         \
            fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                                \
        }                                                                           \
    } while (0)
