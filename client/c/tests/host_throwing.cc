/* Threads that allocate, load and unload a library, lock and throw, all at once. Usage: host_throwing PLUGIN */
#include "host.h"

#include <dlfcn.h>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace
{

constexpr long work_ms = 250;
std::mutex shared;

NOT_INLINED void throw_from(int depth)
{
    SW_SPAN("unwound");
    std::string owned(100, 'x');
    if (depth > 0)
        throw_from(depth - 1);
    else if (depth == 0)
        throw std::runtime_error(owned);
    STAY_ON_STACK();
}

void throw_and_catch(const char *)
{
    SW_LABEL("work", "throwing");
    try {
        std::lock_guard<std::mutex> held(shared);
        throw_from(3);
        REQUIRE(false);
    } catch (const std::runtime_error &error) {
        REQUIRE(std::string(error.what()).size() == 100);
    }
}

void allocate(const char *)
{
    std::vector<std::vector<char>> blocks;
    for (size_t size = 1; size < 100000; size *= 3)
        blocks.emplace_back(size);
}

void load_and_unload(const char *path)
{
    void *plugin = dlopen(path, RTLD_LAZY);
    REQUIRE(plugin);
    free(reinterpret_cast<void *(*)(size_t)>(dlsym(plugin, "allocate_in_plugin"))(100));
    REQUIRE(dlclose(plugin) == 0);
}

} // namespace

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    sw_profiler *profiler = start_profiler();
    std::vector<std::thread> threads;
    for (auto work : {throw_and_catch, throw_and_catch, allocate, load_and_unload, load_and_unload}) {
        threads.emplace_back([=] {
            while (cpu_ms() < work_ms)
                work(argv[1]);
        });
    }
    for (std::thread &thread : threads)
        thread.join();
    stop_profiler(profiler);
}
