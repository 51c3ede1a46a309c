#include "cli/commands.h"

const sw_command sw_command_symbols = {.name = "symbols", .summary = ""};
