#include "watcher.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "arguments.h"

/* timeout(1) and other wrappers deliver one request twice: to the process, and to its group. */
#define ECHO_MS 100

enum { WATCH_SIGNALS, WATCH_READER, WATCH_END, WATCH_COUNT };

static struct {
    sigset_t signals;
    struct pollfd watched[WATCH_COUNT];
    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock; /* Keeps the engine open while it is being stopped. */
    hr_engine *engine;
} watcher = {.lock = PTHREAD_MUTEX_INITIALIZER};

void hr_cli_block_signals(void) {
    sigemptyset(&watcher.signals);
    sigaddset(&watcher.signals, SIGINT);
    sigaddset(&watcher.signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &watcher.signals, NULL);
}

static void stop_engine(void) {
    pthread_mutex_lock(&watcher.lock);
    if (watcher.engine != NULL) hr_engine_stop(watcher.engine);
    pthread_mutex_unlock(&watcher.lock);
}

static bool take_signal(void) {
    struct signalfd_siginfo info;
    return read(watcher.watched[WATCH_SIGNALS].fd, &info, sizeof info) > 0;
}

/* It writes nothing, because a stalled terminal or pipe must not keep it from the second signal. */
static void *watch(void *unused) {
    (void)unused;
    bool signalled = false;
    for (;;) {
        if (poll(watcher.watched, WATCH_COUNT, -1) <= 0) continue;
        if (watcher.watched[WATCH_END].revents != 0) return NULL;
        if (watcher.watched[WATCH_READER].revents != 0) {
            watcher.watched[WATCH_READER].fd = -1;
            stop_engine();
        }
        if (!take_signal()) continue;
        if (signalled) _exit(STATUS_FAILED);
        signalled = true;
        stop_engine();
        (void)poll(&watcher.watched[WATCH_END], 1, ECHO_MS);
        while (take_signal()) continue;
    }
}

int hr_cli_watch(hr_engine *engine, bool watch_reader) {
    const int signals = signalfd(-1, &watcher.signals, SFD_NONBLOCK | SFD_CLOEXEC);
    const int end = signals < 0 ? -1 : eventfd(0, EFD_CLOEXEC);
    if (end < 0) return errno;
    watcher.watched[WATCH_END] = (struct pollfd){.fd = end, .events = POLLIN};
    watcher.watched[WATCH_SIGNALS] = (struct pollfd){.fd = signals, .events = POLLIN};
    /* With no events asked for, poll still reports a pipe whose reader has gone. */
    watcher.watched[WATCH_READER] = (struct pollfd){.fd = watch_reader ? STDOUT_FILENO : -1};
    watcher.engine = engine;
    const int error = pthread_create(&watcher.thread, NULL, watch, NULL);
    watcher.has_thread = error == 0;
    return error;
}

void hr_cli_close_engine(hr_engine *engine) {
    pthread_mutex_lock(&watcher.lock);
    watcher.engine = NULL;
    pthread_mutex_unlock(&watcher.lock);
    hr_engine_close(engine);
    if (watcher.has_thread && eventfd_write(watcher.watched[WATCH_END].fd, 1) == 0)
        pthread_join(watcher.thread, NULL);
}
