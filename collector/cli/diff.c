#include "cli/commands.h"

const sw_command sw_command_diff = {.name = "diff", .summary = ""};
