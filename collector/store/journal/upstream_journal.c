#include "store/journal/journal.h"

static sw_status append(sw_journal *journal, sw_journal_entry *entry, sw_error *error)
{
    (void)journal;
    entry->done(entry, SW_OK, error);
    return SW_OK;
}

static sw_journal_mark mark(sw_journal *journal)
{
    (void)journal;
    return 0;
}

static void do_nothing(sw_journal *journal)
{
    (void)journal;
}

static void release(sw_journal *journal, sw_journal_mark before)
{
    (void)journal, (void)before;
}

static sw_journal_stats stats(sw_journal *journal)
{
    (void)journal;
    return (sw_journal_stats){.writable = true};
}

static sw_status close_journal(sw_journal *journal, bool discard, sw_error *error)
{
    (void)journal, (void)discard, (void)error;
    return SW_OK;
}

sw_journal *sw_upstream_journal(void)
{
    static sw_journal journal = {append, mark, do_nothing, release, stats, do_nothing, close_journal};
    return &journal;
}
