/* crowds processes|threads|mappings COUNT: that many of one thing, each doing a little work. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile unsigned sink;

static void *work(void *unused)
{
	for (unsigned i = 0; i < 1000000; i++)
		sink += i;
	return unused;
}

static void start_processes(const char *self, long count)
{
	while (count--) {
		if (!fork())
			execl(self, self, "work", "0", NULL);
		wait(NULL);
	}
}

static void start_threads(long count)
{
	pthread_t *threads = calloc(count, sizeof *threads);
	for (long i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

/* Like a JIT, it gives each function a mapping of its own, and a line in a perf map. */
static void map_code(long count)
{
	/* mov $100000, %ecx; 1: dec %ecx; jnz 1b; ret */
	static const char code[] = "\xb9\xa0\x86\x01\x00\xff\xc9\x75\xfc\xc3";
	char path[40], *base = (char *)0x200000000000;
	sprintf(path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	for (long i = 0; i < count; i++) {
		char *page = mmap(base + i * 8192, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		memcpy(page, code, sizeof code);
		fprintf(map, "%lx %zx function_%ld\n", (long)page, sizeof code, i);
		((void (*)(void))page)();
		munmap(page, 4096);
	}
	fclose(map);
}

int main(int argc, char **argv)
{
	long count = atol(argv[2]);
	if (!strcmp(argv[1], "processes"))
		start_processes(argv[0], count);
	else if (!strcmp(argv[1], "threads"))
		start_threads(count);
	else if (!strcmp(argv[1], "mappings"))
		map_code(count);
	else
		work(NULL);
}
