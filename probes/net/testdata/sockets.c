// Moves bytes over loopback in every form that dmbpf counts, and prints its own count of each flow:
//   PROTOCOL LOCAL REMOTE SENT RECEIVED
// It first opens and uses one connection, prints "ready" and waits for the end of its standard input.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#define MUST(call) must((call), #call)

static long must(long result, const char *call) {
  if (result >= 0) return result;
  perror(call);
  exit(1);
}

struct end {
  int fd;
  struct sockaddr_storage name;
  socklen_t length;
  long sent, received;
};

static char buffer[1 << 16];

static void learn_name(struct end *end) {
  end->length = sizeof end->name;
  MUST(getsockname(end->fd, (void *)&end->name, &end->length));
}

static struct end bound(const char *host, int type, int protocol) {
  struct addrinfo *info;
  MUST(getaddrinfo(host, "0", &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &info));
  struct end end = {.fd = MUST(socket(info->ai_family, type, protocol))};
  MUST(bind(end.fd, info->ai_addr, info->ai_addrlen));
  freeaddrinfo(info);
  learn_name(&end);
  return end;
}

static void print_name(const struct end *end) {
  if (!end) {
    printf(" unknown");
    return;
  }
  char host[NI_MAXHOST], port[NI_MAXSERV];
  MUST(getnameinfo((void *)&end->name, end->length, host, sizeof host, port, sizeof port,
                   NI_NUMERICHOST | NI_NUMERICSERV));
  const char *plain = strncmp(host, "::ffff:", 7) ? host : host + 7;
  printf(strchr(plain, ':') ? " [%s]:%s" : " %s:%s", plain, port);
}

static void print_flow(const char *protocol, struct end *local, const struct end *remote) {
  printf("%s", protocol);
  print_name(local);
  print_name(remote);
  printf(" %ld %ld\n", local->sent, local->received);
  local->sent = local->received = 0;
}

static void connect_pair(const char *host, int protocol, struct end *a, struct end *b) {
  struct end listener = bound(host, SOCK_STREAM, protocol);
  MUST(listen(listener.fd, 1));
  *a = bound(host, SOCK_STREAM, protocol);
  MUST(connect(a->fd, (void *)&listener.name, listener.length));
  *b = (struct end){.fd = MUST(accept(listener.fd, NULL, NULL))};
  learn_name(b);
  close(listener.fd);
}

static void catch_up(struct end *from, struct end *to) {
  while (to->received < from->sent) to->received += MUST(read(to->fd, buffer, sizeof buffer));
}

static void close_pair(struct end *a, struct end *b) {
  print_flow("tcp", a, b);
  print_flow("tcp", b, a);
  close(a->fd);
  close(b->fd);
}

static void plain(struct end *a, struct end *b) {
  a->sent += MUST(write(a->fd, buffer, 1000));
  a->sent += MUST(writev(a->fd, (struct iovec[]){{buffer, 300}, {buffer, 70}}, 2));
  MUST(recv(b->fd, buffer, 500, MSG_PEEK));
  catch_up(a, b);
  if (recv(b->fd, buffer, 1, MSG_DONTWAIT) >= 0) abort();
  b->sent += MUST(send(b->fd, buffer, 64, 0));
  catch_up(b, a);
}

static void without_copies(struct end *a, struct end *b) {
  int file = MUST(memfd_create("payload", 0)), through[2];
  MUST(write(file, buffer, 20000));
  a->sent += MUST(sendfile(a->fd, file, &(off_t){0}, 20000));
  MUST(pipe(through));
  while (b->received < a->sent) b->received += MUST(splice(b->fd, NULL, through[1], NULL, 1 << 16, 0));
  while (b->sent < b->received) b->sent += MUST(splice(through[0], NULL, b->fd, NULL, 1 << 16, 0));
  catch_up(b, a);

  // The last splice also takes the FIN.
  a->sent += MUST(write(a->fd, buffer, 99));
  MUST(shutdown(a->fd, SHUT_WR));
  for (long n; (n = MUST(splice(b->fd, NULL, through[1], NULL, 1 << 16, 0))) > 0;) b->received += n;
}

// The connection is closed in the kernel before its last bytes are read.
static void read_after_close(struct end *a, struct end *b) {
  plain(a, b);
  MUST(shutdown(b->fd, SHUT_WR));
  MUST(read(a->fd, buffer, 1));
  a->sent += MUST(write(a->fd, buffer, 777));
  MUST(shutdown(a->fd, SHUT_WR));
  catch_up(a, b);
}

static void *chatter(void *end) {
  for (int i = 0; i < 20000; i++)
    __atomic_fetch_add(&((struct end *)end)->sent, MUST(write(((struct end *)end)->fd, "abc", 3)),
                       __ATOMIC_RELAXED);
  return NULL;
}

static void two_threads(struct end *a, struct end *b) {
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, chatter, a);
  while (b->received < 2 * 20000 * 3) b->received += MUST(read(b->fd, buffer, sizeof buffer));
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}

static void stream(const char *host, int protocol, void (*talk)(struct end *, struct end *)) {
  struct end a, b;
  connect_pair(host, protocol, &a, &b);
  talk(&a, &b);
  close_pair(&a, &b);
}

static void datagrams(const char *host) {
  struct end a = bound(host, SOCK_DGRAM, 0), b = bound(host, SOCK_DGRAM, 0), c = bound(host, SOCK_DGRAM, 0);
  a.sent += MUST(sendto(a.fd, buffer, 100, 0, (void *)&b.name, b.length));
  MUST(recv(b.fd, buffer, sizeof buffer, MSG_PEEK));
  catch_up(&a, &b);
  print_flow("udp", &a, &b);
  print_flow("udp", &b, NULL);

  MUST(connect(c.fd, (void *)&b.name, b.length));
  struct iovec piece = {buffer, 200};
  struct mmsghdr two[2] = {{{.msg_iov = &piece, .msg_iovlen = 1}}, {{.msg_iov = &piece, .msg_iovlen = 1}}};
  c.sent += 200 * MUST(sendmmsg(c.fd, two, 2, 0));
  b.received += 200 * MUST(recvmmsg(b.fd, two, 2, 0, NULL));
  int through[2];
  MUST(pipe(through));
  c.sent += MUST(send(c.fd, buffer, 50, 0));
  long spliced = splice(b.fd, NULL, through[1], NULL, 4096, 0);
  // Older kernels cannot splice a datagram.
  if (spliced > 0) b.received += spliced;
  catch_up(&c, &b);
  print_flow("udp", &c, &b);
  print_flow("udp", &b, NULL);

  // A connected socket can still name another peer.
  struct msghdr named = {.msg_name = &a.name, .msg_namelen = a.length, .msg_iov = &piece, .msg_iovlen = 1};
  c.sent += MUST(sendmsg(c.fd, &named, 0));
  catch_up(&c, &a);
  print_flow("udp", &c, &a);
  print_flow("udp", &a, NULL);

  b.sent += MUST(sendto(b.fd, buffer, 30, 0, (void *)&c.name, c.length));
  catch_up(&b, &c);
  print_flow("udp", &b, &c);
  print_flow("udp", &c, &b);

  two[0].msg_hdr = two[1].msg_hdr = named;
  two[1].msg_hdr.msg_name = &c.name;
  b.sent += 200 * MUST(sendmmsg(b.fd, two, 2, 0));
  print_flow("udp", &b, NULL);
}

static void not_network(void) {
  int local[2];
  MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, local));
  MUST(write(local[0], buffer, 10));
  MUST(read(local[1], buffer, 10));
}

int main(void) {
  struct end a, b;
  connect_pair("127.0.0.1", 0, &a, &b);
  plain(&a, &b);
  a.sent = a.received = b.sent = b.received = 0;
  puts("ready");
  fflush(stdout);
  while (getchar() != EOF) continue;
  without_copies(&a, &b);
  close_pair(&a, &b);

  const char *hosts[] = {"127.0.0.1", "::1", "::ffff:127.0.0.1"};
  for (int i = 0; i < 3; i++) {
    stream(hosts[i], 0, plain);
    stream(hosts[i], 0, without_copies);
    stream(hosts[i], 0, read_after_close);
    datagrams(hosts[i]);
  }
  stream(hosts[0], 0, two_threads);
  if (socket(AF_INET, SOCK_STREAM, IPPROTO_MPTCP) >= 0) stream(hosts[0], IPPROTO_MPTCP, plain);
  for (int i = 0; i < 500; i++) stream(hosts[0], 0, plain);
  not_network();
}
