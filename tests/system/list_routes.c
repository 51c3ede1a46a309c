/* Prints the method and path of every route that the server has, so that a test of all of them can miss none. */
#include <stdio.h>

#include "api/route_table.h"

int main(void)
{
    const sw_route *route = NULL;
    for (size_t i = 0; (route = sw_route_at(i)); i++)
        printf("%s %s\n", route->method, route->path);
    return 0;
}
