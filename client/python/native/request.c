/* The part of the middleware that runs for every request. In Python it would add a tenth to a trivial one.
 *
 * One object is the request's scope, the body that a WSGI server gets, and, bound to the server's start_response or
 * send, the one that the application gets. It does not hold the server's: contexts keep a request long after its end,
 * and would keep all of the server's state for it too.
 * All that is rare, such as an error, goes to methods of the subclass in _requests.py.
 * Everything here needs the GIL. */
#include "native.h"

#include <structmember.h>

enum {
    TRACEPARENT_SIZE = 55,
    INTERNAL_ERROR = 500
};

typedef struct {
    PyObject head;
    PyObject *inbox, *source, *find_route, *thread, *body, *chunks, *outer, *method, *route, *trace_id, *error;
    long long id, start_ns, start_cpu_ns, children_wall_ns, children_cpu_ns;
    unsigned long ident;
    int status;
    char in_task;
} request;

#define NAMES(X)                               \
    X(key, "stackwell.request")                \
    X(unmatched, "(unmatched)")                \
    X(other, "OTHER")                          \
    X(wsgi_method, "REQUEST_METHOD")           \
    X(wsgi_traceparent, "HTTP_TRACEPARENT")    \
    X(file_wrapper, "wsgi.file_wrapper")       \
    X(method, "method")                        \
    X(headers, "headers")                      \
    X(status, "status")                        \
    X(span_ids, "span_ids")                    \
    X(fileno, "fileno")                        \
    X(close, "close")                          \
    X(opentelemetry, "opentelemetry.trace")    \
    X(ask_opentelemetry, "_ask_opentelemetry") \
    X(adopt, "_adopt")                         \
    X(fail, "_fail")
#define DECLARE(member, text) PyObject *member;
static struct {
    NAMES(DECLARE)
} names;

bool sw_is_recording;

/* The library's own failure must not become the request's. Steals the result. */
static void ignore(PyObject *result)
{
    if (!result)
        PyErr_Clear();
    Py_XDECREF(result);
}

static PyObject *own(PyObject *object)
{
    Py_XINCREF(object);
    return object;
}

static PyObject *known_method(PyObject *given)
{
    static const char *const known[] = {"GET",   "POST",    "PUT",     "DELETE", "HEAD",
                                        "PATCH", "OPTIONS", "CONNECT", "TRACE",  "QUERY"};
    for (size_t at = 0; given && PyUnicode_CheckExact(given) && at < sizeof known / sizeof *known; at++)
        if (PyUnicode_CompareWithASCIIString(given, known[at]) == 0)
            return given;
    return names.other;
}

/* A header is the version, the trace, the parent and the flags, in lower-case hex with dashes between. */
static void read_traceparent(request *self, const char *text, Py_ssize_t size)
{
    static const char hex[] = "0123456789abcdef";
    if (size >= TRACEPARENT_SIZE && strspn(text, hex) == 2 && text[2] == '-' && strncmp(text, "ff", 2) != 0 &&
        strspn(text + 3, hex) == SW_TRACE_ID_DIGITS && strspn(text + 3, "0") < SW_TRACE_ID_DIGITS && text[35] == '-')
        Py_XSETREF(self->trace_id, PyUnicode_FromStringAndSize(text + 3, SW_TRACE_ID_DIGITS));
}

static void find_traceparent(request *self)
{
    PyObject *found = PyDict_GetItem(self->source, self->in_task ? names.headers : names.wsgi_traceparent);
    if (found && PyUnicode_Check(found) && PyUnicode_IS_ASCII(found))
        read_traceparent(self, PyUnicode_DATA(found), PyUnicode_GET_LENGTH(found));
    if (!found || !(PyList_Check(found) || PyTuple_Check(found)))
        return;
    for (Py_ssize_t at = 0; at < PySequence_Fast_GET_SIZE(found); at++) {
        PyObject *header = PySequence_Fast_GET_ITEM(found, at);
        if (!(PyTuple_Check(header) || PyList_Check(header)) || PySequence_Fast_GET_SIZE(header) != 2)
            continue;
        PyObject **pair = PySequence_Fast_ITEMS(header);
        if (PyBytes_Check(pair[0]) && PyBytes_Check(pair[1]) && strcmp(PyBytes_AS_STRING(pair[0]), "traceparent") == 0)
            read_traceparent(self, PyBytes_AS_STRING(pair[1]), PyBytes_GET_SIZE(pair[1]));
    }
}

static PyObject *begin(PyObject *subclass, PyObject *const *given, Py_ssize_t count)
{
    if (count != 5 || !PyDict_Check(given[1]))
        return PyErr_Format(PyExc_TypeError, "a request needs five arguments, and a dict as its environ or scope");
    PyTypeObject *type = (PyTypeObject *)subclass;
    bool in_task = given[4] == Py_True;
    request *self = (request *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    self->inbox = own(given[0]);
    self->source = own(given[1]);
    self->find_route = own(given[2]);
    self->thread = own(given[3]);
    self->in_task = (char)in_task;
    self->ident = PyThread_get_thread_ident();
    self->method = own(known_method(PyDict_GetItem(self->source, in_task ? names.method : names.wsgi_method)));
    find_traceparent(self);
    PyObject *ids = PyObject_GetAttr(self->inbox, names.span_ids);
    PyObject *id = ids && PyIter_Check(ids) ? PyIter_Next(ids) : NULL;
    self->id = id ? PyLong_AsLongLong(id) : 0;
    Py_XDECREF(ids);
    ignore(id);
    PyObject *outer = sw_tags_current();
    if (outer && outer != Py_None)
        ignore(PyObject_CallMethodOneArg(&self->head, names.adopt, outer));
    ignore(outer);
    if (PyDict_SetItem(self->source, names.key, Py_True) != 0 || !sw_tags_enter(&self->head))
        PyErr_Clear();
    self->start_cpu_ns = in_task ? 0 : sw_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    self->start_ns = sw_clock_ns(CLOCK_MONOTONIC);
    return &self->head;
}

static void find_route(request *self)
{
    if (self->route || !self->source)
        return;
    PyObject *route = PyObject_CallOneArg(self->find_route, self->source);
    if (route && PyUnicode_CheckExact(route) && PyUnicode_GET_LENGTH(route))
        Py_XSETREF(self->route, own(route));
    ignore(route);
}

static PyObject *exception_being_handled(void)
{
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
    PyErr_GetExcInfo(&type, &value, &traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return value ? value : own(Py_None);
}

static int status_in(PyObject *first)
{
    if (PyUnicode_Check(first) && PyUnicode_KIND(first) == PyUnicode_1BYTE_KIND)
        return (int)strtol(PyUnicode_DATA(first), NULL, 10);
    PyObject *status = PyDict_Check(first) ? PyDict_GetItem(first, names.status) : NULL;
    int overflow;
    return status && PyLong_Check(status) ? (int)PyLong_AsLongAndOverflow(status, &overflow) : 0;
}

/* The answer names the variable that holds OpenTelemetry's context. While that is empty, there is no need to ask. */
static void ask_opentelemetry(PyObject *object)
{
    static PyObject *variable;
    PyObject *context = NULL;
    if (variable ? PyContextVar_Get(variable, NULL, &context) == 0 && context && PyObject_Length(context) > 0
                 : PyDict_GetItem(PyImport_GetModuleDict(), names.opentelemetry) != NULL) {
        PyObject *answer = PyObject_CallMethodNoArgs(object, names.ask_opentelemetry);
        if (!variable && answer && PyContextVar_CheckExact(answer))
            variable = own(answer);
        Py_XDECREF(answer);
    }
    Py_XDECREF(context);
    PyErr_Clear();
}

/* As the response starts, the framework still has its route, and perhaps its exception, at hand. */
static PyObject *respond(PyObject *object, PyObject *arguments, PyObject *keywords)
{
    request *self = (request *)object;
    Py_ssize_t count = PyTuple_GET_SIZE(arguments);
    if (!count)
        return PyErr_Format(PyExc_TypeError, "the first argument is the server's start_response or send");
    PyObject **given = PySequence_Fast_ITEMS(arguments);
    int status = self->inbox && count > 1 ? status_in(given[1]) : 0;
    if (status > 0) {
        self->status = status;
        find_route(self);
        if (status == INTERNAL_ERROR) {
            if (!self->error)
                self->error = exception_being_handled();
            ignore(PyObject_CallMethodOneArg(object, names.fail, Py_None));
        }
        if (!self->trace_id)
            ask_opentelemetry(object);
    }
    return PyObject_VectorcallDict(given[0], given + 1, (size_t)count - 1, keywords);
}

/* `escaped` is the exception that left the application, or None. */
static PyObject *end(PyObject *object, PyObject *escaped)
{
    request *self = (request *)object;
    if (!self->inbox)
        Py_RETURN_NONE;
    int64_t wall_ns = sw_clock_ns(CLOCK_MONOTONIC) - self->start_ns;
    int64_t cpu_ns = self->in_task ? 0 : sw_clock_ns(CLOCK_THREAD_CPUTIME_ID) - self->start_cpu_ns;
    sw_finished_request numbers = {self->start_ns,
                                   self->id,
                                   wall_ns,
                                   Py_MAX(0, wall_ns - self->children_wall_ns),
                                   Py_MAX(0, cpu_ns),
                                   Py_MAX(0, cpu_ns - self->children_cpu_ns),
                                   {0}};
    Py_CLEAR(self->inbox);
    find_route(self);
    if (!self->route)
        self->route = own(names.unmatched);
    PyObject *error_name = escaped != Py_None || self->status == INTERNAL_ERROR
                               ? PyObject_CallMethodOneArg(object, names.fail, escaped)
                               : NULL;
    PyErr_Clear();
    if (self->trace_id && PyUnicode_Check(self->trace_id) && PyUnicode_GET_LENGTH(self->trace_id) == SW_TRACE_ID_DIGITS)
        memcpy(numbers.trace_id, PyUnicode_DATA(self->trace_id), SW_TRACE_ID_DIGITS);
    sw_request_kind kind = {self->thread, self->method, self->route, error_name ? error_name : Py_None,
                            self->status, self->in_task};
    if (sw_is_recording && !sw_finished_keep(&kind, &numbers))
        PyErr_Clear();
    Py_XDECREF(error_name);
    if (!sw_tags_restore(self->outer) || PyDict_DelItem(self->source, names.key) != 0)
        PyErr_Clear();
    Py_CLEAR(self->source);
    Py_CLEAR(self->error);
    Py_RETURN_NONE;
}

/* Ends the request with the exception that is being raised, and goes on raising it. */
static PyObject *end_raising(PyObject *object)
{
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    if (traceback)
        PyException_SetTraceback(value, traceback);
    ignore(end(object, value));
    PyErr_Restore(type, value, traceback);
    return NULL;
}

static PyObject *serve_wsgi(PyObject *object, PyObject *const *given, Py_ssize_t count)
{
    if (count != 2)
        return PyErr_Format(PyExc_TypeError, "serve_wsgi needs the application and start_response");
    request *self = (request *)object;
    PyObject *start_response = PyMethod_New(object, given[1]);
    PyObject *body = start_response ? PyObject_CallFunctionObjArgs(given[0], self->source, start_response, NULL) : NULL;
    Py_XDECREF(start_response);
    if (!body)
        return end_raising(object);
    /* Servers treat lists and files specially, and no code of the application's is left to run in them. */
    if (!self->source || PyList_CheckExact(body) || PyTuple_CheckExact(body) ||
        (PyObject *)Py_TYPE(body) == PyDict_GetItem(self->source, names.file_wrapper) ||
        PyObject_HasAttr(body, names.fileno)) {
        ignore(end(object, Py_None));
        return body;
    }
    Py_XSETREF(self->body, body);
    return own(object);
}

static PyObject *next_chunk(PyObject *object)
{
    request *self = (request *)object;
    if (!self->chunks)
        self->chunks = PyObject_GetIter(self->body ? self->body : Py_None);
    PyObject *chunk = self->chunks ? PyIter_Next(self->chunks) : NULL;
    if (!chunk && PyErr_Occurred())
        return end_raising(object);
    if (!chunk)
        ignore(end(object, Py_None));
    return chunk;
}

static PyObject *close_body(PyObject *object, PyObject *Py_UNUSED(none))
{
    request *self = (request *)object;
    PyObject *body = self->body;
    self->body = NULL;
    PyObject *result =
        body && PyObject_HasAttr(body, names.close) ? PyObject_CallMethodNoArgs(body, names.close) : own(Py_None);
    Py_XDECREF(body);
    if (!result)
        return end_raising(object);
    Py_CLEAR(self->chunks);
    ignore(end(object, Py_None));
    return result;
}

static int traverse(PyObject *object, visitproc visit, void *arg)
{
    for (PyObject **each = &((request *)object)->inbox; each <= &((request *)object)->error; each++)
        Py_VISIT(*each);
    return 0;
}

static int clear(PyObject *object)
{
    for (PyObject **each = &((request *)object)->inbox; each <= &((request *)object)->error; each++)
        Py_CLEAR(*each);
    return 0;
}

static void destroy(PyObject *object)
{
    PyObject_GC_UnTrack(object);
    clear(object);
    Py_TYPE(object)->tp_free(object);
}

bool sw_requests_init(PyObject *module)
{
    static PyMethodDef methods[] = {{"begin", (PyCFunction)(void (*)(void))begin, METH_FASTCALL | METH_CLASS, NULL},
                                    {"serve_wsgi", (PyCFunction)(void (*)(void))serve_wsgi, METH_FASTCALL, NULL},
                                    {"close", close_body, METH_NOARGS, NULL},
                                    {"end", end, METH_O, NULL},
                                    {0}};
    static PyMemberDef members[] = {{"_open_in", T_OBJECT, offsetof(request, inbox), READONLY, NULL},
                                    {"_source", T_OBJECT, offsetof(request, source), READONLY, NULL},
                                    {"_find_route", T_OBJECT, offsetof(request, find_route), READONLY, NULL},
                                    {"_body", T_OBJECT, offsetof(request, body), READONLY, NULL},
                                    {"_outer", T_OBJECT, offsetof(request, outer), 0, NULL},
                                    {"_in_task", T_BOOL, offsetof(request, in_task), READONLY, NULL},
                                    {"thread", T_OBJECT, offsetof(request, thread), READONLY, NULL},
                                    {"method", T_OBJECT, offsetof(request, method), READONLY, NULL},
                                    {"route", T_OBJECT, offsetof(request, route), 0, NULL},
                                    {"trace_id", T_OBJECT, offsetof(request, trace_id), 0, NULL},
                                    {"error", T_OBJECT, offsetof(request, error), 0, NULL},
                                    {"status", T_INT, offsetof(request, status), 0, NULL},
                                    {"id", T_LONGLONG, offsetof(request, id), READONLY, NULL},
                                    {"ident", T_ULONG, offsetof(request, ident), READONLY, NULL},
                                    {"children_wall_ns", T_LONGLONG, offsetof(request, children_wall_ns), 0, NULL},
                                    {"children_cpu_ns", T_LONGLONG, offsetof(request, children_cpu_ns), 0, NULL},
                                    {0}};
    static PyTypeObject type = {.ob_base = {PyObject_HEAD_INIT(NULL) 0},
                                .tp_name = "stackwell._native.RequestBase",
                                .tp_basicsize = sizeof(request),
                                .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
                                .tp_dealloc = destroy,
                                .tp_traverse = traverse,
                                .tp_clear = clear,
                                .tp_call = respond,
                                .tp_iter = PyObject_SelfIter,
                                .tp_iternext = next_chunk,
                                .tp_methods = methods,
                                .tp_members = members};
#define INTERN(member, text) names.member = PyUnicode_InternFromString(text);
    NAMES(INTERN)
    return !PyErr_Occurred() && PyModule_AddType(module, &type) == 0;
}
