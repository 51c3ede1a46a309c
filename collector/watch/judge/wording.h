/* The parts of findings' titles and links. */
#pragma once

#include "watch/judge/trace.h"

/* A case that is being written. Start with sw_draft_begin. */
typedef struct {
    sw_case item;
    sw_population names;
    sw_buffer function;
    sw_buffer title;
    sw_buffer link;
} sw_draft;

/* The title starts with the service's name, release and environment. Without a population it is left empty. */
void sw_draft_begin(sw_draft *draft, const sw_judge *judge, sw_finding_kind kind, const sw_population *population);

/* Appends users' text to the title, cut to a length that suits a sentence. */
void sw_draft_quote(sw_draft *draft, sw_slice text);

/* These add parameters to the link. A range is widened to whole seconds. */
void sw_draft_link(sw_draft *draft, const char *name, sw_slice value);
void sw_draft_link_range(sw_draft *draft, const char *prefix, sw_range range);
void sw_draft_link_selector(sw_draft *draft, const char *name, const sw_judge *judge, const sw_population *population,
                            bool whole);

/* Opens the case, and frees the draft. The cause is made of the service, the kind, the environment, and these two. */
sw_status sw_draft_open(sw_draft *draft, sw_judge *judge, sw_slice subject, int64_t number, sw_error *error);

/* Two digits or more, without an exponent; and the same with a binary unit. */
void sw_put_number(sw_buffer *out, double number);
void sw_put_bytes(sw_buffer *out, double bytes);
