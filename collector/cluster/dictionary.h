/* A dictionary: the code symbols of one service, as an object in the bucket, so that messages need not carry them.
 *
 * It never changes, and no message refers to it before the bucket has it. A service's dictionaries start from nothing
 * each hour. Each generation adds to the one before and is written only if its key is free, so gateways share them.
 * One is removed when its shard has published all that was acknowledged until well after its hour. */
#pragma once

#include <stdatomic.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/hash.h"
#include "model/interner.h"

#define SW_DICTIONARY_FOLDER "dictionaries/"
#define SW_DICTIONARY_LIFETIME SW_HOUR
#define SW_DICTIONARY_GENERATIONS_MAX 32
/* After its hour: until when a message that refers to it may be acknowledged, and until when its shard must be
 * complete before it goes. The difference is for clocks that disagree. */
#define SW_DICTIONARY_USE_GRACE (10 * SW_MINUTE)
#define SW_DICTIONARY_REMOVAL_GRACE (2 * SW_HOUR)

/* Dictionaries hold the kinds of symbol up to code frames: no stacks, and no attributes. */
#define SW_DICTIONARY_KINDS (SW_SYMBOL_CODE_FRAME + 1)

/* Sent in this order. */
typedef struct {
    int64_t generation; /* from 1 */
    int64_t expires_s;  /* the end of its hour, in Unix time */
    int64_t size;       /* this and the digest are the object's */
    sw_identity digest;
    sw_identity service; /* from sw_service_identity */
} sw_dictionary_name;

typedef struct {
    atomic_size_t users;
    sw_dictionary_name name;
    sw_interner interner;
} sw_dictionary;

sw_identity sw_service_identity(sw_slice tenant, sw_slice service);

sw_path sw_dictionary_key(size_t shard, const sw_dictionary_name *name);

/* Whether the key, which is in a shard's folder of dictionaries, is of no use to a shard that is complete until then.
 */
bool sw_dictionary_is_spent(const char *key, int64_t complete_until_ns);

sw_identity sw_dictionary_digest(sw_slice object);

/* Writes the object that has the symbols of `earlier`, which may be NULL, and then those of `added`. `out` must be
 * empty, and shows any failure. */
void sw_dictionary_write(const sw_dictionary *earlier, const sw_symbols *added, sw_buffer *out);

/* Takes its name from `name`, but for the size and the digest. Fails as sw_unwrap does. */
sw_status sw_dictionary_read(sw_slice object, sw_dictionary_name name, sw_dictionary **made, sw_error *error);

size_t sw_dictionary_bytes(const sw_dictionary *dictionary);

/* Any thread may call these, and with NULL. The first returns its argument. */
sw_dictionary *sw_dictionary_retain(sw_dictionary *dictionary);
void sw_dictionary_release(sw_dictionary *dictionary);
