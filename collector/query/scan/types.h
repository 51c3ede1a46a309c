/* What `type=` means within a selection.
 *
 * It is a name, [profile:]name:unit[:kind], or a Pyroscope profile type id. A query offers each layout to the search,
 * and notes those of the uploads that it counts. At the end they must agree in unit and kind, and name no more than one
 * profile. */
#pragma once

#include "query/scan/scan.h"

typedef struct {
    sw_slice profile;
    sw_sample_type type;
    int64_t uploads;
} sw_type_choice;

/* The distinct types that some uploads have. A zeroed set is empty. */
typedef struct {
    sw_key_set keys;
    SW_VEC(sw_type_choice) choices; /* they borrow from the keys */
    sw_buffer scratch;
} sw_type_set;

/* False when memory runs out. */
bool sw_type_set_add(sw_type_set *set, const sw_layout *layout, size_t type, int64_t uploads);

/* Puts the choices in order, and merges those that one name selects together. Nothing may be added afterwards. */
void sw_type_set_finish(sw_type_set *set);

/* Appends the `type=` that selects a choice of a finished set: its name alone, unless that is ambiguous. */
void sw_type_set_spell(const sw_type_set *set, size_t choice, sw_buffer *out);

/* Appends all the spellings, for a message. */
void sw_type_set_list(const sw_type_set *set, sw_buffer *out);

void sw_type_set_free(sw_type_set *set);

const char *sw_type_kind_name(sw_type_kind kind);

/* Start with `{.text = ...}`. */
typedef struct {
    sw_slice text;
    sw_type_set noted;
    uint64_t last_segment_serial;
    const sw_layout *last_layout;
} sw_type_search;

/* The position in the layout of the type that is searched for, if it is of this kind; or -1. */
int sw_type_search_find(const sw_type_search *search, const sw_layout *layout, sw_type_kind kind);

sw_status sw_type_search_note(sw_type_search *search, const sw_visit *visit, int type, sw_error *error);

/* Adds what another cursor's search for the same text has noted. False when memory runs out. */
bool sw_type_search_merge(sw_type_search *into, const sw_type_search *from);

/* The one type that was noted, or what the name usually means if none was; it borrows from the search.
 * SW_ERR_MALFORMED, listing the choices, if the text was ambiguous. */
sw_status sw_type_search_settle(sw_type_search *search, sw_sample_type *type, sw_error *error);

void sw_type_search_free(sw_type_search *search);
