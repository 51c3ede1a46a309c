/* Reads JSON that is in memory, in any order, without building a tree.
 *
 * Opening a document streams it through yajl once, which checks its syntax and notes where the larger arrays and
 * objects end. A value is then only a position in the text, valid until the document is closed, and stepping over one
 * costs the same whatever its size. So the order of keys never matters, and time stays linear at any depth.
 *
 * A missing member is an absent value, and the calls that read a value treat null as absent too. Failure is sticky: a
 * value of the wrong kind or out of range sets the document's error, with its path, line and byte. After that, loops
 * end and reads give their fallback, so read freely and take the status from sw_json_close.
 *
 *     sw_json_document document;
 *     sw_json root = sw_json_open(&document, input, 0, error);
 *     SW_JSON_EACH(row, sw_json_get(root, "rows"))
 *         add(sw_json_text(sw_json_get(row, "name")), sw_json_time(sw_json_get(row, "ms"), SW_MILLISECOND));
 *     return sw_json_close(&document);
 */
#pragma once

#include "base/absent.h"
#include "base/arena.h"
#include "base/buffer.h"
#include "base/status.h"
#include "base/vec.h"

/* A call tree takes two levels for each code frame of the deepest stack. */
#define SW_JSON_DEPTH_MAX (2 * 16384 + 64)
#define SW_JSON_TIME_MAX (INT64_C(1) << 62)

typedef struct {
    uint32_t start;
    uint32_t end;
} sw_json_extent;

#define SW_JSON_TOP_MEMBERS_MAX 32

typedef struct {
    sw_slice input;
    SW_VEC(sw_json_extent) extents; /* of the larger arrays and objects, by start */
    sw_arena unescaped;
    sw_status status;
    sw_error *error; /* NULL in an outline, whose text is unchecked and whose reads never fail */

    /* The members of the top-level object, which is looked in most often, unless they are too many. */
    const uint8_t *top; /* NULL if they are not to be noted */
    size_t top_count;
    struct {
        sw_slice name;
        const uint8_t *at;
    } top_members[SW_JSON_TOP_MEMBERS_MAX];
} sw_json_document;

/* A zeroed value is absent. */
typedef struct {
    sw_json_document *document;
    const uint8_t *at;
} sw_json;

typedef struct {
    sw_slice name;
    sw_json value;
} sw_json_member;

typedef enum {
    SW_JSON_ABSENT,
    SW_JSON_NULL,
    SW_JSON_FLAG,
    SW_JSON_NUMBER,
    SW_JSON_STRING,
    SW_JSON_ARRAY,
    SW_JSON_OBJECT,
} sw_json_kind;

enum {
    SW_JSON_UNCLOSED_ARRAY = 1 /* a top-level array of objects may lack its bracket, and may end in a comma */
};

/* Returns the top-level value, which is absent on failure. A byte order mark is skipped. The document borrows `input`
 * and `error`, must not move, and must be closed whatever the result. */
sw_json sw_json_open(sw_json_document *document, sw_slice input, unsigned flags, sw_error *error);

/* Returns the first failure, if there was one. */
sw_status sw_json_close(sw_json_document *document);

/* The first value in text that has not been checked. Reads stay within the text, and may give nonsense. */
sw_json sw_json_open_unchecked(sw_json_document *document, sw_slice input);

/* Fails the value's document, unless it has failed already, with "PATH (line L, byte B): MESSAGE". */
void sw_json_fail(sw_json value, sw_status status, const char *format, ...) __attribute__((format(printf, 3, 4)));
void sw_json_fail_memory(sw_json_document *document);

static inline bool sw_json_failed(sw_json value)
{
    return value.document && value.document->status != SW_OK;
}

sw_json_kind sw_json_kind_of(sw_json value);

/* "a number", for messages. */
const char *sw_json_kind_name(sw_json_kind kind);

/* Neither absent nor null. */
static inline bool sw_json_is_set(sw_json value)
{
    return value.at && *value.at != 'n';
}

/* Whether the value is of this kind. If it is set and of another, the document fails. */
bool sw_json_expect(sw_json value, sw_json_kind kind);

/* The value as it is written. */
sw_slice sw_json_raw(sw_json value);

/* Arrays. */
sw_json sw_json_first(sw_json array);
sw_json sw_json_next(sw_json element);
size_t sw_json_count(sw_json array);
/* Fills `elements` with the first `count`, absent past the array's end. */
void sw_json_unpack(sw_json array, sw_json *elements, size_t count);

/* Objects. A lookup visits every member; of two with one name the later counts, as in JavaScript. */
sw_json_member sw_json_first_member(sw_json object);
sw_json_member sw_json_next_member(sw_json_member member);
sw_json sw_json_get(sw_json object, const char *name);
/* Like sw_json_get, but the document fails if the member is not set. */
sw_json sw_json_require(sw_json object, const char *name);
/* Looks up `count` names in one pass. */
void sw_json_pick(sw_json object, const char *const *names, sw_json *values, size_t count);

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared. */
#define SW_JSON_EACH(element, array) \
    for (sw_json element = sw_json_first(array); element.at; element = sw_json_next(element))
#define SW_JSON_EACH_MEMBER(member, object) \
    for (sw_json_member member = sw_json_first_member(object); member.value.at; member = sw_json_next_member(member))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Empty if not set. It may not be valid UTF-8. A string with escapes is copied on each call, until the close. */
sw_slice sw_json_text(sw_json value);

/* Whether it is this string. A value of any other kind is not, and is no failure. */
bool sw_json_is(sw_json value, const char *text);

/* False if not set. */
bool sw_json_flag(sw_json value);

/* A whole number, however it is written: 1000, 1000.0 or 1e3. */
int64_t sw_json_integer(sw_json value, int64_t fallback);

/* Any number, rounded to the nearest whole one. */
int64_t sw_json_rounded(sw_json value, int64_t fallback);

/* A position in a table of `count` entries, or -1 if not set. `table` names it in the message. */
int64_t sw_json_index(sw_json value, size_t count, const char *table);

/* A time or duration in nanoseconds, to the nearest, from a number of units of `unit_ns`, which is a power of ten.
 * SW_ABSENT if not set. Its size is below SW_JSON_TIME_MAX, so that the sum or difference of two cannot overflow. */
int64_t sw_json_time(sw_json value, int64_t unit_ns);

/* Finite. */
double sw_json_real(sw_json value, double fallback);

/* Decimal text times ten to the power of `scale`, to the nearest and without passing through a double. False if it is
 * not a number or is beyond ±INT64_MAX. `exact`, which may be NULL, says whether nothing was rounded away. */
bool sw_json_parse_decimal(sw_slice text, int scale, int64_t *number, bool *exact);

/* False if the text is not a finite number. */
bool sw_json_parse_real(sw_slice text, double *number);
