/* What the files of the OTLP reader share: a request split into its profiles and its dictionary, and access to their
 * fields. Failure is sticky: reads then give nothing and loops end, so read freely and check `status`. */
#pragma once

#include "base/status.h"
#include "base/vec.h"
#include "encoding/protobuf/wire.h"

/* Field numbers, as in the releases since v1.10. */
/* clang-format off */
enum { SW_OTLP_REQUEST_RESOURCE = 1, SW_OTLP_REQUEST_DICTIONARY };
enum { SW_OTLP_GROUP_OWNER = 1, SW_OTLP_GROUP_MEMBER }; /* a resource and its scopes, or a scope and its profiles */
enum { SW_OTLP_RESOURCE_ATTRIBUTE = 1, SW_OTLP_SCOPE_ATTRIBUTE = 3 };
enum { SW_OTLP_PROFILE_TYPE = 1, SW_OTLP_PROFILE_SAMPLE, SW_OTLP_PROFILE_TIME, SW_OTLP_PROFILE_DURATION,
       SW_OTLP_PROFILE_PERIOD_TYPE, SW_OTLP_PROFILE_PERIOD, SW_OTLP_PROFILE_ATTRIBUTE = 11 };
enum { SW_OTLP_TYPE_NAME = 1, SW_OTLP_TYPE_UNIT };
enum { SW_OTLP_SAMPLE_STACK = 1, SW_OTLP_SAMPLE_ATTRIBUTE, SW_OTLP_SAMPLE_LINK, SW_OTLP_SAMPLE_VALUE,
       SW_OTLP_SAMPLE_TIME };
enum { SW_OTLP_STACK_LOCATION = 1 };
enum { SW_OTLP_LOCATION_MAPPING = 1, SW_OTLP_LOCATION_ADDRESS, SW_OTLP_LOCATION_LINE, SW_OTLP_LOCATION_ATTRIBUTE };
enum { SW_OTLP_LINE_FUNCTION = 1, SW_OTLP_LINE_NUMBER, SW_OTLP_LINE_COLUMN };
enum { SW_OTLP_FUNCTION_NAME = 1, SW_OTLP_FUNCTION_SYSTEM_NAME, SW_OTLP_FUNCTION_FILE, SW_OTLP_FUNCTION_START_LINE };
enum { SW_OTLP_MAPPING_START = 1, SW_OTLP_MAPPING_LIMIT, SW_OTLP_MAPPING_OFFSET, SW_OTLP_MAPPING_FILE,
       SW_OTLP_MAPPING_ATTRIBUTE };
enum { SW_OTLP_LINK_TRACE = 1, SW_OTLP_LINK_SPAN };
enum { SW_OTLP_PAIR_KEY = 1, SW_OTLP_PAIR_VALUE, SW_OTLP_PAIR_KEY_INDEX, SW_OTLP_ATTRIBUTE_UNIT = 3 };
enum { SW_OTLP_ANY_TEXT = 1, SW_OTLP_ANY_FLAG, SW_OTLP_ANY_INTEGER, SW_OTLP_ANY_REAL, SW_OTLP_ANY_ARRAY,
       SW_OTLP_ANY_TEXT_INDEX = 8 };
enum { SW_OTLP_ARRAY_VALUE = 1 };
/* clang-format on */

/* The dictionary's fields. */
typedef enum {
    SW_OTLP_MAPPINGS = 1,
    SW_OTLP_LOCATIONS,
    SW_OTLP_FUNCTIONS,
    SW_OTLP_LINKS,
    SW_OTLP_STRINGS,
    SW_OTLP_ATTRIBUTES,
    SW_OTLP_STACKS,
    SW_OTLP_TABLES_END,
} sw_otlp_table;

/* The numbers that have changed between releases. */
typedef struct {
    const char *name;
    /* In v1.7, a stack is a range of this field of the profile, whose length is the sample's second field. */
    unsigned profile_location;
    unsigned profile_time;      /* then come the duration, the period's type and the period */
    unsigned profile_attribute; /* 0 where releases that cannot be told apart differ in it */
    unsigned sample_attribute;
    unsigned sample_link;
    unsigned sample_value;
    unsigned sample_time;
    unsigned location_attribute;
} sw_otlp_release;

extern const sw_otlp_release sw_otlp_current_release;

typedef struct {
    sw_slice resource;
    sw_slice scope;
    sw_slice bytes;
    size_t resource_number; /* both count from 1, for messages */
    size_t number;
} sw_otlp_profile;

typedef struct {
    SW_VEC(sw_otlp_profile) profiles;
    bool has_dictionary;
    SW_VEC(sw_slice) tables[SW_OTLP_TABLES_END];
    const sw_otlp_release *release;
    /* Any number of profiles may refer to one large entry, so reading is charged by the byte. */
    size_t work_left;
    sw_status status;
    sw_error *error;
} sw_otlp_request;

#define SW_OTLP_FIELDS_END 13

/* The last field of each number; one that is absent is zeroed. */
typedef struct {
    sw_wire_field fields[SW_OTLP_FIELDS_END];
} sw_otlp_message;

/* Steps through a repeated field: `for (sw_otlp_list at = sw_otlp_each(...); sw_otlp_next_number(&at, &value);)`. */
typedef struct {
    sw_otlp_request *request;
    sw_cursor message;
    sw_cursor packed;
    unsigned number;
    bool fixed; /* set it for packed numbers of eight bytes */
} sw_otlp_list;

/* The request borrows the input, and must be freed whatever its status. */
void sw_otlp_request_open(sw_otlp_request *request, sw_slice input, sw_error *error);
void sw_otlp_request_free(sw_otlp_request *request);

/* In release.c: sets `release` from the shape of the request, or refuses it and names the release. */
void sw_otlp_identify(sw_otlp_request *request);

/* Each does nothing if the request has failed already. */
#define SW_OTLP_FAIL(request, cause, ...) \
    ((void)((request)->status == SW_OK && ((request)->status = SW_FAIL((request)->error, (cause), __VA_ARGS__))))
void sw_otlp_fail_memory(sw_otlp_request *request);
/* False on failure. */
bool sw_otlp_charge(sw_otlp_request *request, size_t bytes);

void sw_otlp_parse(sw_otlp_request *request, sw_slice bytes, sw_otlp_message *message);
uint64_t sw_otlp_number(sw_otlp_request *request, const sw_otlp_message *message, unsigned number);
sw_slice sw_otlp_bytes(sw_otlp_request *request, const sw_otlp_message *message, unsigned number);

static inline bool sw_otlp_has(const sw_otlp_message *message, unsigned number)
{
    return message->fields[number].number != 0;
}

sw_otlp_list sw_otlp_each(sw_otlp_request *request, sw_slice message, unsigned number);
bool sw_otlp_next_number(sw_otlp_list *list, uint64_t *value);
bool sw_otlp_next_bytes(sw_otlp_list *list, sw_slice *bytes);

/* Entry 0 is empty where the table lacks it. Any other index past the table's end fails the request. */
sw_slice sw_otlp_entry(sw_otlp_request *request, sw_otlp_table table, uint64_t index);

/* An attribute. `kind` is one of the first four SW_OTLP_ANY_*, or 0 for a value that is not kept, such as a map. */
typedef struct {
    sw_slice key;
    sw_slice unit;
    unsigned kind;
    sw_slice text;
    uint64_t bits; /* of a flag, an integer or a double */
} sw_otlp_pair;

/* Of a resource or scope, and of the dictionary. */
sw_otlp_pair sw_otlp_key_value(sw_otlp_request *request, sw_slice bytes);
sw_otlp_pair sw_otlp_attribute(sw_otlp_request *request, uint64_t index);

/* The text of the attribute with this key, among those that a field of the message lists; or empty. */
sw_slice sw_otlp_find_text(sw_otlp_request *request, sw_slice message, unsigned number, const char *key);
