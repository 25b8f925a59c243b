/*
 * usage: threads separate|handed|cancel HOST SILENT-HOST
 *
 * The threaded uses that irdord.h permits, for ThreadSanitizer. Both ends are in this process.
 * With "forbidden" it makes a use that is not permitted, to show that a race would be reported.
 */
#include <err.h>
#include <errno.h>
#include <irdord.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PAIRS 3
#define CONNECTS 10
#define CANCELS 18
#define WAIT_MS 60000

#define MUST(condition)                                                                     \
    do {                                                                                    \
        if (!(condition))                                                                   \
            errx(1, "line %d: %s: %s", __LINE__, #condition, irdord_last_error()->message); \
    } while (0)

struct party {
    struct irdord *ctx;
    struct irdord_options *options;
    struct irdord_listener *listener;
    struct irdord_conn *conn;
    char address[80];
};

static const char *host;

static pthread_t start(void *(*run)(void *), void *arg)
{
    pthread_t thread;

    MUST(pthread_create(&thread, NULL, run, arg) == 0);
    return thread;
}

static void *open_party(void *arg)
{
    struct party *party = arg;

    MUST(party->ctx = irdord_open(NULL));
    MUST(party->options = irdord_options_new());
    MUST(irdord_options_set_timeout(party->options, WAIT_MS) == 0);
    /* No counter-offer, which would replace a prepared QP. */
    MUST(irdord_options_set_range(party->options, IRDORD_ORD, 1, 1) == 0);
    return NULL;
}

static void *close_party(void *arg)
{
    struct party *party = arg;

    irdord_options_free(party->options);
    irdord_close(party->ctx);
    return NULL;
}

static void *listen_warm(void *arg)
{
    struct party *party = arg;

    MUST(irdord_options_set_warm(party->options, 1) == 0);
    MUST(party->listener = irdord_listen(party->ctx, party->address, party->options));
    return NULL;
}

static void *prepare(void *arg)
{
    struct party *party = arg;

    MUST(irdord_prepare(party->ctx, party->address, party->options, 1, WAIT_MS) == 0);
    return NULL;
}

static void *connect_party(void *arg)
{
    struct party *party = arg;

    MUST(party->conn = irdord_connect(party->ctx, party->address, party->options));
    return NULL;
}

static void *get_request(void *arg)
{
    struct party *party = arg;

    MUST(party->conn = irdord_get_request(party->listener, WAIT_MS));
    return NULL;
}

static void *accept_request(void *arg)
{
    MUST(irdord_accept(((struct party *)arg)->conn, NULL, 0) == 0);
    return NULL;
}

static void *await_end(void *arg)
{
    struct party *party = arg;

    MUST(irdord_conn_wait(party->conn, NULL, WAIT_MS) < 0);
    MUST(irdord_last_error()->code == IRDORD_ERR_DISCONNECTED);
    irdord_conn_close(party->conn);
    return NULL;
}

static void *close_conn(void *arg)
{
    irdord_conn_close(((struct party *)arg)->conn);
    return NULL;
}

static void here(void *(*run)(void *), struct party *party)
{
    run(party);
}

static void on_a_passing_thread(void *(*run)(void *), struct party *party)
{
    pthread_join(start(run, party), NULL);
}

/* The client always connects from a thread of its own. The other steps run as the caller says. */
static void converse(unsigned port, void (*step)(void *(*)(void *), struct party *))
{
    struct party client = {0}, server = {0};

    (void)snprintf(server.address, sizeof(server.address), "%s:%u", host, port);
    memcpy(client.address, server.address, sizeof(client.address));
    step(open_party, &server);
    step(open_party, &client);
    step(listen_warm, &server);
    for (int i = 0; i < CONNECTS; i++) {
        step(prepare, &client);

        pthread_t connecting = start(connect_party, &client);
        step(get_request, &server);
        step(accept_request, &server);
        pthread_join(connecting, NULL);
        step(close_conn, &client);
        step(await_end, &server);
        MUST(!irdord_connect(client.ctx, "no port", NULL) && errno == EINVAL);
    }
    step(close_party, &client);
    step(close_party, &server);
}

static void *converse_here(void *port)
{
    converse(*(unsigned *)port, here);
    return NULL;
}

static void separate(void)
{
    pthread_t threads[PAIRS];
    unsigned ports[PAIRS];

    for (unsigned i = 0; i < PAIRS; i++) {
        ports[i] = 9001 + i;
        threads[i] = start(converse_here, &ports[i]);
    }
    for (unsigned i = 0; i < PAIRS; i++)
        pthread_join(threads[i], NULL);
}

static void *cancel_party(void *arg)
{
    irdord_cancel(((struct party *)arg)->ctx);
    return NULL;
}

/* A cancel ends exactly one wait, whether it comes before that wait or during it. */
static void cancel(const char *silent_host)
{
    struct party party = {0};
    char silent[80];

    (void)snprintf(party.address, sizeof(party.address), "%s:9000", host);
    (void)snprintf(silent, sizeof(silent), "%s:9000", silent_host);
    open_party(&party);
    listen_warm(&party);
    for (int i = 0; i < CANCELS; i++) {
        pthread_t canceller = start(cancel_party, &party);

        if (i % 3 == 0)
            MUST(!irdord_next_event(party.ctx, -1) && errno == ECANCELED);
        else if (i % 3 == 1)
            MUST(!irdord_get_request(party.listener, -1) && errno == ECANCELED);
        else
            MUST(!irdord_connect(party.ctx, silent, party.options) && errno == ECANCELED);
        pthread_join(canceller, NULL);
    }
    close_party(&party);
}

static void *ask_for_fd(void *arg)
{
    irdord_fd(((struct party *)arg)->ctx);
    return NULL;
}

static void forbidden(void)
{
    struct party party = {0};

    open_party(&party);

    pthread_t first = start(ask_for_fd, &party), second = start(ask_for_fd, &party);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    close_party(&party);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: threads separate|handed|cancel|forbidden HOST SILENT-HOST");
    host = argv[2];
    if (strcmp(argv[1], "separate") == 0)
        separate();
    else if (strcmp(argv[1], "handed") == 0)
        converse(9000, on_a_passing_thread);
    else if (strcmp(argv[1], "cancel") == 0)
        cancel(argv[3]);
    else
        forbidden();
    return EXIT_SUCCESS;
}
