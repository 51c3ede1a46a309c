/* zstd, protobuf-c and yajl. A program that writes to a supervisor needs none of them, and each mapped library adds to
 * its every fork and exit. So libstackwell.so loads them when an uploader opens (codecs_loaded.c), while a program
 * that has libstackwell.a is linked with them (codecs_linked.c). */
#pragma once

#include "base/result.h"

/* Must have succeeded before any of their functions is called. */
sw_result sw_codecs_load(void);
