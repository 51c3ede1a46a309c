/* Text that is read back from disk. Replies rely on its being UTF-8, which a matching checksum does not prove. */
#pragma once

#include "base/cursor.h"

/* Whether packed labels, or a packed layout, decode and hold only clean text. */
bool sw_series_is_clean(sw_slice packed);
bool sw_layout_is_clean(sw_slice packed);

/* Takes sized bytes, and fails the cursor unless they pass the check, such as one of those or sw_utf8_is_clean. */
sw_slice sw_read_checked(sw_cursor *in, bool (*is_clean)(sw_slice bytes));

/* The same, for plain text. */
sw_slice sw_read_text(sw_cursor *in);
