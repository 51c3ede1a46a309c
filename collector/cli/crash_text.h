/* Prints the collector's replies about crashes for a terminal. All their text came from senders, and is escaped. */
#pragma once

#include "encoding/json/reader.h"

void sw_crash_print_groups(sw_json reply);
void sw_crash_print_group(sw_json group);
void sw_crash_print_state(sw_json group);
void sw_crash_print(sw_json crash);
void sw_crash_print_health(sw_json reply);
