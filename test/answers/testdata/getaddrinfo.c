/* Prints each address that the C library finds for a name, one a line. */
#include <netdb.h>
#include <stdio.h>
#include <sys/socket.h>

int main(int argc, char **argv) {
	if (argc != 2) {
		fputs("usage: getaddrinfo NAME\n", stderr);
		return 2;
	}
	struct addrinfo hints = {.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM}, *found;
	int err = getaddrinfo(argv[1], NULL, &hints, &found);
	if (err) {
		fprintf(stderr, "%s: %s\n", argv[1], gai_strerror(err));
		return 1;
	}
	for (struct addrinfo *a = found; a; a = a->ai_next) {
		char host[64];
		if (getnameinfo(a->ai_addr, a->ai_addrlen, host, sizeof host, NULL, 0, NI_NUMERICHOST))
			return 1;
		puts(host);
	}
	freeaddrinfo(found);
	return 0;
}
