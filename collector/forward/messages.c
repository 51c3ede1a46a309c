#include "forward/messages.h"

#include "base/clock.h"
#include "forward/encoding.h"
#include "forward/outbox.h"
#include "query/profile/top.h"

typedef Stackwell__V1__Aggregate__Profile profile_body;

typedef struct {
    const sw_message_rules *rules;
    const sw_symbols *symbols;
    sw_buffer key;
    sw_buffer value;
    sw_buffer *out;
    sw_tally tally;
} writer;

/* Writes the message under a new id, unless it is too large and can be made smaller. Running out of memory shows as
 * the failure of `out`. */
static bool try_write(writer *self, sw_aggregate message, bool can_shrink)
{
    /* Random, so that neither another collector nor a new data directory can repeat it. */
    char id[SW_IDENTITY_TEXT_SIZE];
    message.id = (char *)sw_identity_format(sw_identity_random(), id);
    sw_buffer_clear(&self->value);
    if (self->rules->protobuf)
        sw_aggregate_write_protobuf(&message, &self->value);
    else
        sw_aggregate_write_json(&message, &self->value);
    self->out->failed |= self->value.failed;
    if (can_shrink && !self->out->failed && self->key.size + self->value.size > self->rules->bytes_max)
        return false;
    sw_outbox_message_put(self->out, (sw_outbox_message){sw_buffer_slice(&self->key), sw_buffer_slice(&self->value)});
    return true;
}

static size_t *list_count(ProtobufCMessage *body, const ProtobufCFieldDescriptor *list)
{
    return (size_t *)((char *)body + list->quantifier_offset);
}

static ProtobufCMessage ***list_entries(ProtobufCMessage *body, const ProtobufCFieldDescriptor *list)
{
    return (ProtobufCMessage ***)((char *)body + list->offset);
}

/* Takes one list out of the draft's body, and sends it in messages that hold nothing else. */
static void write_list_apart(writer *self, sw_draft *draft, const ProtobufCFieldDescriptor *list)
{
    ProtobufCMessage *body = (ProtobufCMessage *)draft->message.profile;
    ProtobufCMessage *part = sw_draft_part(draft, body->descriptor);
    if (!part)
        return;
    /* A body's own sums are never absent. */
    for (unsigned i = 0; i < body->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &body->descriptor->fields[i];
        if (field->descriptor == &stackwell__v1__aggregate__sum__descriptor)
            *(sw_aggregate_sum **)((char *)part + field->offset) = sw_draft_sum(draft, 0);
    }
    sw_aggregate message = draft->message;
    message.profile = (profile_body *)part;
    size_t count = *list_count(body, list);
    for (size_t done = 0, length = count; done < count;) {
        length = SW_MIN(length, count - done);
        *list_entries(part, list) = *list_entries(body, list) + done;
        *list_count(part, list) = length;
        if (!try_write(self, message, length > 1)) {
            length /= 2;
            continue;
        }
        done += length;
        length *= self->value.size < self->rules->bytes_max / 3 ? 2 : 1;
    }
    *list_count(body, list) = 0;
}

static sw_status write_timeline(writer *self, const sw_window *window, sw_draft *draft, sw_error *error)
{
    if (!window->kind->aggregator->finish(window->stats))
        return SW_FAIL_MEMORY(error);
    window->kind->describe(window->stats, draft);
    if (draft->failed || !draft->message.body_case || try_write(self, draft->message, true))
        return SW_OK;
    const ProtobufCMessageDescriptor *type = ((ProtobufCMessage *)draft->message.profile)->descriptor;
    for (unsigned i = 0; i < type->n_fields; i++) {
        if (type->fields[i].label == PROTOBUF_C_LABEL_REPEATED)
            write_list_apart(self, draft, &type->fields[i]);
    }
    try_write(self, draft->message, false);
    return SW_OK;
}

static void describe_function(const sw_symbols *symbols, const sw_top_entry *top, sw_draft *draft,
                              Stackwell__V1__Aggregate__Profile__Function *entry)
{
    entry->name = sw_draft_text(draft, top->name);
    entry->self = sw_draft_sum(draft, top->self);
    entry->total = sw_draft_sum(draft, top->total);
    const sw_function *function = &symbols->functions.items[symbols->code_frames.items[top->code_frame].function];
    if (function->flags & SW_FUNCTION_LOCAL_NAME)
        entry->definition = sw_draft_part(draft, &stackwell__v1__aggregate__profile__definition__descriptor);
    if (entry->definition) {
        entry->definition->file = sw_draft_text(draft, sw_symbols_string(symbols, function->file));
        entry->definition->line = function->start_line;
        entry->definition->column = function->start_column;
    }
}

static void describe_type(const sw_window *window, sw_draft *draft, profile_body *body)
{
    bool level = window->type.kind == SW_KIND_LEVEL;
    body->type = sw_draft_text(draft, window->type.name);
    body->unit = sw_draft_text(draft, window->type.unit);
    body->profile = sw_draft_text(draft, window->profile);
    body->value_kind = level ? "level" : "amount";
    body->level = level ? sw_draft_part(draft, &stackwell__v1__aggregate__profile__level__descriptor) : NULL;
    if (body->level) {
        body->level->count = window->snapshots;
        body->level->series_count = (int64_t)window->series.keys.count;
    }
}

static void write_top(writer *self, const sw_window *window, const sw_profile *profile, const sw_top *top,
                      sw_draft *draft)
{
    size_t count = SW_MIN(top->count, self->rules->top_functions);
    profile_body *body = sw_draft_body(draft, "profile");
    if (!body)
        return;
    describe_type(window, draft, body);
    body->total = sw_draft_sum(draft, profile->total);
    body->functions = sw_draft_list(draft, &stackwell__v1__aggregate__profile__function__descriptor, count);
    for (size_t i = 0; body->functions && i < count; i++)
        describe_function(&profile->interner.symbols, &top->items[i], draft, body->functions[i]);
    for (;; count /= 2) {
        sw_sum other = profile->total;
        for (size_t i = 0; i < count; i++)
            other -= top->items[i].self;
        body->n_functions = count;
        body->other = sw_draft_sum(draft, other);
        if (draft->failed || try_write(self, draft->message, count > 0))
            return;
    }
}

static sw_status write_profile(writer *self, const sw_window *window, sw_draft *draft, sw_error *error)
{
    sw_profile profile;
    sw_top top = {0};
    bool ready = sw_profile_init(&profile, SW_DETAIL_FUNCTIONS) && sw_tally_prepare(&self->tally, self->symbols);
    for (size_t i = 0; ready && i < window->stacks.count; i++)
        sw_tally_add(&self->tally, (sw_id)window->stacks.index.keys.items[i], window->stacks.items[i]);
    sw_status status = ready ? sw_tally_flush(&self->tally, self->symbols, &profile, error) : SW_FAIL_MEMORY(error);
    if (status == SW_OK)
        status = sw_top_build(&profile, SW_TOP_BY_SELF, &top, error);
    if (status == SW_OK)
        write_top(self, window, &profile, &top, draft);
    SW_VEC_FREE(&top);
    sw_profile_free(&profile);
    return status;
}

static void describe_labels(sw_slice packed, sw_draft *draft)
{
    size_t count = 0;
    sw_label label;
    for (sw_cursor at = sw_cursor_over(packed); sw_labels_next(&at, &label);)
        count++;
    sw_aggregate *message = &draft->message;
    message->labels = sw_draft_list(draft, &stackwell__v1__aggregate__labels_entry__descriptor, count);
    for (sw_cursor at = sw_cursor_over(packed); message->labels && sw_labels_next(&at, &label); message->n_labels++) {
        message->labels[message->n_labels]->key = sw_draft_text(draft, label.name);
        message->labels[message->n_labels]->value = sw_draft_text(draft, label.value);
    }
}

static sw_status write_window(writer *self, const sw_snapshot *partition, int64_t window_ns, const sw_window *window,
                              sw_error *error)
{
    sw_draft draft = {.message = STACKWELL__V1__AGGREGATE__INIT};
    draft.message.tenant = sw_draft_text(&draft, partition->tenant);
    draft.message.service_name = sw_draft_text(&draft, partition->service);
    draft.message.window_start = window->start_ns / SW_SECOND;
    draft.message.window_seconds = window_ns / SW_SECOND;
    describe_labels(window->labels, &draft);
    sw_status status =
        window->kind ? write_timeline(self, window, &draft, error) : write_profile(self, window, &draft, error);
    sw_arena_free(&draft.arena);
    return status == SW_OK && (draft.failed || self->out->failed) ? SW_FAIL_MEMORY(error) : status;
}

sw_status sw_messages_write(const sw_message_rules *rules, const sw_snapshot *partition, const sw_symbols *symbols,
                            sw_windows *windows, size_t out_bytes_max, sw_buffer *out, sw_error *error)
{
    writer self = {.rules = rules, .symbols = symbols, .out = out};
    sw_buffer_put(&self.key, partition->tenant);
    sw_buffer_put_byte(&self.key, '/');
    sw_buffer_put(&self.key, partition->service);
    sw_status status = self.key.failed ? SW_FAIL_MEMORY(error) : SW_OK;
    for (size_t i = 0; status == SW_OK && i < windows->all.count; i++) {
        status = write_window(&self, partition, windows->rules->window_ns, &windows->all.items[i], error);
        if (status == SW_OK && out->size > out_bytes_max)
            status = SW_FAIL(error, SW_ERR_LIMIT, "more than %zu bytes of messages at once", out_bytes_max);
    }
    sw_tally_free(&self.tally);
    sw_buffer_free(&self.value);
    sw_buffer_free(&self.key);
    return status;
}
