/* What `stackwell verify` does, for the commands that end with it. */
#pragma once

#include "base/status.h"

/* Returns the exit status. */
int sw_verify_and_print(const char *directory, sw_error *error);
