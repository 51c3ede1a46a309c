/* Pyroscope's selectors, which may also test the parts of a profile type's id as if they were labels:
 * __profile_type__, __name__, __type__, __unit__, __period_type__ and __period_unit__. */
#pragma once

#include "model/labels.h"
#include "model/profile_type.h"
#include "query/scan/selector.h"

#define SW_TYPE_LABEL_COUNT 6
#define SW_PROFILE_TYPE_LABEL "__profile_type__"

extern const char *const sw_type_label_names[SW_TYPE_LABEL_COUNT];

bool sw_is_type_label(sw_slice name);

/* A zeroed one accepts every type that has an id. Failure is sticky, and then nothing is accepted. */
typedef struct {
    sw_selector *matchers;                /* owned */
    sw_label labels[SW_TYPE_LABEL_COUNT]; /* of the type that was last tested */
    sw_buffer id;
    sw_status status;
    sw_error error;
} sw_type_selector;

/* Parses selectors that must all hold. The matchers on a type's id go into `types`, and the others into `*others`. Both
 * must be freed whatever the result. */
sw_status sw_type_selector_parse(sw_type_selector *types, sw_selector **others, const sw_slice *texts, size_t count,
                                 sw_error *error);

bool sw_type_selector_test(sw_type_selector *types, const sw_profile_type *id);

/* Whether it accepts one type of a layout; and any. */
bool sw_type_selector_accepts(sw_type_selector *types, const sw_layout *layout, size_t type);
bool sw_type_selector_accepts_any(sw_type_selector *types, const sw_layout *layout);

/* The failure of a test, if there was one. */
sw_status sw_type_selector_check(const sw_type_selector *types, sw_error *error);

void sw_type_selector_free(sw_type_selector *types);

/* The parts borrow from the text. False unless there are five. */
bool sw_profile_type_parse(sw_slice text, sw_profile_type *id);
