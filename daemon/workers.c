#include "workers.h"

#include "loop.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

#define IDLE_WORKERS_MAX 8
#define STACK_SIZE ((size_t)512 * 1024)
#define INTERRUPT_SIGNAL SIGUSR1
#define INTERRUPT_AGAIN_MS 20

struct worker {
    struct worker *prev, *next;
    pthread_t thread;
    sem_t wake;
    struct job *job; /* NULL on waking means exit */
};

struct errand {
    struct job job;
    void (*function)(void *);
    void *arg;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct worker *idle, *busy;
static unsigned idle_count;
static _Atomic(struct job *) finished;

static unsigned active_jobs;
static int wake_fd = -1;
static struct event wake_event, interrupt_timer;

/* Returns whether the worker is still wanted. */
static bool finish(struct worker *worker, bool can_wait)
{
    struct job *job = worker->job;

    pthread_mutex_lock(&lock);
    bool stays = idle_count < IDLE_WORKERS_MAX;
    bool wakes_loop = !can_wait || job->is_interrupted;

    worker->job = NULL;
    job->worker = NULL;
    job->next = finished;
    finished = job;
    DL_DELETE(busy, worker);
    if (stays) {
        DL_PREPEND(idle, worker);
        idle_count++;
    }
    if (wakes_loop)
        eventfd_write(wake_fd, 1);
    pthread_mutex_unlock(&lock);
    return stays;
}

static void *work(void *arg)
{
    struct worker *worker = arg;

    do {
        while (sem_wait(&worker->wake) < 0)
            continue;
        if (!worker->job)
            return NULL;
    } while (finish(worker, worker->job->run(worker->job)));
    pthread_detach(pthread_self());
    free(worker);
    return NULL;
}

static struct worker *worker_new(void)
{
    struct worker *worker = calloc(1, sizeof(*worker));
    pthread_attr_t attributes;

    if (!worker)
        return NULL;
    sem_init(&worker->wake, 0, 0);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int error = pthread_create(&worker->thread, &attributes, work, worker);
    pthread_attr_destroy(&attributes);
    if (error) {
        free(worker);
        errno = error;
        return NULL;
    }
    return worker;
}

static struct worker *take_idle(void)
{
    pthread_mutex_lock(&lock);
    struct worker *worker = idle;
    if (worker) {
        DL_DELETE(idle, worker);
        idle_count--;
    }
    pthread_mutex_unlock(&lock);
    return worker;
}

int job_start(struct job *job)
{
    struct worker *worker = take_idle();

    if (!worker)
        worker = worker_new();
    if (!worker)
        return -1;
    active_jobs++;
    job->is_active = true;
    job->is_interrupted = false;
    job->worker = worker;
    pthread_mutex_lock(&lock);
    worker->job = job;
    DL_APPEND(busy, worker);
    pthread_mutex_unlock(&lock);
    sem_post(&worker->wake);
    return 0;
}

/* A signal that lands just before the call is lost, so it is sent until the job returns. */
static void interrupt_again(int fd, short what, void *arg)
{
    struct worker *worker;

    pthread_mutex_lock(&lock);
    DL_FOREACH(busy, worker) {
        if (worker->job->is_interrupted) {
            pthread_kill(worker->thread, INTERRUPT_SIGNAL);
            timer_ensure(&interrupt_timer, INTERRUPT_AGAIN_MS);
        }
    }
    pthread_mutex_unlock(&lock);
}

void job_interrupt(struct job *job)
{
    pthread_mutex_lock(&lock);
    job->is_interrupted = true;
    /*
     * A call that is making progress may finish: a TCP connect cut short can break a siw listener.
     */
    if (job->worker)
        timer_ensure(&interrupt_timer, INTERRUPT_AGAIN_MS);
    else
        eventfd_write(wake_fd, 1);
    pthread_mutex_unlock(&lock);
}

void workers_reap(void)
{
    if (!finished)
        return;
    pthread_mutex_lock(&lock);
    struct job *job = atomic_exchange(&finished, NULL);
    pthread_mutex_unlock(&lock);

    while (job) {
        struct job *next = job->next;

        active_jobs--;
        job->is_active = false;
        job->done(job);
        job = next;
    }
}

bool workers_are_idle(void)
{
    return active_jobs == 0;
}

static bool errand_run(struct job *job)
{
    struct errand *errand = container_of(job, struct errand, job);

    errand->function(errand->arg);
    return true;
}

static void errand_done(struct job *job)
{
    free(container_of(job, struct errand, job));
}

void workers_run(void (*function)(void *), void *arg)
{
    struct errand *errand = malloc(sizeof(*errand));

    if (errand) {
        *errand = (struct errand){{.run = errand_run, .done = errand_done}, function, arg};
        if (job_start(&errand->job) == 0)
            return;
    }
    free(errand);
    function(arg);
}

static void close_fd(void *fd)
{
    close((int)(intptr_t)fd);
}

void workers_close_fd(int fd)
{
    if (fd >= 0)
        workers_run(close_fd, (void *)(intptr_t)fd); // NOLINT(performance-no-int-to-ptr)
}

static void on_wake(int fd, short what, void *arg)
{
    eventfd_t count;

    eventfd_read(fd, &count);
}

static void on_interrupt(int signal)
{
}

int workers_open(void)
{
    /* No SA_RESTART: the signal exists to end a call. */
    sigaction(INTERRUPT_SIGNAL, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
    timer_init(&interrupt_timer, interrupt_again, NULL);
    wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    return wake_fd < 0 ? -1 : loop_watch(&wake_event, wake_fd, false, on_wake, NULL);
}

void workers_close(void)
{
    for (struct worker *worker; (worker = take_idle());) {
        sem_post(&worker->wake);
        pthread_join(worker->thread, NULL);
        free(worker);
    }
}
