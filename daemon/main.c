#include "adopt.h"
#include "devices.h"
#include "ipc/socket.h"
#include "listener.h"
#include "log.h"
#include "mailboxes.h"
#include "netwatch.h"
#include "server.h"
#include "session.h"
#include "settings.h"
#include "status.h"
#include "util/clock.h"

#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define EXIT_USAGE 2
#define FAREWELL_MS 1000
#define FAREWELL_POLL_MS 10

static const char *config_path, *socket_path;
static struct inheritance inheritance;
static struct event signals;
static bool is_stopping;

static void usage(FILE *out)
{
    (void)fputs("usage: irdordd [--config FILE] [--socket PATH]\n"
                "Brokers rdma_cm connections and agrees their read depths. See irdordd(8).\n",
                out);
}

static void parse_arguments(int argc, char **argv)
{
    static const struct option options[] = {
        {"config", required_argument, NULL, 'c'},
        {"socket", required_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };

    for (int option; (option = getopt_long(argc, argv, "c:s:hV", options, NULL)) != -1;) {
        if (option == 'c') {
            config_path = optarg;
        } else if (option == 's') {
            socket_path = optarg;
        } else if (option == 'V') {
            puts("irdordd " IRDORD_VERSION);
            exit(EXIT_SUCCESS);
        } else {
            usage(option == 'h' ? stdout : stderr);
            exit(option == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
        }
    }
    if (optind < argc) {
        usage(stderr);
        exit(EXIT_USAGE);
    }
}

static void on_signal(int fd, short what, void *arg)
{
    struct signalfd_siginfo signal;

    if (read(fd, &signal, sizeof(signal)) != sizeof(signal))
        return;
    if (signal.ssi_signo != SIGHUP)
        is_stopping = true;
    else if (!is_stopping)
        settings_reload(NULL, 0);
}

/* Before any thread starts, so that all inherit the mask. */
static int watch_signals(void)
{
    sigset_t set;

    (void)signal(SIGPIPE, SIG_IGN);
    sigemptyset(&set);
    sigaddset(&set, SIGHUP);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);

    int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    return fd < 0 ? -1 : loop_watch(&signals, fd, false, on_signal, NULL);
}

static void size_process(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    /* The workers hardly allocate, and would each get a heap. */
    mallopt(M_ARENA_MAX, 1);
}

static int start(struct failure *failure)
{
    struct sockaddr_un address;

    if (socket_address(&address, socket_path, failure) < 0)
        return -1;
    if (loop_open() < 0 || watch_signals() < 0 || workers_open() < 0 ||
        service_open(&inheritance) < 0)
        return failure_system(failure, "setting up", errno);
    listeners_open();
    mailboxes_open();

    struct sockaddr_un directory = address;
    if (settings_open(config_path, service_keeps_state() ? dirname(directory.sun_path) : NULL,
                      inheritance.records >= 0) < 0)
        return failure_detail(failure, IRDORD_ERR_INVALID, "the configuration");
    if (netwatch_open() < 0 || devices_open() < 0)
        return failure_system(failure, "finding the devices", errno);
    if (server_open(address.sun_path, inheritance.socket, failure) < 0 ||
        adopt_all(&inheritance, failure) < 0)
        return -1;
    log_message(LOG_INFO, "listening on %s", address.sun_path);
    service_ready();
    return 0;
}

static void turn(void)
{
    loop_turn();
    workers_reap();
    clients_flush();
}

static void abandon(struct conn *conn, void *arg)
{
    conn_abandon(conn);
}

static void on_tick(int fd, short what, void *arg)
{
}

static bool drain(void)
{
    uint64_t deadline = clock_now() + FAREWELL_MS * NS_PER_MS;
    struct event tick;

    timer_init(&tick, on_tick, NULL);
    while (!(sessions_are_gone() && workers_are_idle()) && clock_now() < deadline) {
        timer_start(&tick, FAREWELL_POLL_MS);
        turn();
    }
    event_del(&tick);
    return sessions_are_gone() && workers_are_idle();
}

/* With no successor to come, every peer is told. */
static void end_everything(void)
{
    server_close();
    clients_close_all();
    sessions_end_all();
    if (!drain()) {
        sessions_each_conn(abandon, NULL);
        if (!drain())
            return;
    }
    settings_close();
    workers_close();
    cm_close();
    devices_close();
    records_close();
}

int main(int argc, char **argv)
{
    char text[FAILURE_TEXT_SIZE];
    struct failure failure;

    parse_arguments(argc, argv);
    log_open();
    status_open();
    size_process();
    if (start(&failure) < 0) {
        log_message(LOG_ERR, "cannot start: %s", failure_format(text, &failure));
        return EXIT_FAILURE;
    }
    while (!is_stopping)
        turn();

    /* A stop and a restart look the same from here. On a stop, systemd drops what it holds. */
    service_stopping();
    mailboxes_collect();
    if (!service_keeps_state())
        end_everything();
    return EXIT_SUCCESS;
}
