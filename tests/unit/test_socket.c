/* The socket and the outbox, on sockets that the tests make. */
#include "ipc/outbox.h"
#include "ipc/socket.h"
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int ends[2];
static struct outbox outbox;
static struct packet packet;
static struct message message;
static struct failure failure;

static int open_pair(void **state)
{
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends);
}

static int close_pair(void **state)
{
    outbox_clear(&outbox);
    close(ends[0]);
    close(ends[1]);
    return 0;
}

static void hang_up(void)
{
    close(ends[1]);
    ends[1] = -1;
}

static void put(uint64_t id, int passed_fd)
{
    assert_int_equal(outbox_put(&outbox, message_init(&message, MSG_CLOSE, id), passed_fd), 0);
}

/* The pipe reads as ended only when no copy of its other end is left anywhere. */
static void assert_last_writer_closed(int reader)
{
    char byte;

    assert_int_equal(read(reader, &byte, 1), 0);
    close(reader);
}

static void test_a_backlog_arrives_whole_and_in_order(void **state)
{
    const uint64_t count = 100 * PACKET_SIZE / 16;
    uint64_t next = 0;
    unsigned packets = 0;

    assert_int_equal(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){32768}, sizeof(int)), 0);
    for (uint64_t id = 0; id < count; id++)
        put(id, -1);
    assert_int_equal(outbox_flush(&outbox, ends[0]), 0);
    assert_in_range(outbox.size, 1, 16 * count - 1);
    for (; socket_receive(ends[1], &packet, NULL) == 1; packets++) {
        while (packet_next(&packet, false, &message, &failure) == 1)
            assert_int_equal(message.id, next++);
        assert_int_equal(outbox_flush(&outbox, ends[0]), 0);
    }
    assert_int_equal(next, count);
    assert_in_range(packets, 100, 101);
    assert_int_equal(outbox.size, 0);
}

static void test_a_descriptor_starts_a_packet(void **state)
{
    int channel[2], passed;

    assert_int_equal(pipe2(channel, O_NONBLOCK), 0);
    put(1, -1);
    put(2, channel[1]);
    close(channel[1]);
    assert_int_equal(outbox_flush(&outbox, ends[0]), 0);

    assert_int_equal(socket_receive(ends[1], &packet, &passed), 1);
    assert_int_equal(passed, -1);
    assert_int_equal(socket_receive(ends[1], &packet, &passed), 1);
    assert_int_equal(packet_next(&packet, false, &message, &failure), 1);
    assert_int_equal(message.id, 2);
    assert_int_equal(fcntl(passed, F_GETFD), FD_CLOEXEC);
    close(passed);
    assert_last_writer_closed(channel[0]);
}

static void test_an_oversized_packet_fails_and_leaks_no_descriptor(void **state)
{
    static const uint8_t bytes[PACKET_SIZE + 1];
    int channel[2], passed;

    assert_int_equal(pipe2(channel, O_NONBLOCK), 0);
    assert_int_equal(socket_send(ends[0], bytes, sizeof(bytes), channel[1]), 0);
    close(channel[1]);
    assert_int_equal(socket_receive(ends[1], &packet, &passed), -1);
    assert_int_equal(errno, EMSGSIZE);
    assert_int_equal(close(passed), 0);
    assert_last_writer_closed(channel[0]);
}

static void test_a_flush_to_nobody_fails_without_a_signal(void **state)
{
    int channel[2];

    assert_int_equal(pipe2(channel, O_NONBLOCK), 0);
    put(1, channel[1]);
    close(channel[1]);
    hang_up();
    assert_int_equal(outbox_flush(&outbox, ends[0]), -1);
    outbox_clear(&outbox);
    assert_int_equal(outbox.size, 0);
    assert_last_writer_closed(channel[0]);
}

static void test_last_words_are_read_before_the_end(void **state)
{
    assert_int_equal(socket_receive(ends[0], &packet, NULL), 0);
    assert_int_equal(socket_send(ends[0], "unread", 6, -1), 0);
    assert_int_equal(socket_send(ends[1], "bye", 3, -1), 0);
    hang_up();
    assert_int_equal(socket_receive(ends[0], &packet, NULL), 1);
    assert_int_equal(packet.size, 3);
    assert_int_equal(socket_receive(ends[0], &packet, NULL), -1);
}

static void test_the_path_is_the_argument_the_variable_or_the_default(void **state)
{
    struct sockaddr_un address;
    char endless[sizeof(address.sun_path) + 1] = "";

    setenv("IRDORD_SOCKET", "/variable", 1);
    assert_int_equal(socket_address(&address, "/argument", &failure), 0);
    assert_string_equal(address.sun_path, "/argument");
    assert_int_equal(socket_address(&address, NULL, &failure), 0);
    assert_string_equal(address.sun_path, "/variable");
    unsetenv("IRDORD_SOCKET");
    assert_int_equal(socket_address(&address, NULL, &failure), 0);
    assert_string_equal(address.sun_path, "/run/irdord/irdord.sock");
    memset(endless, 'a', sizeof(address.sun_path));
    assert_int_equal(socket_address(&address, endless, &failure), -1);
}

static void test_a_missing_or_dead_socket_means_no_daemon(void **state)
{
    char directory[] = "/tmp/irdord-test-XXXXXX", path[64];
    int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    struct sockaddr_un address;

    assert_non_null(mkdtemp(directory));
    snprintf(path, sizeof(path), "%s/socket", directory);
    assert_int_equal(socket_address(&address, path, &failure), 0);
    assert_int_equal(socket_connect(&address, &failure), -1);
    assert_int_equal(failure.code, IRDORD_ERR_NO_DAEMON);
    assert_non_null(strstr(failure.detail, path));

    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof(address)), 0);
    assert_int_equal(listen(listener, 1), 0);
    int fd = socket_connect(&address, &failure);
    assert_int_equal(fcntl(fd, F_GETFL), O_RDWR | O_NONBLOCK);
    close(fd);
    close(listener);

    assert_int_equal(socket_connect(&address, &failure), -1);
    assert_int_equal(failure.code, IRDORD_ERR_NO_DAEMON);
    unlink(path);
    rmdir(directory);
}

#define WITH_PAIR(test) cmocka_unit_test_setup_teardown(test, open_pair, close_pair)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_PAIR(test_a_backlog_arrives_whole_and_in_order),
        WITH_PAIR(test_a_descriptor_starts_a_packet),
        WITH_PAIR(test_an_oversized_packet_fails_and_leaks_no_descriptor),
        WITH_PAIR(test_a_flush_to_nobody_fails_without_a_signal),
        WITH_PAIR(test_last_words_are_read_before_the_end),
        cmocka_unit_test(test_the_path_is_the_argument_the_variable_or_the_default),
        cmocka_unit_test(test_a_missing_or_dead_socket_means_no_daemon),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
