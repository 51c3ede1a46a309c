#include "native.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/uio.h>

pthread_mutex_t sw_lock = PTHREAD_MUTEX_INITIALIZER;

bool sw_buffer_add(sw_buffer *buffer, const void *data, size_t size, size_t size_max)
{
    size_t needed = buffer->size + size;
    if (needed > size_max)
        return false;
    if (needed > buffer->capacity) {
        char *grown = realloc(buffer->data, 2 * needed);
        if (!grown)
            return false;
        buffer->data = grown;
        buffer->capacity = 2 * needed;
    }
    if (size)
        memcpy(buffer->data + buffer->size, data, size);
    buffer->size = needed;
    return true;
}

size_t sw_varint_put(char *out, uint64_t value)
{
    size_t size = 0;
    for (; value > 127; value >>= 7)
        out[size++] = (char)(value | 128);
    out[size++] = (char)value;
    return size;
}

int64_t sw_clock_ns(clockid_t clock)
{
    struct timespec time;
    return clock_gettime(clock, &time) == 0 ? time.tv_sec * SW_SECOND + time.tv_nsec : -1;
}

bool sw_peek(void *to, const void *from, size_t size)
{
    struct iovec local = {to, size};
    struct iovec remote = {(void *)from, size};
    return from && process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == (ssize_t)size;
}

void sw_bell_ring(atomic_int *bell)
{
    atomic_store(bell, 1);
    syscall(SYS_futex, bell, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

void sw_bell_wait(atomic_int *bell, int64_t timeout_ns)
{
    struct timespec timeout = {timeout_ns / SW_SECOND, timeout_ns % SW_SECOND};
    if (timeout_ns > 0)
        syscall(SYS_futex, bell, FUTEX_WAIT_PRIVATE, 0, &timeout, NULL, 0);
    atomic_store(bell, 0);
}
