// The floor: what the kernel's sockets cost when nothing is looked up. It turns
// each query into a reply of the size that the real servers send.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { BATCH = 64, MAX_QUERY = 512, RECORDS = 3, RECORD = 16 };

int main(int argc, char **argv) {
	static const unsigned char record[RECORD] = {0xC0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 10, 0, 0, 1};
	static unsigned char packets[BATCH][MAX_QUERY + RECORDS * RECORD];
	static struct sockaddr_in peers[BATCH];
	static struct iovec vecs[BATCH];
	static struct mmsghdr headers[BATCH];

	struct sockaddr_in self = {AF_INET, htons(argc > 1 ? atoi(argv[1]) : 0), {htonl(INADDR_LOOPBACK)}};
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	if (bind(fd, (struct sockaddr *)&self, sizeof self) != 0) {
		perror("bind");
		return 1;
	}
	for (int i = 0; i < BATCH; i++) {
		vecs[i] = (struct iovec){packets[i], MAX_QUERY};
		headers[i].msg_hdr = (struct msghdr){&peers[i], sizeof peers[i], &vecs[i], 1};
	}
	for (;;) {
		int n = recvmmsg(fd, headers, BATCH, MSG_WAITFORONE, NULL);
		for (int i = 0; i < n; i++) {
			packets[i][2] |= 0x80;
			packets[i][7] = RECORDS;
			for (int r = 0; r < RECORDS; r++)
				memcpy(packets[i] + headers[i].msg_len + r * RECORD, record, RECORD);
			vecs[i].iov_len = headers[i].msg_len + RECORDS * RECORD;
		}
		if (n > 0)
			sendmmsg(fd, headers, n, 0);
		for (int i = 0; i < n; i++)
			vecs[i].iov_len = MAX_QUERY;
	}
}
