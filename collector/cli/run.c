#include "cli/commands.h"

const sw_command sw_command_run = {.name = "run", .summary = ""};
