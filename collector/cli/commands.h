/* The commands, each in a file of its own. */
#pragma once

#include "cli/options.h"

extern const sw_command sw_command_serve;
extern const sw_command sw_command_push;
extern const sw_command sw_command_run;
extern const sw_command sw_command_attach;
extern const sw_command sw_command_top;
extern const sw_command sw_command_diff;
extern const sw_command sw_command_crashes;
extern const sw_command sw_command_findings;
extern const sw_command sw_command_symbols;
extern const sw_command sw_command_export;
extern const sw_command sw_command_services;
extern const sw_command sw_command_delete;
extern const sw_command sw_command_capture;
extern const sw_command sw_command_token;
extern const sw_command sw_command_verify;
extern const sw_command sw_command_backup;

#define SW_DEFAULT_DATA "./stackwell-data"
