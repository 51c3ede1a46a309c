/* Notes of stored data that could not be read, which go into every answer that it might have changed.
 *
 * A damaged chunk is found again at each start. The journal and ledgers are replaced in time, so a note about one of
 * them is kept in a file of its own, DATA/damage/HASH, until retention or the operator removes it. */
#pragma once

#include <stdatomic.h>

#include "base/files.h"

#define SW_DAMAGE_DIRECTORY "damage"

typedef struct {
    atomic_bool ended; /* its file is gone. The note stays, since snapshots borrow it */
    bool unsaved;      /* it needs a file of its own, and has none yet */
    char note[];       /* "FILE: problem" */
} sw_damage;

typedef SW_VEC(sw_damage *) sw_damage_list;

/* Adds the note unless the list has it. NULL when memory runs out. */
sw_damage *sw_damage_add(sw_damage_list *list, const char *note);

/* Also logs the problem. With `lasting`, sw_damage_save will keep the note. False when memory runs out. */
bool sw_damage_note(sw_damage_list *list, const char *file, const char *problem, bool lasting);

/* These take a path within the data directory: that of a damaged file, or of a note's own. */
bool sw_damage_concerns(const sw_damage_list *list, const char *path);
void sw_damage_end(const sw_damage_list *list, const char *path);

/* Of the notes that have not ended. */
size_t sw_damage_count(const sw_damage_list *list);

void sw_damage_list_free(sw_damage_list *list);

sw_status sw_damage_save(const sw_files *files, const char *data_directory, const sw_damage_list *list,
                         sw_error *error);

/* Adds the notes that earlier runs saved. */
sw_status sw_damage_load(const sw_files *files, const char *data_directory, sw_key_set *notes, sw_error *error);
