/* Writes why a group's crashes are one group. */
#pragma once

#include "crash/grouping/rules.h"
#include "encoding/json/writer.h"

/* As the member `grouping`. */
void sw_crash_explanation_write(const sw_crash_explanation *explanation, sw_json_writer *json);
