/* The instances that an order names one by one, across services. A zeroed list is empty. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/status.h"
#include "base/vec.h"

#define SW_ORDER_INSTANCES_MAX 10000

typedef struct {
    sw_slice service;
    sw_slice name;
} sw_instance;

typedef struct {
    SW_VEC(sw_instance) items; /* distinct, by service and then by name, in byte order */
    sw_arena text;
} sw_instances;

/* Each of these three fills an empty list, which must be freed whatever the result. */

/* Reads {"instances": {"SERVICE": ["INSTANCE", ...]}}, which must name one at least. */
sw_status sw_instances_parse(sw_slice json, sw_instances *instances, sw_error *error);
/* Reads what sw_instances_write wrote. Damage fails the cursor. */
sw_status sw_instances_read(sw_cursor *in, sw_instances *instances, sw_error *error);
sw_status sw_instances_copy(const sw_instances *from, sw_instances *instances, sw_error *error);

void sw_instances_write(const sw_instances *instances, sw_buffer *out);

bool sw_instances_have(const sw_instances *instances, sw_instance instance);

void sw_instances_free(sw_instances *instances);
