/* Makes a message of a logger's template and parameters, as Sentry's `logentry` has them. */
#pragma once

#include "formats/sentry/values.h"

/* Appends the template with `params`, an array or an object, in place of its %s, %(name)d, {}, {0} and {name}. Widths
 * and precisions are not applied. A placeholder that has no parameter stays as it is. */
void sw_log_template_fill(sw_slice template, sw_json params, sw_buffer *out);
