#include "query/fleet/fleet.h"

#include "query/fleet/fleet_functions.h"

static const char *const function_columns[] = {"self", "total", "services", "name", NULL};
static const char *const library_columns[] = {"self", "total", "services", "name", "kind", NULL};
static const char *const service_columns[] = {"self", "total", "share", "name", NULL};

const char *const *const sw_fleet_columns[SW_FLEET_LISTS] = {function_columns, library_columns, service_columns};

typedef struct {
    const sw_fleet_spec *spec;
    sw_fleet *fleet;
    SW_VEC(sw_fleet_row) rows; /* of all pages */
} gathering;

static void add_cost(sw_cost *into, sw_cost cost)
{
    into->self += cost.self;
    into->total += cost.total;
}

static bool add_libraries(void *context, const sw_service_costs *costs)
{
    gathering *job = context;
    sw_key_set *ids = &job->fleet->libraries;
    for (size_t i = 1; i < costs->libraries.entries.count; i++) {
        sw_cost cost = costs->libraries.entries.items[i].cost;
        if (!cost.self && !cost.total)
            continue;
        size_t position = sw_key_set_add(ids, costs->libraries.keys.keys.items[i]);
        if (position == SW_NO_KEY || !SW_VEC_EXTEND(&job->rows, position + 1))
            return false;
        sw_fleet_row *row = &job->rows.items[position];
        row->library = ids->keys.items[position];
        row->services++;
        add_cost(&row->cost, cost);
    }
    return true;
}

static sw_slice costliest_key(const sw_cost_table *table)
{
    size_t best = 1;
    for (size_t i = 2; i < table->entries.count; i++) {
        int order = SW_ORDER(table->entries.items[best].cost.total, table->entries.items[i].cost.total);
        if (order ? order < 0 : sw_slice_compare(table->keys.keys.items[i], table->keys.keys.items[best]) < 0)
            best = i;
    }
    return table->keys.keys.items[best];
}

/* A filter leaves one entry among the libraries, or none. */
static bool add_service(void *context, const sw_service_costs *costs)
{
    gathering *job = context;
    const sw_code_filter *filter = &job->spec->filter;
    sw_fleet_row row = {.cost = {costs->total, costs->total}, .service = costs->service, .service_total = costs->total};
    if (filter->function.size || filter->library.size) {
        if (costs->libraries.entries.count < 2)
            return true;
        row.cost = costs->libraries.entries.items[1].cost;
    }
    if (filter->function.size) {
        sw_slice key = sw_arena_copy(&job->fleet->text, costliest_key(&costs->functions));
        if (!key.data)
            return false;
        row.function = sw_function_words_of(key);
    }
    add_cost(&job->fleet->chosen, row.cost);
    return SW_VEC_PUSH(&job->rows, row);
}

static sw_cell cell_of(const void *context, size_t position, size_t column)
{
    const gathering *job = context;
    const sw_fleet_row *row = &job->rows.items[position];
    if (column <= SW_FLEET_BY_TOTAL)
        return (sw_cell){.kind = SW_CELL_NUMBER,
                         .number = (long double)(column == SW_FLEET_BY_SELF ? row->cost.self : row->cost.total)};
    if (job->spec->list == SW_FLEET_SERVICES)
        return column == SW_FLEET_BY_NAME ? sw_cell_text(row->service)
                                          : sw_cell_real((double)row->cost.total / (double)row->service_total);
    if (column == SW_FLEET_BY_SERVICES)
        return sw_cell_integer((int64_t)row->services);
    sw_library library;
    (void)sw_library_parse_id(row->library, &library);
    return sw_cell_text(column == SW_FLEET_BY_NAME && library.name.size ? library.name
                                                                        : sw_text(sw_library_kind_names[library.kind]));
}

/* Threads hand services over in any order. */
static int by_name(const void *left, const void *right)
{
    const sw_fleet_row *a = left;
    const sw_fleet_row *b = right;
    int order = sw_slice_compare(a->service, b->service);
    return order ? order : sw_slice_compare(a->library, b->library);
}

sw_status sw_fleet_query(sw_scan *scan, const sw_fleet_spec *spec, sw_fleet *fleet, sw_error *error)
{
    if (spec->list == SW_FLEET_FUNCTIONS)
        return sw_fleet_list_functions(scan, spec, fleet, error);
    gathering job = {.spec = spec, .fleet = fleet};
    sw_fleet_walk walk = {.filter = spec->filter,
                          .take = spec->list == SW_FLEET_LIBRARIES ? add_libraries : add_service,
                          .context = &job};
    sw_list_page page = {0};
    sw_status status = sw_fleet_walk_run(scan, &walk, &fleet->totals, error);
    SW_VEC_SORT(&job.rows, by_name);
    sw_list_rows rows = {&job, job.rows.count, sw_fleet_columns[spec->list], cell_of};
    if (status == SW_OK)
        status = sw_list_page_make(&rows, &spec->listing, &page, error);
    fleet->row_count = page.total;
    for (size_t i = 0; status == SW_OK && i < page.rows.count; i++)
        status = SW_VEC_PUSH(&fleet->rows, job.rows.items[page.rows.items[i]]) ? SW_OK : SW_FAIL_MEMORY(error);
    sw_list_page_free(&page);
    SW_VEC_FREE(&job.rows);
    return status;
}

void sw_fleet_free(sw_fleet *fleet)
{
    SW_VEC_FREE(&fleet->rows);
    SW_VEC_FREE(&fleet->totals.left_out);
    sw_key_set_free(&fleet->libraries);
    sw_arena_free(&fleet->text);
}
