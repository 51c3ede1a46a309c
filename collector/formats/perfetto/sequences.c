#include "formats/perfetto/sequences.h"

#include <inttypes.h>

#include "formats/perfetto/fields.h"

enum {
    DEFINITION_ID = 1,
    DEFINITION_TEXT
};

static void forget(sw_sequences *all, sw_sequence *sequence, bool has_state)
{
    *sequence = (sw_sequence){.id = sequence->id,
                              .generation = ++all->generations,
                              .stretch = sequence->stretch,
                              .has_state = has_state,
                              .pid = sequence->pid,
                              .tid = sequence->tid,
                              .stepped_ns = SW_ABSENT,
                              .stepped_cpu_ns = SW_ABSENT};
}

sw_sequence *sw_sequences_enter(sw_sequences *all, const sw_packet *packet)
{
    sw_recording *recording = all->trace->recording;
    sw_sequence *sequence = SW_KEYED_TABLE_AT(&all->sequences, packet->sequence);
    if (!sw_trace_allocated(all->trace, sequence != NULL))
        return NULL;
    /* The service marks every sequence's first packet as following a loss, since it cannot know better. */
    bool is_new = !sequence->generation;
    if (!is_new && packet->follows_loss) {
        all->stretches.items[sequence->stretch].ends_in_loss = true;
        recording->losses.dropped_other++;
        sw_recording_warn(recording,
                          "packets were lost while it was recorded, first of sequence %" PRIu32
                          "; give the trace larger buffers",
                          packet->sequence);
    }
    if (is_new || packet->follows_loss) {
        if (!sw_trace_allocated(all->trace, SW_VEC_PUSH(&all->stretches, (sw_stretch){.last_ns = SW_ABSENT})))
            return NULL;
        sequence->id = packet->sequence;
        sequence->stretch = (uint32_t)all->stretches.count - 1;
    }
    if (is_new || packet->follows_loss || packet->clears_state)
        forget(all, sequence, packet->clears_state);
    if (packet->needs_state && !sequence->has_state) {
        SW_RECORDING_SKIPPED(recording, 1, "packets that rely on lost ones were left out, first of sequence %" PRIu32,
                             packet->sequence);
        return NULL;
    }
    sw_cursor at = sw_cursor_over(packet->interned);
    for (sw_wire_field field; sw_wire_next(&at, &field);) {
        if (field.number < SW_INTERNED_KINDS && field.type == SW_WIRE_BYTES)
            sw_sequences_define(all, sequence, (sw_interned_kind)field.number, field.bytes);
    }
    return sequence;
}

static uint64_t key_of(sw_sequences *all, const sw_sequence *sequence, sw_interned_kind kind, uint64_t id)
{
    if (id > UINT32_MAX) {
        sw_trace_allocated(all->trace, sw_keyed_table_find(&all->long_ids, id));
        id = sw_keyed_table_pair(1, (uint32_t)all->long_ids.found);
    }
    return ((uint64_t)sequence->generation * SW_INTERNED_KINDS + kind) << 33 | id;
}

static sw_slice content_of(sw_interned_kind kind, sw_slice message)
{
    if (kind == SW_INTERNED_SOURCE_LOCATION || kind == SW_INTERNED_FRAME || kind == SW_INTERNED_CALLSTACK ||
        kind == SW_INTERNED_MAPPING)
        return message;
    sw_slice text = {0};
    sw_cursor at = sw_cursor_over(message);
    sw_repeated_next(&at, DEFINITION_TEXT, &text);
    return text;
}

void sw_sequences_define(sw_sequences *all, const sw_sequence *sequence, sw_interned_kind kind, sw_slice message)
{
    sw_numbers ids = sw_numbers_of(message, DEFINITION_ID);
    uint64_t id = 0;
    if (!sw_numbers_next(&ids, &id))
        return;
    uint64_t key = key_of(all, sequence, kind, id);
    sw_definition *definition = SW_KEYED_TABLE_AT(&all->definitions, key);
    if (sw_trace_allocated(all->trace, definition != NULL))
        *definition = (sw_definition){.message = content_of(kind, message)};
}

sw_definition *sw_sequences_find(sw_sequences *all, const sw_sequence *sequence, sw_interned_kind kind, uint64_t id)
{
    if (!id)
        return NULL;
    uint32_t number = sw_keyed_table_probe(&all->definitions.index, key_of(all, sequence, kind, id));
    if (number && number <= all->definitions.count)
        return &all->definitions.items[number - 1];
    SW_RECORDING_REPAIRED(all->trace->recording,
                          "names or stacks that the trace never defines were left blank, first "
                          "in sequence %" PRIu32,
                          sequence->id);
    return NULL;
}

sw_slice sw_sequences_text(sw_sequences *all, const sw_sequence *sequence, sw_interned_kind kind, uint64_t id)
{
    const sw_definition *definition = sw_sequences_find(all, sequence, kind, id);
    return definition ? definition->message : (sw_slice){0};
}

sw_id sw_sequences_string(sw_sequences *all, const sw_sequence *sequence, sw_interned_kind kind, uint64_t id)
{
    sw_definition *definition = sw_sequences_find(all, sequence, kind, id);
    if (definition && !definition->made && definition->message.size)
        definition->made = sw_recording_string(all->trace->recording, definition->message);
    return definition ? definition->made : 0;
}

void sw_sequences_free(sw_sequences *all)
{
    SW_KEYED_TABLE_FREE(&all->sequences);
    SW_VEC_FREE(&all->stretches);
    SW_KEYED_TABLE_FREE(&all->definitions);
    sw_keyed_table_index_free(&all->long_ids);
}
