/* Finished requests wait as plain numbers, grouped by what they share, until they become a batch's spans. */
#include "native.h"

enum {
    FINISHED_MAX = 20000,
    WIRE_LENGTH_PREFIXED = 2
};

/* Of Recording and Span, in schema/recording.proto. */
enum {
    FIELD_SPANS = 230,
    FIELD_TIME = 1,
    FIELD_DURATION = 2,
    FIELD_ID = 6,
    FIELD_CPU = 9,
    FIELD_SELF_WALL = 11,
    FIELD_SELF_CPU = 12,
    FIELD_ATTRIBUTES = 16,
    OWN_FIELD_COUNT = 7
};

typedef struct {
    int64_t count; /* with those that found no room */
    sw_finished_request kept[];
} group;

/* By kind, as a tuple: a bytearray that holds a group. NULL while there is none. */
static PyObject *finished;
static size_t finished_count;

/* The next request is often of the same kind. `finished` holds the group. */
static struct {
    sw_request_kind kind;
    PyObject *key; /* owned, and it holds the objects of the kind */
    PyObject *group;
} latest;

static bool is_latest(const sw_request_kind *kind)
{
    const sw_request_kind *known = &latest.kind;
    return latest.group && kind->thread == known->thread && kind->route == known->route &&
           kind->status == known->status && kind->error_name == known->error_name && kind->in_task == known->in_task &&
           PyUnicode_Compare(kind->method, known->method) == 0;
}

/* Borrowed. */
static PyObject *find_group(const sw_request_kind *kind)
{
    if (is_latest(kind))
        return latest.group;
    /* Making these may run the garbage collector, and so let another thread take all that has finished. */
    PyObject *key = Py_BuildValue("OOOiOO", kind->thread, kind->method, kind->route, kind->status, kind->error_name,
                                  kind->in_task ? Py_True : Py_False);
    PyObject *fresh = key && !finished ? PyDict_New() : NULL;
    if (finished)
        Py_XDECREF(fresh);
    else
        finished = fresh;
    PyObject *found = key && finished ? PyDict_GetItem(finished, key) : NULL;
    if (key && finished && !found) {
        PyObject *made = PyByteArray_FromStringAndSize((const char *)&(group){0}, sizeof(group));
        if (made && PyDict_SetItem(finished, key, made) == 0)
            found = made;
        Py_XDECREF(made);
    }
    latest.kind = *kind;
    latest.group = found;
    Py_XSETREF(latest.key, key);
    return found;
}

bool sw_finished_keep(const sw_request_kind *kind, const sw_finished_request *numbers)
{
    PyObject *bytes = find_group(kind);
    if (!bytes)
        return false;
    ((group *)PyByteArray_AS_STRING(bytes))->count++;
    if (finished_count == FINISHED_MAX)
        return true;
    Py_ssize_t size = PyByteArray_GET_SIZE(bytes);
    if (PyByteArray_Resize(bytes, size + (Py_ssize_t)sizeof *numbers) != 0)
        return false;
    memcpy(PyByteArray_AS_STRING(bytes) + size, numbers, sizeof *numbers);
    finished_count++;
    return true;
}

PyObject *sw_finished_take(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none))
{
    PyObject *taken = finished;
    finished = latest.group = NULL;
    finished_count = 0;
    return taken ? taken : PyDict_New();
}

static size_t put_field(char *out, unsigned field, uint64_t value)
{
    size_t size = sw_varint_put(out, field << 3);
    return size + sw_varint_put(out + size, value);
}

static size_t put_own_fields(char *out, const sw_finished_request *each, int64_t start_ns, uint64_t attributes,
                             bool in_task)
{
    int64_t time_ns = each->start_ns - start_ns;
    size_t size = put_field(out, FIELD_TIME, (uint64_t)(time_ns >= 0 ? 2 * time_ns : -2 * time_ns - 1));
    size += put_field(out + size, FIELD_DURATION, (uint64_t)each->wall_ns);
    size += put_field(out + size, FIELD_ID, (uint64_t)each->id);
    size += put_field(out + size, FIELD_SELF_WALL, (uint64_t)each->self_wall_ns);
    if (!in_task) {
        size += put_field(out + size, FIELD_CPU, (uint64_t)each->cpu_ns);
        size += put_field(out + size, FIELD_SELF_CPU, (uint64_t)each->self_cpu_ns);
    }
    return size + put_field(out + size, FIELD_ATTRIBUTES, attributes);
}

static bool add_span(sw_buffer *out, const char *own, size_t own_size, const char *shared, size_t shared_size)
{
    char head[2 * SW_VARINT_BYTES_MAX];
    size_t size = sw_varint_put(head, FIELD_SPANS << 3 | WIRE_LENGTH_PREFIXED);
    size += sw_varint_put(head + size, own_size + shared_size);
    return sw_buffer_add(out, head, size, SIZE_MAX) && sw_buffer_add(out, own, own_size, SIZE_MAX) &&
           sw_buffer_add(out, shared, shared_size, SIZE_MAX);
}

PyObject *sw_finished_encode(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *bytes;
    long long start_ns;
    const char *shared;
    Py_ssize_t shared_size;
    int in_task;
    unsigned long long common;
    PyObject *with_trace;
    if (!PyArg_ParseTuple(arguments, "YLy#pKO", &bytes, &start_ns, &shared, &shared_size, &in_task, &common,
                          &with_trace))
        return NULL;
    const group *requests = (const group *)PyByteArray_AS_STRING(bytes);
    size_t kept = ((size_t)PyByteArray_GET_SIZE(bytes) - sizeof *requests) / sizeof *requests->kept;
    sw_buffer spans = {0};
    bool is_fine = true;
    for (const sw_finished_request *each = requests->kept; is_fine && each < requests->kept + kept; each++) {
        uint64_t attributes = common;
        if (*each->trace_id) {
            PyObject *number = PyObject_CallFunction(with_trace, "s#", each->trace_id, (Py_ssize_t)SW_TRACE_ID_DIGITS);
            attributes = number ? PyLong_AsUnsignedLongLong(number) : 0;
            Py_XDECREF(number);
            is_fine = !PyErr_Occurred();
        }
        char own[OWN_FIELD_COUNT * 2 * SW_VARINT_BYTES_MAX];
        size_t size = put_own_fields(own, each, start_ns, attributes, in_task);
        is_fine = is_fine && (add_span(&spans, own, size, shared, (size_t)shared_size) || PyErr_NoMemory());
    }
    PyObject *result = is_fine ? Py_BuildValue("y#nL", spans.data ? spans.data : "", (Py_ssize_t)spans.size,
                                               (Py_ssize_t)kept, (long long)requests->count)
                               : NULL;
    free(spans.data);
    return result;
}
