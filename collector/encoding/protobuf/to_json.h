/* Turns a message that we wrote from protobuf's wire form into its JSON form, by a table of fields. */
#pragma once

#include "encoding/protobuf/from_json.h"

/* Members are named as the table spells them, whole numbers are strings, and a repeated field is an array even when it
 * is empty. It writes numbers, flags, text and messages, but no other bytes. A failure shows as the buffer's `failed`.
 */
void sw_proto_to_json(sw_slice wire, const sw_proto_field *fields, sw_buffer *out);
