#include "forward/messages.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "forward/encoding.h"
#include "forward/profile_body.h"

#define BLANK_ID "00000000000000000000000000000000"
#define HALF_ID_DIGITS 16
/* Makes the seconds of any time positive, since part 0 is an upload's start. */
#define PART_OFFSET ((int64_t)1 << 34)

typedef Stackwell__V1__Aggregate__Profile profile_body;

typedef struct {
    const sw_message_rules *rules;
    const sw_forward_step *step;
    const sw_symbols *symbols;
    int64_t window_ns;
    sw_buffer key;
    sw_buffer value;
    sw_buffer *out;
    sw_tally tally;
    /* Of the window and its messages so far. Texts that are not UTF-8 can differ, and yet be written alike. */
    sw_identity message_hash;
    uint64_t step_hash; /* a sum, because the order of windows depends on how the uploads are stored */
    size_t id_offset;   /* in each value: the id comes first */
} writer;

static void put_half_id(uint8_t *at, uint64_t half)
{
    char digits[HALF_ID_DIGITS + 1];
    (void)snprintf(digits, sizeof digits, "%016" PRIx64, half);
    memcpy(at, digits, HALF_ID_DIGITS);
}

/* Writes the message with the second half of its id, unless it is too large and can be made smaller. Running out of
 * memory shows as the failure of `out`. */
static bool try_write(writer *self, sw_aggregate message, bool can_shrink)
{
    message.id = BLANK_ID;
    sw_buffer_clear(&self->value);
    if (self->rules->protobuf)
        sw_aggregate_write_protobuf(&message, &self->value);
    else
        sw_aggregate_write_json(&message, &self->value);
    self->out->failed |= self->value.failed;
    if (self->out->failed)
        return true;
    if (can_shrink && self->key.size + self->value.size > self->rules->bytes_max)
        return false;
    self->message_hash = sw_identity_add(self->message_hash, sw_buffer_slice(&self->value));
    self->step_hash += self->message_hash.high;
    uint8_t *id = memmem(self->value.data, self->value.size, BLANK_ID, strlen(BLANK_ID));
    self->id_offset = (size_t)(id - self->value.data);
    put_half_id(id + HALF_ID_DIGITS, self->message_hash.low);
    sw_outbox_message_put(self->out, (sw_outbox_message){sw_buffer_slice(&self->key), sw_buffer_slice(&self->value)});
    return true;
}

static void finish_ids(const writer *self)
{
    sw_outbox_message message;
    for (sw_cursor at = sw_cursor_over(sw_buffer_slice(self->out)); sw_outbox_message_next(&at, &message);)
        put_half_id((uint8_t *)message.value.data + self->id_offset, self->step_hash);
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
    sw_group_counts_describe(&window->groups, draft);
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

static void write_top(writer *self, const sw_window *window, const sw_profile *profile, const sw_top *top,
                      sw_draft *draft)
{
    sw_profile_body_describe(window, profile, draft);
    for (size_t count = SW_MIN(top->count, self->rules->top_functions);; count /= 2) {
        sw_profile_body_list(profile, top, count, draft);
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

static int64_t part_of(sw_outbox_cursor cursor)
{
    return cursor.partial ? cursor.resume_ns / SW_SECOND + PART_OFFSET : 0;
}

/* A draft with what every kind has, but for labels. */
static sw_draft begin_draft(const writer *self, int64_t start_ns)
{
    const sw_forward_step *step = self->step;
    sw_draft draft = {.message = STACKWELL__V1__AGGREGATE__INIT};
    draft.message.tenant = sw_draft_text(&draft, step->partition->tenant);
    draft.message.service_name = sw_draft_text(&draft, step->partition->service);
    draft.message.window_start = start_ns / SW_SECOND;
    draft.message.window_seconds = self->window_ns / SW_SECOND;
    Stackwell__V1__Aggregate__Step *part = sw_draft_part(&draft, &stackwell__v1__aggregate__step__descriptor);
    if (part) {
        uint8_t epoch[HALF_ID_DIGITS];
        put_half_id(epoch, step->epoch);
        part->epoch = sw_draft_text(&draft, sw_slice_of(epoch, sizeof epoch));
        part->from_upload = step->from.number + 1;
        part->from_part = part_of(step->from);
        part->until_upload = step->until.number + 1;
        part->until_part = part_of(step->until);
    }
    draft.message.step = part;
    return draft;
}

static sw_status end_draft(const writer *self, sw_draft *draft, sw_status status, sw_error *error)
{
    sw_arena_free(&draft->arena);
    return status == SW_OK && (draft->failed || self->out->failed) ? SW_FAIL_MEMORY(error) : status;
}

/* Returns the body, or NULL when memory runs out. */
static Stackwell__V1__Aggregate__Missed *describe_missed(int64_t uploads, char *reason, sw_draft *draft)
{
    Stackwell__V1__Aggregate__Missed *body = sw_draft_body(draft, "missed");
    if (body) {
        body->uploads = uploads;
        body->reason = reason;
    }
    return body;
}

static void write_not_received(writer *self, const sw_window *window, sw_draft *draft)
{
    Stackwell__V1__Aggregate__Missed *body =
        describe_missed((int64_t)window->coverage.left_out_uploads, "not_received", draft);
    if (!body)
        return;
    body->type = sw_draft_text(draft, window->type.name);
    body->profile = sw_draft_text(draft, window->profile);
    if (!draft->failed)
        try_write(self, draft->message, false);
}

static sw_status write_window(writer *self, const sw_window *window, sw_slice key, sw_error *error)
{
    self->message_hash = sw_identity_add((sw_identity){0}, key);
    sw_draft draft = begin_draft(self, window->start_ns);
    describe_labels(window->labels, &draft);
    sw_status status = SW_OK;
    if (window->missed)
        write_not_received(self, window, &draft);
    else if (window->kind)
        status = write_timeline(self, window, &draft, error);
    else
        status = write_profile(self, window, &draft, error);
    return end_draft(self, &draft, status, error);
}

static sw_status write_missed(writer *self, sw_error *error)
{
    sw_draft draft = begin_draft(self, sw_time_floor(sw_clock_now(), self->window_ns));
    if (describe_missed(self->step->missed, self->step->damaged ? "damaged" : "removed", &draft))
        try_write(self, draft.message, false);
    return end_draft(self, &draft, SW_OK, error);
}

sw_status sw_messages_write(const sw_message_rules *rules, const sw_forward_step *step, const sw_symbols *symbols,
                            sw_windows *windows, size_t out_bytes_max, sw_buffer *out, sw_error *error)
{
    writer self = {
        .rules = rules, .step = step, .symbols = symbols, .window_ns = windows->rules->window_ns, .out = out};
    sw_buffer_put(&self.key, step->partition->tenant);
    sw_buffer_put_byte(&self.key, '/');
    sw_buffer_put(&self.key, step->partition->service);
    sw_status status = self.key.failed ? SW_FAIL_MEMORY(error) : SW_OK;
    if (status == SW_OK && step->missed)
        status = write_missed(&self, error);
    for (size_t i = 0; status == SW_OK && i < windows->all.count; i++) {
        status = write_window(&self, &windows->all.items[i], windows->keys.keys.items[i], error);
        if (status == SW_OK && out->size > out_bytes_max)
            status = SW_FAIL(error, SW_ERR_LIMIT, "more than %zu bytes of messages at once", out_bytes_max);
    }
    if (status == SW_OK)
        finish_ids(&self);
    sw_tally_free(&self.tally);
    sw_buffer_free(&self.value);
    sw_buffer_free(&self.key);
    return status;
}
