/* Offers the collector the symbols of the code that `run` or `attach` meets (cli/local_symbols.h).
 *
 * The work is done by a process of its own, at the lowest priority and with bounded memory. It is no descendant of the
 * command, so its CPU is not taken for the program's, and the command never waits for it. It asks what is stored
 * before it reads a file, and ends without a word if the token may not add symbols. */
#pragma once

#include "base/key_set.h"
#include "cli/remote.h"

/* A zeroed one offers nothing. One thread at a time uses it. */
typedef struct {
    bool is_started;
    int socket;
    sw_key_set offered; /* build ids */
} sw_symbol_offers;

/* Call it while the process has one thread, and is no subreaper. If it fails, nothing is offered. */
void sw_symbol_offers_start(sw_symbol_offers *offers, const sw_remote_settings *collector);

/* Never waits. `context` is the offers. `path` is the file's own, and `readable_path` one at which it can be opened
 * here. An empty build id stands for the file's. */
void sw_symbol_offers_add(void *context, const char *path, const char *readable_path, const char *build_id);

/* The process ends once it has dealt with what it was given. */
void sw_symbol_offers_stop(sw_symbol_offers *offers);
