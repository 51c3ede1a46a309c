/* What of a message counts towards a signature. */
#pragma once

#include "base/hash.h"

/* Extends `id` by the words that have no digit. Those that have one are ids, sizes and addresses. */
sw_identity sw_message_add_words(sw_identity id, sw_slice text);

/* The same for a message's first two lines, less its other values: ids with dashes, hashes, dates, e-mail addresses,
 * URLs and whatever follows "=". With `drops_names` also paths, and text in double quotes. */
sw_identity sw_message_add(sw_identity id, sw_slice message, bool drops_names);
