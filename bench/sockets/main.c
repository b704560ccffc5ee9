/* headrace-sockets: an open-loop load of lines over loopback TCP, and the bare relay that is its
 * floor. Line n names card n % CARDS, so a card and its count tell which line an answer is for. */
#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "bench/harness/histogram.h"
#include "bench/harness/system.h"

#define LEAD_US (HR_SECOND_US / 10)
#define SILENCE_LIMIT_US (30 * HR_SECOND_US)

enum { CARDS = 10000, LINE_BYTES = 11, BUFFER_BYTES = 64 << 10 };

static const char usage[] =
    "Usage: headrace-sockets load counts|copies RATE COUNT WARM_UP_COUNT\n"
    "         Print two ports as JSON; send lines to whoever connects to the first, RATE a second\n"
    "         or at once if that is 0; check and time the answers on the second; print JSON.\n"
    "       headrace-sockets relay INPUT_PORT OUTPUT_PORT\n"
    "         The floor: copy bytes from one connection to the other.\n";

typedef struct load {
    bool expects_counts;
    int64_t rate, count, warm_up_count, start_us;
    int64_t sent_bytes, answered, outputs;
    char round[CARDS * LINE_BYTES + 1]; /* Each card's line. */
    int64_t counts[CARDS];
    char answers[BUFFER_BYTES + 1];
    size_t answer_bytes;
    hr_histogram latencies_us;
} load;

static int64_t checked(int64_t result, const char *what) {
    if (result < 0) hr_fail("can't %s: %s", what, strerror(errno));
    return result;
}

static int new_socket(void) {
    const int fd = (int)checked(socket(AF_INET, SOCK_STREAM, 0), "make a socket");
    checked(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "set TCP_NODELAY");
    return fd;
}

static struct sockaddr_in loopback(int64_t port) {
    return (struct sockaddr_in){AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
}

static int listen_anywhere(int *port) {
    const int fd = new_socket();
    struct sockaddr_in at = loopback(0);
    checked(bind(fd, (struct sockaddr *)&at, sizeof at), "bind");
    checked(listen(fd, 1), "listen");
    checked(getsockname(fd, (struct sockaddr *)&at, &(socklen_t){sizeof at}), "find the port");
    *port = ntohs(at.sin_port);
    return fd;
}

static int connect_to(int64_t port) {
    const int fd = new_socket();
    const struct sockaddr_in at = loopback(port);
    checked(connect(fd, (const struct sockaddr *)&at, sizeof at), "connect");
    return fd;
}

static void run_relay(int64_t input_port, int64_t output_port) {
    static char bytes[BUFFER_BYTES];
    const int input = connect_to(input_port), output = connect_to(output_port);
    fputs("relay is running\n", stderr);
    for (int64_t size; (size = checked(recv(input, bytes, sizeof bytes, 0), "receive")) > 0;)
        checked(send(output, bytes, (size_t)size, 0), "send");
}

static int64_t due_us(const load *self, int64_t line) {
    return self->start_us + (self->rate == 0 ? 0 : line * HR_SECOND_US / self->rate);
}

/* Sends what is due. False if the connection has no room for all of it. */
static bool send_due(load *self, int fd, int64_t now_us) {
    if (now_us < self->start_us) return true;
    int64_t due = self->count;
    if (self->rate > 0) due = ((now_us - self->start_us + 1) * self->rate - 1) / HR_SECOND_US + 1;
    const int64_t round_bytes = (int64_t)CARDS * LINE_BYTES, at = self->sent_bytes % round_bytes;
    int64_t size = (due < self->count ? due : self->count) * LINE_BYTES - self->sent_bytes;
    if (size <= 0) return true;
    if (size > round_bytes - at) size = round_bytes - at;
    const int64_t taken = send(fd, self->round + at, (size_t)size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (taken < 0 && errno == EAGAIN) return false;
    self->sent_bytes += checked(taken, "send");
    return taken == size;
}

static bool skip_text(char **at, const char *text) {
    if (strncmp(*at, text, strlen(text)) != 0) return false;
    *at += strlen(text);
    return true;
}

/* An answer that merges several of a card's updates stands for each of their lines. */
static void take_answer(load *self, char *answer, int64_t now_us) {
    char *at = answer;
    bool is_right = skip_text(&at, self->expects_counts ? "{\"card\":\"card-" : "card-");
    const int64_t card = strtol(at, &at, 10);
    if (!is_right || card < 0 || card >= CARDS) hr_fail("wrong output: %s", answer);
    int64_t count = self->counts[card] + 1;
    if (self->expects_counts) {
        is_right = skip_text(&at, "\",\"n\":");
        count = strtol(at, &at, 10);
        is_right &= skip_text(&at, "}");
    }
    if (!is_right || *at != '\0' || count <= self->counts[card] ||
        count > (self->sent_bytes / LINE_BYTES - card + CARDS - 1) / CARDS)
        hr_fail("wrong output: %s", answer);
    for (; self->counts[card] < count; self->counts[card]++, self->answered++) {
        const int64_t line = self->counts[card] * CARDS + card;
        if (line >= self->warm_up_count)
            hr_histogram_add(&self->latencies_us, now_us - due_us(self, line));
    }
    self->outputs++;
}

static void receive_answers(load *self, int fd) {
    const int64_t size =
        checked(recv(fd, self->answers + self->answer_bytes, BUFFER_BYTES - self->answer_bytes, 0),
                "receive");
    const int64_t now_us = hr_wall_us();
    if (size == 0) hr_fail("the output ended after %" PRId64 " lines", self->answered);
    char *at = self->answers, *const end = at + self->answer_bytes + size;
    for (char *stop; (stop = memchr(at, '\n', (size_t)(end - at))) != NULL; at = stop + 1) {
        *stop = '\0';
        take_answer(self, at, now_us);
    }
    self->answer_bytes = (size_t)(end - at);
    memmove(self->answers, at, self->answer_bytes);
}

/* One thread both sends and receives, so that with two cores the engine has one to itself. */
static void exchange(load *self, int input, int output) {
    while (self->answered < self->count) {
        const bool has_room = send_due(self, input, hr_wall_us());
        const int64_t next = self->sent_bytes / LINE_BYTES;
        const bool awaits_engine = !has_room || next == self->count;
        int64_t wait_us = awaits_engine ? SILENCE_LIMIT_US : due_us(self, next) - hr_wall_us();
        if (wait_us < 0) wait_us = 0;
        struct pollfd waits[] = {{output, POLLIN}, {has_room ? -1 : input, POLLOUT}};
        const struct timespec timeout = {wait_us / HR_SECOND_US, wait_us % HR_SECOND_US * 1000};
        if (checked(ppoll(waits, 2, &timeout, NULL), "poll") == 0 && awaits_engine)
            hr_fail("only %" PRId64 " of %" PRId64 " lines were answered", self->answered,
                    self->count);
        if (waits[0].revents != 0) receive_answers(self, output);
    }
}

static void run_load(load *self) {
    for (size_t card = 0; card < CARDS; card++)
        snprintf(self->round + card * LINE_BYTES, LINE_BYTES + 1, "card-%05zu\n", card);
    int input_port, output_port;
    const int input_door = listen_anywhere(&input_port),
              output_door = listen_anywhere(&output_port);
    printf("{\"input_port\":%d,\"output_port\":%d}\n", input_port, output_port);
    fflush(stdout);
    const int input = (int)checked(accept(input_door, NULL, NULL), "accept");
    const int output = (int)checked(accept(output_door, NULL, NULL), "accept");
    prctl(PR_SET_TIMERSLACK, 1); /* By default a sleep may last 50 µs longer. */
    self->start_us = hr_wall_us() + LEAD_US;
    exchange(self, input, output);

    printf("{\"outputs\":%" PRId64 ",\"elapsed_us\":%" PRId64, self->outputs,
           hr_wall_us() - self->start_us);
    static const double percents[] = {50, 90, 99, 99.9};
    for (size_t i = 0; i < sizeof percents / sizeof *percents; i++)
        printf(",\"p%g_us\":%" PRId64, percents[i],
               hr_histogram_percentile(&self->latencies_us, percents[i]));
    puts("}");
    fflush(stdout);
    for (;;) pause(); /* The engine keeps its connections while the driver measures it. */
}

int main(int argc, char **argv) {
    static load self;
    if (argc == 4 && strcmp(argv[1], "relay") == 0) {
        run_relay(strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10));
    } else if (argc == 6 && strcmp(argv[1], "load") == 0) {
        self.expects_counts = strcmp(argv[2], "counts") == 0;
        self.rate = strtol(argv[3], NULL, 10);
        self.count = strtol(argv[4], NULL, 10);
        self.warm_up_count = strtol(argv[5], NULL, 10);
        run_load(&self);
    } else {
        fputs(usage, stderr);
        return 2;
    }
    return 0;
}
