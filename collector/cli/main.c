#include <errno.h>

#include "base/version.h"
#include "cli/commands.h"
#include "cli/terminal.h"

static const sw_command *const commands[] = {
    &sw_command_serve,   &sw_command_push,    &sw_command_run,      &sw_command_attach,
    &sw_command_top,     &sw_command_diff,    &sw_command_export,   &sw_command_findings,
    &sw_command_crashes, &sw_command_symbols, &sw_command_services, &sw_command_delete,
    &sw_command_capture, &sw_command_token,   &sw_command_verify,   &sw_command_backup,
};

static void print_overview(FILE *out)
{
    fprintf(out, "Stackwell collects profiles and timelines, and answers queries about them.\n\n"
                 "Usage: stackwell COMMAND [OPTION...]\n\nCommands:\n");
    for (size_t i = 0; i < SW_COUNT(commands); i++)
        fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fprintf(out, "\n'stackwell COMMAND --help' gives a command's options and examples; 'stackwell --version' the "
                 "release.\n");
}

static const sw_command *find_command(const char *name)
{
    for (size_t i = 0; i < SW_COUNT(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    }
    return NULL;
}

static int run_command(const sw_command *command, char *const *arguments)
{
    sw_invocation invocation;
    sw_error error = {0};
    int status = 0;
    if (sw_invocation_parse(&invocation, command, arguments, &error) != SW_OK)
        status = SW_EXIT_USAGE;
    else if (invocation.wants_help)
        sw_command_print_help(command, stdout);
    else if (command->run_invocation)
        status = command->run_invocation(&invocation, &error);
    else
        status = command->run(invocation.settings, &invocation.operands, &error);
    sw_invocation_free(&invocation);

    if (status != 0 && error.detail[0])
        sw_print_line(stderr, "stackwell %s: %s", command->name, error.detail);
    if (status == SW_EXIT_USAGE)
        fprintf(stderr, "See 'stackwell %s --help'.\n", command->name);
    return status;
}

static int run(char *const *arguments)
{
    const char *name = arguments[0];
    if (!name) {
        print_overview(stderr);
        return SW_EXIT_USAGE;
    }
    if (strcmp(name, "--version") == 0 || strcmp(name, "version") == 0) {
        puts("stackwell " SW_VERSION);
        return 0;
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        const sw_command *topic = arguments[1] ? find_command(arguments[1]) : NULL;
        if (topic)
            sw_command_print_help(topic, stdout);
        else
            print_overview(stdout);
        return 0;
    }
    const sw_command *command = find_command(name);
    if (command)
        return run_command(command, arguments + 1);
    sw_print_line(stderr, "stackwell: there is no command \"%.*s\"; see 'stackwell --help'", (int)strcspn(name, "="),
                  name);
    return SW_EXIT_USAGE;
}

int main(int count, char **arguments)
{
    int status = run(arguments + (count > 0));
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "stackwell: cannot write the output: %s\n", strerror(errno));
        return SW_EXIT_FAILURE;
    }
    return status;
}
