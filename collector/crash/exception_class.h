/* The class of an exception that a program threw after ProGuard or R8 had renamed it. */
#pragma once

#include "model/symbols.h"
#include "symbols/resolver.h"

/* Replaces both parts of its name with the originals, if the map of its stack has them. They live as long as the
 * resolver. */
sw_status sw_exception_class_restore(sw_resolver *resolver, const sw_symbols *symbols, sw_id stack, sw_slice *package,
                                     sw_slice *name, sw_error *error);
