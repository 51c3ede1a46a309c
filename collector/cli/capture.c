#include <inttypes.h>

#include "base/clock.h"
#include "cli/answer.h"
#include "cli/commands.h"
#include "cli/json_line.h"
#include "cli/remote.h"
#include "cli/selection.h"
#include "cli/terminal.h"

typedef struct {
    sw_remote_settings remote;
    const char *service;
    const char *selector;
    const char *rate;
    const char *duration;
    bool all;
    bool stop;
    bool disable;
    bool enable;
    bool list;
    bool json;
} capture_settings;

#define AT(member) offsetof(capture_settings, member)

static const sw_option options[] = {
    {"service", SW_OPTION_TEXT, AT(service), "NAME", NULL, "only this service's clients"},
    {"selector", SW_OPTION_TEXT, AT(selector), "SELECTOR", NULL, "only clients whose labels match"},
    {"all", SW_OPTION_FLAG, AT(all), NULL, NULL, "every client; a capture or a disable needs one of these three"},
    {"rate", SW_OPTION_TEXT, AT(rate), "HZ", NULL, "samples per second, up to each client's ceiling (default 1000)"},
    {"for", SW_OPTION_TEXT, AT(duration), "DURATION", NULL, "how long (default 30s; with --disable, until --enable)"},
    {"stop", SW_OPTION_FLAG, AT(stop), NULL, NULL, "end their capture now"},
    {"disable", SW_OPTION_FLAG, AT(disable), NULL, NULL, "make them record nothing"},
    {"enable", SW_OPTION_FLAG, AT(enable), NULL, NULL, "let them record again"},
    {"list", SW_OPTION_FLAG, AT(list), NULL, NULL, "show who is recording, and the orders in force"},
    {"json", SW_OPTION_FLAG, AT(json), NULL, NULL, "print the order, or the list, as JSON"},
    SW_REMOTE_OPTIONS(capture_settings),
};

static void print_cell(sw_slice text, size_t width)
{
    sw_print_escaped(text, stdout);
    printf("%*s", (int)(width - SW_MIN(text.size, width)) + 2, "");
}

static sw_slice label_of(sw_json client, const char *name)
{
    return sw_answer_text(sw_json_get(client, "labels"), name);
}

static void print_clients(sw_json reply)
{
    sw_json clients = sw_json_require(reply, "clients");
    size_t service_width = strlen("SERVICE");
    size_t instance_width = strlen("INSTANCE");
    SW_JSON_EACH (client, clients) {
        service_width = SW_MAX(service_width, label_of(client, "service_name").size);
        instance_width = SW_MAX(instance_width, label_of(client, "instance").size);
    }
    if (!sw_json_first(clients).at) {
        puts("No matching client has been heard from lately.");
        return;
    }
    printf("%-*s  %-*s  %-14s  %-9s  RATE  ORDERS\n", (int)service_width, "SERVICE", (int)instance_width, "INSTANCE",
           "LIBRARY", "STATE");
    SW_JSON_EACH (client, clients) {
        print_cell(label_of(client, "service_name"), service_width);
        print_cell(label_of(client, "instance"), instance_width);
        print_cell(sw_answer_text(client, "library"), 14);
        print_cell(sw_answer_text(client, "state"), 9);
        printf("%4" PRId64 "  ", sw_json_integer(sw_json_get(client, "rate"), 0));
        sw_slice order = sw_answer_text(client, "order");
        if (order.size)
            sw_print_line(stdout, "following %.*s", SW_QUOTE(order));
        else if (sw_json_flag(sw_json_get(client, "steering")))
            printf("taken, up to %" PRId64 " Hz\n", sw_json_integer(sw_json_get(client, "max_rate"), 0));
        else
            puts("refused");
    }
}

static void print_order(sw_json order)
{
    char rate[32] = "";
    char until[SW_TIME_TEXT_SIZE] = "";
    if (sw_json_is_set(sw_json_get(order, "rate")))
        snprintf(rate, sizeof rate, " at %" PRId64 " Hz", sw_json_integer(sw_json_get(order, "rate"), 0));
    if (sw_json_is_set(sw_json_get(order, "expires_ns")))
        sw_time_format(sw_time_floor(sw_json_integer(sw_json_get(order, "expires_ns"), 0), SW_SECOND), until);
    sw_slice id = sw_json_text(sw_json_require(order, "id"));
    sw_slice action = sw_json_text(sw_json_require(order, "action"));
    sw_slice selector = sw_answer_text(order, "selector");
    char named[48] = "";
    int64_t instances = sw_json_integer(sw_json_get(order, "instance_count"), 0);
    if (instances)
        snprintf(named, sizeof named, "%" PRId64 " named instance%s%s", instances, instances == 1 ? "" : "s",
                 selector.size ? " of " : "");
    selector = selector.size || instances ? selector : sw_text("every client");
    sw_print_line(stdout, "Order %.*s: %.*s %s%.*s%s%s%s", SW_QUOTE(id), SW_QUOTE(action), named, SW_QUOTE(selector),
                  rate, *until ? " until " : "", until);
}

static void print_orders(sw_json reply)
{
    SW_JSON_EACH (order, sw_json_require(reply, "orders"))
        print_order(order);
}

static void print_new_order(sw_json reply)
{
    print_order(sw_json_require(reply, "order"));
    int64_t clients = sw_json_integer(sw_json_get(reply, "clients"), 0);
    int64_t disabled = sw_json_integer(sw_json_get(reply, "disabled_clients"), 0);
    if (disabled)
        printf("%" PRId64 " client%s disabled, and will not capture.\n", disabled, disabled == 1 ? " is" : "s are");
    if (clients + disabled == 0)
        puts("No client matches now. One that does later hears of it with its next upload.");
    else if (clients)
        printf("%" PRId64 " client%s of it with the next upload.\n", clients, clients == 1 ? " hears" : "s hear");
}

/* Frees the target. `print` may be NULL. */
static sw_status ask(sw_remote *remote, sw_buffer *target, bool posts, void (*print)(sw_json reply), sw_error *error)
{
    sw_status status =
        posts ? sw_remote_post(remote, target, (sw_slice){0}, NULL, error) : sw_remote_get(remote, target, error);
    sw_buffer_free(target);
    SW_TRY(status);
    sw_json_document document;
    sw_json reply = sw_json_open(&document, sw_buffer_slice(&remote->reply), 0, error);
    if (reply.at && print)
        print(reply);
    return sw_json_close(&document);
}

/* Adds the last reply's member of that name. */
static sw_status copy_member(const sw_remote *remote, const char *name, sw_buffer *line, sw_error *error)
{
    sw_json_document document;
    sw_json member = sw_json_require(sw_json_open(&document, sw_buffer_slice(&remote->reply), 0, error), name);
    if (member.at)
        sw_json_line_put_raw(line, name, sw_json_raw(member));
    return sw_answer_close(&document, error);
}

static sw_status list(sw_remote *remote, sw_buffer *target, sw_buffer *json_line, sw_error *error)
{
    SW_TRY(ask(remote, target, false, json_line ? NULL : print_clients, error));
    if (json_line)
        SW_TRY(copy_member(remote, "clients", json_line, error));
    sw_buffer_put(target, sw_text("/v1/orders"));
    SW_TRY(ask(remote, target, false, json_line ? NULL : print_orders, error));
    if (json_line) {
        SW_TRY(copy_member(remote, "orders", json_line, error));
        sw_json_line_print(json_line, stdout);
    }
    return SW_OK;
}

static const char *action_of(const capture_settings *settings)
{
    if (settings->stop || settings->enable)
        return settings->stop ? "stop" : "enable";
    return settings->disable ? "disable" : "capture";
}

static sw_status talk(sw_remote *remote, const capture_settings *settings, sw_error *error)
{
    sw_buffer target = {0};
    sw_buffer_put(&target, sw_text(settings->list ? "/v1/clients?limit=0" : "/v1/orders"));
    sw_selection_add_selector(settings->service, settings->selector, "selector", &target);
    if (settings->list) {
        sw_buffer line = {0};
        sw_status status = list(remote, &target, settings->json ? &line : NULL, error);
        sw_buffer_free(&line);
        return status;
    }
    sw_target_add(&target, "action", action_of(settings));
    sw_target_add(&target, "rate", strcmp(action_of(settings), "capture") == 0 ? settings->rate : NULL);
    sw_target_add(&target, "for", settings->duration);
    SW_TRY(ask(remote, &target, true, settings->json ? NULL : print_new_order, error));
    if (settings->json)
        sw_answer_print_raw(sw_buffer_slice(&remote->reply));
    return SW_OK;
}

static int run(const void *context, const sw_text_list *operands, sw_error *error)
{
    (void)operands;
    const capture_settings *settings = context;
    if (settings->stop + settings->disable + settings->enable + settings->list > 1)
        return SW_FAIL(error, SW_EXIT_USAGE, "give only one of --stop, --disable, --enable and --list");
    if (!settings->service && !settings->selector && !settings->all && !settings->stop && !settings->enable &&
        !settings->list)
        return SW_FAIL(error, SW_EXIT_USAGE, "say which clients, with --service, --selector or --all");
    sw_remote remote;
    sw_status status = sw_remote_open(&remote, &settings->remote, error);
    if (status == SW_OK)
        status = talk(&remote, settings, error);
    sw_remote_close(&remote);
    return status == SW_OK ? 0 : SW_EXIT_FAILURE;
}

const sw_command sw_command_capture = {
    .name = "capture",
    .summary = "Make running clients record in more detail, or not at all",
    .description = "Orders the matching client libraries to sample faster for a while, after which they fall back by\n"
                   "themselves. A client hears of an order in the reply to its next upload.\n",
    .examples = "  stackwell capture --selector '{service_name=\"api\",zone=\"eu\"}' --rate 1000 --for 30s\n"
                "  stackwell capture --service api --disable --for 1h\n"
                "  stackwell capture --list\n",
    .options = options,
    .option_count = SW_COUNT(options),
    .settings_size = sizeof(capture_settings),
    .run = run,
};
