/* What Python calls. stackwell/_native.pyi describes each function. */
#include "native.h"

#include <malloc.h>

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *command;
    const char *preface;
    Py_ssize_t command_size;
    Py_ssize_t preface_size;
    if (!PyArg_ParseTuple(arguments, "y#y#", &command, &command_size, &preface, &preface_size))
        return NULL;
    pthread_mutex_lock(&sw_lock);
    sw_rescue_prepare(command, (size_t)command_size, preface, (size_t)preface_size);
    pthread_mutex_unlock(&sw_lock);
    sw_exit_cancel();
    errno = sw_sampler_start();
    if (errno)
        return PyErr_Format(PyExc_OSError, "sampling needs a thread and process_vm_readv: %s", strerror(errno));
    Py_RETURN_NONE;
}

static PyObject *stop(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none))
{
    sw_ending_release();
    sw_is_recording = false;
    sw_heap_stop();
    sw_sampler_stop();
    Py_RETURN_NONE;
}

static PyObject *set_periods(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    long long period_ns;
    long long heap_bytes;
    if (!PyArg_ParseTuple(arguments, "LL", &period_ns, &heap_bytes))
        return NULL;
    sw_is_recording = period_ns != 0;
    sw_sampler_set_period(period_ns);
    sw_heap_set_period(heap_bytes);
    Py_RETURN_NONE;
}

/* Frees the buffer. */
static PyObject *bytes_of(sw_buffer buffer)
{
    PyObject *bytes = PyBytes_FromStringAndSize(buffer.data, (Py_ssize_t)buffer.size);
    free(buffer.data);
    return bytes;
}

static PyObject *take(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    int settle;
    PyObject *scopes;
    if (!PyArg_ParseTuple(arguments, "pO!", &settle, &PyDict_Type, &scopes))
        return NULL;
    pthread_mutex_lock(&sw_lock);
    sw_harvest harvest = sw_sampler_take(settle);
    pthread_mutex_unlock(&sw_lock);
    if (!sw_tags_collect(scopes)) {
        free(harvest.rows.data);
        return NULL;
    }
    return Py_BuildValue("NLLLL", bytes_of(harvest.rows), (long long)harvest.dropped, (long long)harvest.process_ns,
                         (long long)harvest.sampler_ns, (long long)harvest.rescued_ns);
}

static PyObject *function_record(PyObject *Py_UNUSED(module), PyObject *number)
{
    size_t offset = PyLong_AsSize_t(number);
    if (PyErr_Occurred())
        return NULL;
    sw_buffer copy = {0};
    uint32_t size;
    pthread_mutex_lock(&sw_lock);
    if (offset < sw_functions.size && sizeof size <= sw_functions.size - offset) {
        memcpy(&size, sw_functions.data + offset, sizeof size);
        sw_buffer_add(&copy, sw_functions.data + offset, size, sw_functions.size - offset);
    }
    pthread_mutex_unlock(&sw_lock);
    return bytes_of(copy);
}

static PyObject *first_step(PyObject *Py_UNUSED(module), PyObject *coroutine)
{
    PyObject *result = NULL;
#if PY_VERSION_HEX >= 0x030A0000
    if (PyIter_Send(coroutine, Py_None, &result) == PYGEN_RETURN) {
        Py_DECREF(result);
#else
    result = PyObject_CallMethod(coroutine, "send", "O", Py_None);
    if (!result && PyErr_ExceptionMatches(PyExc_StopIteration)) {
        PyErr_Clear();
#endif
        Py_RETURN_NONE;
    }
    return result ? Py_BuildValue("(N)", result) : NULL;
}

static PyObject *live_rows(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none))
{
    return bytes_of(sw_heap_live_rows());
}

static PyObject *heap_bytes(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none))
{
    char *report = NULL;
    size_t report_size = 0;
    FILE *out = open_memstream(&report, &report_size);
    if (!out)
        return PyErr_NoMemory();
    sw_heap_write_statistics(out);
    size_t bytes = 0;
    const char *line = fclose(out) == 0 ? strstr(report, "# bytes in allocated blocks") : NULL;
    for (; line && *line && *line != '\n'; line++)
        if (*line >= '0' && *line <= '9')
            bytes = 10 * bytes + (size_t)(*line - '0');
    free(report);
#if __GLIBC__ > 2 || __GLIBC_MINOR__ >= 33
    PyThreadState *state = PyEval_SaveThread();
    struct mallinfo2 large = mallinfo2();
    PyEval_RestoreThread(state);
    bytes += large.uordblks + large.hblkhd;
#endif
    return PyLong_FromSize_t(bytes);
}

static PyObject *leave_thread(PyObject *Py_UNUSED(module), PyObject *is_own)
{
    sw_sampler_leave_thread(is_own == Py_True);
    Py_RETURN_NONE;
}

static PyObject *set_collecting(PyObject *Py_UNUSED(module), PyObject *collecting)
{
    sw_sampler_set_collecting(collecting == Py_True);
    Py_RETURN_NONE;
}

static PyObject *wait_for_wake(PyObject *Py_UNUSED(module), PyObject *timeout)
{
    long long timeout_ns = PyLong_AsLongLong(timeout);
    if (PyErr_Occurred())
        return NULL;
    PyThreadState *state = PyEval_SaveThread();
    sw_bell_wait(&sw_recorder_bell, timeout_ns);
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static PyObject *wake(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none))
{
    sw_bell_ring(&sw_recorder_bell);
    Py_RETURN_NONE;
}

static PyObject *guard_signal(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    int number;
    if (!PyArg_ParseTuple(arguments, "i", &number))
        return NULL;
    sw_ending_guard(number);
    Py_RETURN_NONE;
}

static PyObject *expect_stop(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none))
{
    sw_ending_expect_stop();
    Py_RETURN_NONE;
}

static PyObject *is_ending(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none))
{
    return PyBool_FromLong(sw_ending_signal);
}

static PyObject *varints(PyObject *Py_UNUSED(module), PyObject *values)
{
    PyObject *sequence = PySequence_Fast(values, "varints() needs numbers");
    if (!sequence)
        return NULL;
    Py_ssize_t count = PySequence_Fast_GET_SIZE(sequence);
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, count * SW_VARINT_BYTES_MAX);
    Py_ssize_t size = 0;
    for (Py_ssize_t at = 0; bytes && at < count; at++) {
        unsigned long long value = PyLong_AsUnsignedLongLong(PySequence_Fast_GET_ITEM(sequence, at));
        if (value == ULLONG_MAX && PyErr_Occurred()) {
            Py_CLEAR(bytes);
            break;
        }
        size += (Py_ssize_t)sw_varint_put(PyBytes_AS_STRING(bytes) + size, value);
    }
    Py_DECREF(sequence);
    return bytes && _PyBytes_Resize(&bytes, size) == 0 ? bytes : NULL;
}

static void before_fork(void)
{
    pthread_mutex_lock(&sw_lock);
}

static void after_fork_in_parent(void)
{
    pthread_mutex_unlock(&sw_lock);
}

/* The sampled blocks stay: the child has them too. */
static void after_fork_in_child(void)
{
    sw_is_recording = false;
    sw_ending_signal = 0;
    sw_ending_release();
    sw_heap_set_period(0);
    sw_sampler_reset();
    sw_rescue_forget();
    pthread_mutex_unlock(&sw_lock);
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyMethodDef methods[] = {
        {"start", start, METH_VARARGS, NULL},
        {"stop", stop, METH_NOARGS, NULL},
        {"set_periods", set_periods, METH_VARARGS, NULL},
        {"take", take, METH_VARARGS, NULL},
        {"function_record", function_record, METH_O, NULL},
        {"first_step", first_step, METH_O, NULL},
        {"take_requests", sw_finished_take, METH_NOARGS, NULL},
        {"encode_requests", sw_finished_encode, METH_VARARGS, NULL},
        {"live_rows", live_rows, METH_NOARGS, NULL},
        {"heap_bytes", heap_bytes, METH_NOARGS, NULL},
        {"leave_thread", leave_thread, METH_O, NULL},
        {"set_collecting", set_collecting, METH_O, NULL},
        {"wait", wait_for_wake, METH_O, NULL},
        {"wake", wake, METH_NOARGS, NULL},
        {"guard_signal", guard_signal, METH_VARARGS, NULL},
        {"expect_stop", expect_stop, METH_NOARGS, NULL},
        {"is_ending", is_ending, METH_NOARGS, NULL},
        {"report_at_exit", sw_exit_prepare, METH_VARARGS, NULL},
        {"varints", varints, METH_O, NULL},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "stackwell._native", .m_size = -1,
                                     .m_methods = methods};
    PyObject *module = PyModule_Create(&definition);
    if (!module || !sw_functions_init() || !sw_tags_init(module) || !sw_requests_init(module)) {
        Py_XDECREF(module);
        return NULL;
    }
    errno = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    if (errno) {
        Py_DECREF(module);
        return PyErr_SetFromErrno(PyExc_OSError);
    }
    return module;
}
