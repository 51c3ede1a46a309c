#include "query/inventory/releases.h"

#include <ctype.h>

#include "model/crash_words.h"

/* "1.4.2-rc1+7" of "shop@v1.4.2-rc1+7". */
static const char *number_in(sw_slice version)
{
    const char *at = strrchr((const char *)version.data, '@');
    at = at ? at + 1 : (const char *)version.data;
    return at + (*at == 'v' || *at == 'V');
}

static bool is_numbered(sw_slice version)
{
    const char *number = number_in(version);
    size_t digits = strspn(number, "0123456789");
    return digits > 0 && number[digits] == '.';
}

/* A version with a suffix such as "-rc1" comes before the same without. */
static int compare_numbers(const char *a, const char *b)
{
    while (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)) {
        a += strspn(a, "0");
        b += strspn(b, "0");
        size_t a_digits = strspn(a, "0123456789");
        size_t b_digits = strspn(b, "0123456789");
        int order = a_digits != b_digits ? SW_ORDER(a_digits, b_digits) : memcmp(a, b, a_digits);
        if (order)
            return order;
        a += a_digits + (a[a_digits] == '.');
        b += b_digits + (b[b_digits] == '.');
    }
    int a_rank = isdigit((unsigned char)*a) ? 2 : (!*a || *a == '+');
    int b_rank = isdigit((unsigned char)*b) ? 2 : (!*b || *b == '+');
    return a_rank != b_rank ? SW_ORDER(a_rank, b_rank) : strverscmp(a, b);
}

bool sw_releases_add(sw_releases *releases, sw_slice labels, uint32_t *number)
{
    sw_slice version = sw_labels_find(labels, sw_text(SW_VERSION_LABEL));
    *number = 0;
    if (version.size == 0)
        return true;
    size_t position = sw_key_set_add(&releases->versions, version);
    if (position == SW_NO_KEY || !SW_VEC_EXTEND(&releases->all, position + 1))
        return false;
    sw_release *release = &releases->all.items[position];
    if (!release->version.data) {
        release->version = releases->versions.keys.items[position];
        releases->goes_by_arrival |= !is_numbered(release->version);
    }
    *number = (uint32_t)position + 1;
    return true;
}

typedef struct {
    sw_releases *releases;
    bool is_selection;
} survey;

/* Segments come in order of arrival, so most of them have nothing new, and their uploads are not read. */
static bool has_news(void *context, sw_slice labels)
{
    const survey *job = context;
    sw_slice version = sw_labels_find(labels, sw_text(SW_VERSION_LABEL));
    size_t position = sw_key_set_find(&job->releases->versions, version);
    if (position == SW_NO_KEY)
        return version.size > 0;
    const sw_release *release = &job->releases->all.items[position];
    return job->is_selection ? !release->is_selected : release->first_number == 0;
}

static sw_status survey_upload(void *context, sw_visit *visit, sw_error *error)
{
    const survey *job = context;
    uint32_t number = 0;
    if (job->is_selection && !visit->counts)
        return SW_OK;
    if (!sw_releases_add(job->releases, visit->labels, &number))
        return SW_FAIL_MEMORY(error);
    sw_release *release = &job->releases->all.items[number - 1];
    if (job->is_selection)
        release->is_selected = true;
    else if (release->first_number == 0)
        release->first_number = visit->upload->number;
    return SW_OK;
}

sw_status sw_releases_survey(sw_releases *releases, sw_scan *scan, bool is_selection, sw_error *error)
{
    survey job = {releases, is_selection};
    return sw_scan_run(
        scan, &(sw_pass){.context = &job, .uncounted = true, .wants_series = has_news, .upload = survey_upload}, error);
}

int sw_releases_compare(const sw_releases *releases, uint32_t a, uint32_t b)
{
    const sw_release *left = &releases->all.items[a - 1];
    const sw_release *right = &releases->all.items[b - 1];
    int order = releases->goes_by_arrival ? SW_ORDER(left->first_number, right->first_number)
                                          : compare_numbers(number_in(left->version), number_in(right->version));
    return order ? order : sw_slice_compare(left->version, right->version);
}

uint32_t sw_releases_newest(const sw_releases *releases)
{
    uint32_t newest = 0;
    for (uint32_t number = 1; number <= releases->all.count; number++) {
        if (releases->all.items[number - 1].is_selected &&
            (!newest || sw_releases_compare(releases, number, newest) > 0))
            newest = number;
    }
    return newest;
}

void sw_releases_free(sw_releases *releases)
{
    sw_key_set_free(&releases->versions);
    SW_VEC_FREE(&releases->all);
}
