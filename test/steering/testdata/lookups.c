/* Looks a name up many times, and prints the address that a client would try first. */
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

int main(int argc, char **argv) {
	if (argc != 3) {
		fputs("usage: lookups NAME COUNT\n", stderr);
		return 2;
	}
	for (int left = atoi(argv[2]); left > 0; left--) {
		struct addrinfo hints = {.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM}, *found;
		int err = getaddrinfo(argv[1], NULL, &hints, &found);
		if (err) {
			fprintf(stderr, "%s: %s\n", argv[1], gai_strerror(err));
			return 1;
		}
		char host[64];
		if (getnameinfo(found->ai_addr, found->ai_addrlen, host, sizeof host, NULL, 0, NI_NUMERICHOST))
			return 1;
		puts(host);
		freeaddrinfo(found);
	}
	return 0;
}
