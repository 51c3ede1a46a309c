#include "supervise/area.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

/* Whole pages on any system. */
#define IN_PAGES(size) (((size) + UINT16_MAX) & ~(size_t)UINT16_MAX)
#define AREA_SIZE IN_PAGES(sizeof(sw_area))
#define SLOT_SIZE IN_PAGES(sizeof(sw_slot))
#define SEGMENT_SIZE (AREA_SIZE + SW_SLOT_COUNT * SLOT_SIZE)

void sw_instance_rule_read(sw_instance_rule *rule)
{
    const char *given = secure_getenv("STACKWELL_INSTANCE");
    *rule = (sw_instance_rule){0};
    rule->is_given = rule->names_first_process = given && *given;
    if (given && *given)
        snprintf(rule->prefix, sizeof rule->prefix, "%s", given);
    else
        gethostname(rule->prefix, HOST_NAME_MAX);
}

/* 0 if memory runs out. */
static uint64_t signature_of(const char *address, const sw_options *options)
{
    sw_instance_rule instances;
    sw_instance_rule_read(&instances);
    sw_bytes text = {0};
    sw_bytes_append(&text, SW_VERSION, sizeof SW_VERSION);
    sw_bytes_append(&text, address, strcspn(address, SW_NOTICE_MARK));
    sw_bytes_append(&text, instances.prefix, instances.is_given ? strlen(instances.prefix) + 1 : 0);
    sw_options_export(options, &text);
    uint64_t hash = sizeof(sw_crash_note);
    for (size_t at = 0; at < text.size; at++)
        hash = (hash ^ ((const uint8_t *)text.data)[at]) * UINT64_C(0x100000001b3);
    hash = text.failed ? 0 : hash | 1;
    sw_bytes_free(&text);
    return hash;
}

/* An address is "PID:SEGMENT". */
static int segment_of(const char *address)
{
    const char *colon = strchr(address, ':');
    return colon ? (int)strtol(colon + 1, NULL, 10) : -1;
}

static sw_area *map_segment(int segment)
{
    void *start = shmat(segment, NULL, 0);
    if ((intptr_t)start == -1)
        return NULL;
    madvise(start, SEGMENT_SIZE, MADV_DONTDUMP);
    return start;
}

sw_area *sw_area_create(const sw_options *options, char address[SW_AREA_ADDRESS_SIZE])
{
    int segment = shmget(IPC_PRIVATE, SEGMENT_SIZE, SHM_NORESERVE | 0600);
    if (segment < 0)
        return NULL;
    sw_area *area = map_segment(segment);
    /* Linux still lets processes attach it, until the last has let go. */
    shmctl(segment, IPC_RMID, NULL);
    if (!area)
        return NULL;
    snprintf(address, SW_AREA_ADDRESS_SIZE, "%d:%d", (int)getpid(), segment);
    area->signature = signature_of(address, options);
    area->pid_namespace = sw_pid_namespace_read();
    area->period_ns = (uint32_t)(SW_SECOND / options->numbers[SW_OPTION_RATE]);
    area->next_phase = sw_random();
    sw_instance_rule_read(&area->instances);
    return area;
}

sw_area *sw_area_attach(const char *address, const sw_options *options)
{
    struct shmid_ds status;
    if (shmctl(segment_of(address), IPC_STAT, &status) != 0 || status.shm_segsz != SEGMENT_SIZE)
        return NULL;
    sw_area *area = map_segment(segment_of(address));
    if (area && (area->is_closed || !area->signature || area->signature != signature_of(address, options))) {
        sw_area_detach(area);
        return NULL;
    }
    return area;
}

sw_slot *sw_area_slot(sw_area *area, uint32_t number)
{
    return (sw_slot *)((char *)area + AREA_SIZE + number * SLOT_SIZE);
}

void sw_area_detach(sw_area *area)
{
    munmap(area, SEGMENT_SIZE);
}

/* Left at the far end of so large a gap, it would need page tables of its own in every child. */
sw_area *sw_area_unmap_slots(sw_area *area)
{
    munmap(sw_area_slot(area, 0), SEGMENT_SIZE - AREA_SIZE);
    sw_area *nearer = mremap(area, 0, AREA_SIZE, MREMAP_MAYMOVE);
    if (nearer == MAP_FAILED)
        return area;
    munmap(area, AREA_SIZE);
    return nearer;
}

/* From a size of 0, mremap maps the same memory again. Unlike shmat, that needs no permission, which a child may no
 * longer have. */
sw_slot *sw_area_map_slot(sw_area *area, uint32_t number)
{
    size_t offset = AREA_SIZE + number * SLOT_SIZE;
    char *start = mremap(area, 0, offset + SLOT_SIZE, MREMAP_MAYMOVE);
    if (start == MAP_FAILED)
        return NULL;
    munmap(start, offset);
    return (sw_slot *)(start + offset);
}

void sw_slot_unmap(sw_slot *slot)
{
    munmap(slot, SLOT_SIZE);
}

void sw_slot_release(sw_slot *slot)
{
    if (madvise(slot, SLOT_SIZE, MADV_REMOVE) != 0)
        memset(slot, 0, sizeof *slot);
}

bool sw_area_is_in_use(const char *address)
{
    struct shmid_ds status;
    return shmctl(segment_of(address), IPC_STAT, &status) == 0 && status.shm_nattch > 1;
}

uint64_t sw_pid_namespace_read(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

sw_entry *sw_area_find(sw_area *area, pid_t process_id, uint64_t pid_namespace)
{
    for (sw_entry *entry = area->entries, *end = entry + sw_earlier(area->entry_limit, SW_SLOT_COUNT); entry < end;
         entry++) {
        if (entry->process_id == process_id && entry->state >= SW_ENTRY_RUNNING &&
            entry->pid_namespace == pid_namespace && !entry->has_ended)
            return entry;
    }
    return NULL;
}

void sw_area_note_end(sw_area *area, pid_t process_id, uint64_t pid_namespace, int signal_number)
{
    sw_entry *entry = sw_area_find(area, process_id, pid_namespace);
    if (!entry)
        return;
    if (entry->state == SW_ENTRY_RUNNING)
        entry->cpu_ns = sw_later(entry->cpu_ns, sw_clock_read(sw_process_clock(process_id)));
    if (entry->state != SW_ENTRY_REPLACED)
        entry->signal = signal_number;
    entry->has_ended = true;
}
