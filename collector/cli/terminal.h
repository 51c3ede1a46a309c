/* Text for people at a terminal. */
#pragma once

#include <stdio.h>

#include "base/slice.h"

#define SW_AMOUNT_TEXT_SIZE 64

/* Writes foreign text so that it cannot move the cursor or start a line: control characters become \xNN. */
void sw_print_escaped(sw_slice text, FILE *out);

/* The same for JSON, which keeps its meaning: the controls that JSON allows in a string become \u00NN. */
void sw_print_json(sw_slice json, FILE *out);

/* Writes one line of up to 2 KiB, escaped. */
void sw_print_line(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* As people say it: "1.25 s", "3.5 MiB", "12,345". Returns `out`. */
const char *sw_amount_format(double value, sw_slice unit, char out[SW_AMOUNT_TEXT_SIZE]);
