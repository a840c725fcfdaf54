/* Functions that take time in proportion to `steps`. The exported ones call a hidden one. */
#include <pthread.h>
#include <string.h>

#define SPIN(steps) for (volatile long i = 0; i < (steps); i++)

void light(long steps) { SPIN(steps); }

static __attribute__((noinline)) void hidden(long steps) { SPIN(3 * steps); }

void both(long steps) { light(steps); hidden(steps); }

static void *threaded(void *steps) { SPIN((long)steps); return 0; }

void in_a_thread(long steps) {
    pthread_t thread;
    pthread_create(&thread, 0, threaded, (void *)steps);
    pthread_join(thread, 0);
}

void copies(long bytes) {
    static char from[1 << 20], to[1 << 20];
    char *volatile source = from, *volatile target = to;
    memcpy(target, source, bytes);
}
