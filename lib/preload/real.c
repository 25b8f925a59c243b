#include "preload/real.h"

#include <dlfcn.h>
#include <pthread.h>

static struct real functions;

static void look_up(void)
{
#define LOOK_UP(name, version) functions.name = dlvsym(RTLD_NEXT, #name, version);
    REAL_FUNCTIONS(LOOK_UP)
}

/* Not a constructor: another library's may run first, and connect. */
const struct real *real(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, look_up);
    return &functions;
}
