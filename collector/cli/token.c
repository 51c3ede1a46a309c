#include <errno.h>
#include <fcntl.h>
#include <sys/random.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/json_line.h"
#include "cli/terminal.h"
#include "http/tokens.h"

typedef struct {
    const char *tokens;
    const char *tenant;
    const char *scopes;
    const char *note;
    bool json;
} token_settings;

#define AT(member) offsetof(token_settings, member)

static const sw_option options[] = {
    {"tokens", SW_OPTION_TEXT, AT(tokens), "FILE", NULL, "the file to add its hash to, which is created if need be"},
    {"scope", SW_OPTION_TEXT, AT(scopes), "LIST", NULL,
     "what it allows: upload, read, symbols, triage or admin, with commas"},
    {"tenant", SW_OPTION_TEXT, AT(tenant), "NAME", SW_DEFAULT_TENANT, "whose data it reaches"},
    {"note", SW_OPTION_TEXT, AT(note), "TEXT", NULL, "kept beside the hash, to tell which line to remove later"},
    {"json", SW_OPTION_FLAG, AT(json), NULL, NULL, "print the token and its tenant as JSON"},
};

static sw_status append_line(const char *path, sw_buffer *line, sw_error *error)
{
    int file = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    char last = '\n';
    if (file >= 0 && lseek(file, -1, SEEK_END) >= 0 && read(file, &last, 1) != 1)
        last = '\0';
    const char *text = sw_buffer_text(line);
    bool written = file >= 0 && text && dprintf(file, "%s%s\n", last == '\n' ? "" : "\n", text) > 0 && fsync(file) == 0;
    sw_status status = written ? SW_OK : SW_FAIL(error, SW_ERR_IO, "cannot write %s: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
    return status;
}

static int run(const void *context, const sw_text_list *operands, sw_error *error)
{
    (void)operands;
    const token_settings *settings = context;
    sw_grant grant;
    if (!settings->tokens || !settings->scopes || !settings->tenant)
        return SW_FAIL(error, SW_EXIT_USAGE, "--tokens and --scope are needed, and --tenant cannot be empty");
    if (settings->note && strpbrk(settings->note, "\r\n"))
        return SW_FAIL(error, SW_EXIT_USAGE, "--note must be one line");
    if (sw_grant_parse(sw_text(settings->tenant), sw_text(settings->scopes), &grant, error) != SW_OK)
        return SW_EXIT_USAGE;

    /* 32 hex digits, which is also what Sentry's SDKs expect of a DSN's key. */
    sw_identity secret;
    if (getrandom(&secret, sizeof secret, 0) != sizeof secret)
        return SW_FAIL(error, SW_EXIT_FAILURE, "cannot get random bytes: %s", strerror(errno));
    char token[SW_IDENTITY_TEXT_SIZE];
    sw_buffer line = {0};
    sw_token_write_line(sw_text(sw_identity_format(secret, token)), &grant, &line);
    if (settings->note)
        sw_buffer_printf(&line, " # %s", settings->note);
    sw_status status = append_line(settings->tokens, &line, error);
    sw_buffer_free(&line);
    if (status != SW_OK)
        return SW_EXIT_FAILURE;
    if (settings->json) {
        sw_json_line_put_text(&line, "token", token);
        sw_json_line_put_text(&line, "tenant", grant.tenant);
        sw_json_line_print(&line, stdout);
    } else {
        puts(token);
    }
    sw_print_line(stderr,
                  "Its hash is now in %s. The token is shown only once. A running collector takes it in seconds.",
                  settings->tokens);
    return 0;
}

const sw_command sw_command_token = {
    .name = "token",
    .summary = "Make an access token",
    .description = "Makes a random token, prints it, and adds its hash to the file that 'serve --tokens' reads.\n"
                   "To revoke it, remove its line.\n",
    .examples = "  stackwell token --tokens tokens.txt --scope upload --note 'ships in the app'\n"
                "  stackwell token --tokens tokens.txt --tenant payments --scope read,admin\n",
    .options = options,
    .option_count = SW_COUNT(options),
    .settings_size = sizeof(token_settings),
    .run = run,
};
