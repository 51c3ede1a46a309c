/* Built into small ELF files that seed the targets which read one: nested inlined calls, a cold part, a frame of
 * varying size, and mangled names. */
int outside(int value);
_Noreturn void give_up(void) __attribute__((cold));
int measure(int count) __asm__("_ZN4shop7measureEi");
int total(int count) __asm__("_RNvCs1234_4shop5total");

static inline int twice(int value)
{
    return outside(value) * 2;
}

static inline int step(int value)
{
    if (value < 0)
        give_up();
    return twice(value) + twice(value + 1);
}

int measure(int count)
{
    int *cells = __builtin_alloca((unsigned)count * sizeof *cells);
    for (int i = 0; i < count; i++)
        cells[i] = step(i);
    return count > 0 ? cells[outside(count) & 1 ? 0 : count - 1] : 0;
}

int total(int count)
{
    return step(count) + measure(count);
}
