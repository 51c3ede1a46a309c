#include "steering/clients.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/trusted_clock.h"
#include "store/stored_text.h"

/* A client is listed until it has missed two uploads, judging by its last gap. */
#define LISTED_MIN (30 * SW_SECOND)
#define LISTED_MAX (15 * SW_MINUTE)

static sw_slice trim(sw_slice text)
{
    while (text.size && isspace(text.data[0]))
        text = sw_slice_after(text, 1);
    while (text.size && isspace(text.data[text.size - 1]))
        text.size--;
    return text;
}

static sw_slice take_until(sw_slice *text, char separator)
{
    const uint8_t *found = text->size ? memchr(text->data, separator, text->size) : NULL;
    sw_slice taken = sw_slice_of(text->data, found ? (size_t)(found - text->data) : text->size);
    *text = sw_slice_after(*text, taken.size + (found != NULL));
    return trim(taken);
}

static void copy_word(sw_slice word, char *out, size_t out_size)
{
    memset(out, 0, out_size);
    for (size_t i = 0; i < word.size; i++) {
        if (!isgraph(word.data[i]))
            return;
    }
    if (word.size && word.size < out_size)
        memcpy(out, word.data, word.size);
}

static int32_t read_rate(sw_slice text)
{
    int64_t rate = 0;
    return sw_parse_integer(text, 0, INT32_MAX, &rate, &(sw_error){0}) == SW_OK ? (int32_t)rate : 0;
}

sw_client sw_client_parse(sw_slice header)
{
    sw_client client = {.takes_orders = true};
    while (header.size) {
        sw_slice value = take_until(&header, ';');
        sw_slice name = take_until(&value, '=');
        value = trim(value);
        if (sw_slice_is(name, "library"))
            copy_word(value, client.library, sizeof client.library);
        else if (sw_slice_is(name, "state"))
            copy_word(value, client.state, sizeof client.state);
        else if (sw_slice_is(name, "order"))
            copy_word(value, client.order, sizeof client.order);
        else if (sw_slice_is(name, "rate"))
            client.rate = read_rate(value);
        else if (sw_slice_is(name, "max_rate"))
            client.rate_max = read_rate(value);
        else if (sw_slice_is(name, "steering"))
            client.takes_orders = !sw_slice_is(value, "off");
    }
    return client;
}

static bool has_room(const sw_client_table *table)
{
    return table->clients.count < SW_CLIENTS_MAX && table->series.bytes.bytes < sw_share_bytes(SW_SHARE_CLIENTS);
}

static bool add(sw_client_table *table, sw_slice series, const sw_client *client)
{
    return has_room(table) && SW_VEC_RESERVE(&table->clients, 1) &&
           sw_key_set_add(&table->series, series) != SW_NO_KEY && SW_VEC_PUSH(&table->clients, *client);
}

/* A client stays past its listing, so that one with a long interval is known to have it when it comes again. */
static void sweep(sw_client_table *table, int64_t now_ns)
{
    sw_client_table kept = {.sweep_due_ns = now_ns + SW_MINUTE};
    for (size_t i = 0; i < table->clients.count; i++) {
        if (now_ns - table->clients.items[i].last_seen_ns < LISTED_MAX)
            add(&kept, table->series.keys.items[i], &table->clients.items[i]);
    }
    sw_clients_free(table);
    *table = kept;
}

void sw_clients_note(sw_client_table *table, sw_slice series, sw_client client, int64_t now_ns)
{
    int64_t trusted_ns = sw_clock_trusted();
    if (trusted_ns >= table->sweep_due_ns || trusted_ns < table->sweep_due_ns - SW_MINUTE)
        sweep(table, trusted_ns);
    size_t number = sw_key_set_find(&table->series, series);
    int64_t gap_ns = number == SW_NO_KEY ? 0 : now_ns - table->clients.items[number].last_seen_ns;
    client.last_seen_ns = now_ns;
    client.listed_until_ns = now_ns + SW_MIN(SW_MAX(3 * gap_ns, LISTED_MIN), LISTED_MAX);
    if (number == SW_NO_KEY)
        add(table, series, &client);
    else
        table->clients.items[number] = client;
}

void sw_clients_write(const sw_client_table *table, int64_t now_ns, sw_buffer *out)
{
    sw_buffer header = {0};
    for (size_t i = 0; i < table->clients.count; i++) {
        const sw_client *client = &table->clients.items[i];
        if (client->listed_until_ns < now_ns)
            continue;
        header.size = 0;
        sw_buffer_printf(&header, "library=%s;state=%s;order=%s;rate=%d;max_rate=%d;steering=%s", client->library,
                         client->state, client->order, client->rate, client->rate_max,
                         client->takes_orders ? "on" : "off");
        sw_buffer_put_sized(out, table->series.keys.items[i]);
        sw_buffer_put_sized(out, sw_buffer_slice(&header));
        sw_buffer_put_signed(out, client->last_seen_ns);
        sw_buffer_put_signed(out, client->listed_until_ns);
    }
    out->failed |= header.failed;
    sw_buffer_free(&header);
}

bool sw_clients_merge(sw_client_table *table, sw_slice bytes, int64_t now_ns)
{
    for (sw_cursor in = sw_cursor_over(bytes); sw_cursor_left(&in);) {
        sw_slice series = sw_read_checked(&in, sw_series_is_clean);
        sw_client client = sw_client_parse(sw_cursor_sized(&in));
        client.last_seen_ns = sw_cursor_signed(&in);
        client.listed_until_ns = sw_cursor_signed(&in);
        if (in.failed || client.listed_until_ns < now_ns)
            continue;
        size_t number = sw_key_set_find(&table->series, series);
        if (number != SW_NO_KEY && table->clients.items[number].last_seen_ns < client.last_seen_ns)
            table->clients.items[number] = client;
        else if (number == SW_NO_KEY && has_room(table) && !add(table, series, &client))
            return false;
    }
    return true;
}

void sw_clients_free(sw_client_table *table)
{
    sw_key_set_free(&table->series);
    SW_VEC_FREE(&table->clients);
}
