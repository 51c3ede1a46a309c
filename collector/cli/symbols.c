#include "base/clock.h"
#include "base/quantity.h"
#include "cli/answer.h"
#include "cli/commands.h"
#include "cli/selection.h"
#include "cli/symbol_upload.h"
#include "cli/terminal.h"
#include "symbols/elf/process.h"

typedef struct {
    sw_remote_settings remote;
    sw_selection_settings selection;
    const char *release;
    const char *uuid;
    const char *limit;
    bool json;
} symbols_settings;

#define AT(member) offsetof(symbols_settings, member)

static const sw_option options[] = {
    {"service", SW_OPTION_TEXT, AT(selection.service), "NAME", NULL,
     "upload: whose release it is. missing: only this service"},
    {"release", SW_OPTION_TEXT, AT(release), "VERSION", NULL, "upload: the version label of what the maps are for"},
    {"uuid", SW_OPTION_TEXT, AT(uuid), "UUID", NULL, "upload: a ProGuard map's id (default one made from its text)"},
    {"selector", SW_OPTION_TEXT, AT(selection.selector), "SELECTOR", NULL, "missing: only what matches"},
    {"type", SW_OPTION_TEXT, AT(selection.type), "TYPE", NULL, "missing: the samples to weigh (default the commonest)"},
    {"from", SW_OPTION_TEXT, AT(selection.from), "TIME", NULL,
     "missing: now-1h, Unix seconds or RFC 3339 (default everything)"},
    {"until", SW_OPTION_TEXT, AT(selection.until), "TIME", NULL, "missing: the same (default now)"},
    {"limit", SW_OPTION_TEXT, AT(limit), "N", "50", "list, missing: how many builds; 0 for all"},
    {"json", SW_OPTION_FLAG, AT(json), NULL, NULL, "print the collector's replies"},
    SW_REMOTE_OPTIONS(symbols_settings),
};

static sw_slice id_of(sw_json build)
{
    sw_slice id = sw_answer_text(build, "build_id");
    id = id.size ? id : sw_answer_text(build, "debug_id");
    return id.size ? id : sw_text("(none)");
}

static void print_remainder(sw_json reply, size_t shown)
{
    if (sw_answer_number(reply, "count") > (double)shown)
        printf("... and %.0f more; --limit 0 shows all.\n", sw_answer_number(reply, "count") - (double)shown);
}

static void print_files(sw_json reply)
{
    size_t shown = 0;
    SW_JSON_EACH (file, sw_json_require(reply, "files")) {
        char size[SW_AMOUNT_TEXT_SIZE];
        char time[SW_TIME_TEXT_SIZE];
        if (shown++ == 0)
            printf("%-40s  %-9s  %-6s  %10s  %-20s  %s\n", "BUILD", "DETAIL", "UNWIND", "SIZE", "STORED", "NAME");
        sw_print_line(stdout, "%-40.*s  %-9.*s  %-6s  %10s  %-20s  %.*s", SW_QUOTE(id_of(file)),
                      SW_QUOTE(sw_answer_text(file, "detail")),
                      sw_answer_number(file, "unwind_rules") > 0 ? "yes" : "no",
                      sw_amount_format(sw_answer_number(file, "bytes"), sw_text("bytes"), size),
                      sw_time_format(sw_json_integer(sw_json_get(file, "stored_ns"), 0) / SW_SECOND * SW_SECOND, time),
                      SW_QUOTE(sw_answer_text(file, "name")));
    }
    SW_JSON_EACH (id, sw_json_get(reply, "unreadable")) {
        sw_print_line(stdout, "%.*s is damaged; upload it again.", SW_QUOTE(sw_json_text(id)));
        shown++;
    }
    if (shown == 0)
        puts("No symbols are stored.");
    print_remainder(reply, shown);
}

static void print_missing(sw_json reply)
{
    size_t shown = 0;
    double total = sw_answer_number(reply, "total");
    SW_JSON_EACH (module, sw_json_require(reply, "modules")) {
        if (shown++ == 0)
            printf("%7s  %6s  %6s  %-40s  %s\n", "CRASHES", "SELF%", "TOTAL%", "BUILD", "MODULE");
        sw_print_line(stdout, "%7.0f  %5.1f%%  %5.1f%%  %-40.*s  %.*s", sw_answer_number(module, "crashes"),
                      total != 0 ? 100 * sw_answer_number(module, "self") / total : 0,
                      100 * sw_answer_number(module, "share"), SW_QUOTE(id_of(module)),
                      SW_QUOTE(sw_answer_text(module, "name")));
    }
    if (shown == 0)
        puts("No module in the selected samples and crashes lacks symbols.");
    print_remainder(reply, shown);
}

static sw_status show(sw_remote *remote, const symbols_settings *settings, bool missing, sw_error *error)
{
    sw_buffer target = {0};
    sw_buffer_printf(&target, "/v1/symbols%s", missing ? "/missing" : "");
    if (missing) {
        sw_selection_add_scope(&settings->selection, &target);
        sw_target_add(&target, "type", settings->selection.type);
    }
    sw_target_add(&target, "limit", settings->limit);
    sw_status status = sw_remote_get(remote, &target, error);
    sw_buffer_free(&target);
    SW_TRY(status);
    if (settings->json) {
        fwrite(remote->reply.data, 1, remote->reply.size, stdout);
        putchar('\n');
        return SW_OK;
    }
    sw_json_document document;
    (missing ? print_missing : print_files)(sw_json_open(&document, sw_buffer_slice(&remote->reply), 0, error));
    return sw_answer_close(&document, error);
}

static sw_status delete_builds(sw_remote *remote, const char *const *ids, size_t count, bool as_json, sw_error *error)
{
    sw_status status = SW_OK;
    for (size_t i = 0; status == SW_OK && i < count; i++) {
        sw_buffer target = {0};
        sw_buffer_printf(&target, "/v1/symbols/");
        sw_target_put(&target, ids[i]);
        status = sw_remote_delete(remote, &target, error);
        sw_buffer_free(&target);
        if (status == SW_OK && as_json)
            sw_answer_print_raw(sw_buffer_slice(&remote->reply));
        else if (status == SW_OK)
            sw_print_line(stdout, "%s: deleted", ids[i]);
    }
    return status;
}

static int serve_parent(const char *const *numbers, sw_error *error)
{
    int64_t bytes = 0;
    int64_t seconds = 0;
    if (sw_parse_integer(sw_text(numbers[0]), 0, INT64_MAX, &bytes, error) != SW_OK ||
        sw_parse_integer(sw_text(numbers[1]), 0, INT64_MAX, &seconds, error) != SW_OK)
        return SW_EXIT_USAGE;
    sw_elf_process_serve(&(sw_elf_limits){.memory_bytes_max = (uint64_t)bytes, .cpu_seconds_max = (uint64_t)seconds});
}

static int run(const void *context, const sw_text_list *operands, sw_error *error)
{
    const symbols_settings *settings = context;
    if (operands->count == 0)
        return SW_FAIL(error, SW_EXIT_USAGE, "say what to do: upload, list, missing or delete");
    sw_slice action = sw_text(operands->items[0]);
    const char *const *rest = operands->items + 1;
    size_t count = operands->count - 1;
    if (sw_slice_is(action, SW_ELF_PROCESS_ACTION) && count == 2)
        return serve_parent(rest, error);
    bool uploads = sw_slice_is(action, "upload");
    bool shows = sw_slice_is(action, "list") || sw_slice_is(action, "missing");
    if (!uploads && !shows && !sw_slice_is(action, "delete"))
        return SW_FAIL(error, SW_EXIT_USAGE, "\"%.*s\" is not upload, list, missing or delete", SW_QUOTE(action));
    if (shows != (count == 0))
        return SW_FAIL(error, SW_EXIT_USAGE, "%s %s", operands->items[0],
                       shows     ? "takes only options"
                       : uploads ? "needs a file or a folder"
                                 : "needs a build id");

    sw_remote remote;
    sw_status status = sw_remote_open(&remote, &settings->remote, error);
    if (status == SW_OK && shows)
        status = show(&remote, settings, sw_slice_is(action, "missing"), error);
    else if (status == SW_OK && uploads)
        status = sw_symbols_upload(&remote,
                                   &(sw_map_settings){settings->selection.service, settings->release, settings->uuid},
                                   rest, count, settings->json, error);
    else if (status == SW_OK)
        status = delete_builds(&remote, rest, count, settings->json, error);
    sw_remote_close(&remote);
    return status == SW_OK ? 0 : SW_EXIT_FAILURE;
}

const sw_command sw_command_symbols = {
    .name = "symbols",
    .summary = "Upload the debug files that name addresses, and see which are missing",
    .operands = "upload FILE... | list | missing | delete BUILD...",
    .description =
        "Debug files give functions, lines and inlined calls to crashes and profiles, also to those that came "
        "earlier.\n"
        "\n"
        "  upload   sends ELF files, Breakpad .sym files, scripts with their source maps, ProGuard maps, and\n"
        "           those found in folders. Send both a stripped program and its debug file: one has the\n"
        "           unwind rules, and the other the names\n"
        "  list     shows what is stored\n"
        "  missing  shows the builds that lack symbols, the most important first\n"
        "  delete   removes the symbols of builds, by build id or debug id\n",
    .examples = "  stackwell symbols upload build/app build/app.debug\n"
                "  stackwell symbols upload symbols/\n"
                "  stackwell symbols upload --service web --release 1.4.0 dist/\n"
                "  stackwell symbols missing --service api --from now-1d\n",
    .options = options,
    .option_count = SW_COUNT(options),
    .settings_size = sizeof(symbols_settings),
    .run = run,
};
