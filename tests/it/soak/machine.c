// Preloaded into the servers of a fault run, so that their time can be moved and their disk filled
// while the program under test stays the one that is shipped.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// The file that SOAK_MACHINE names, which the test writes.
static volatile struct { int64_t seconds_ahead, disk_is_full; } *machine;
static int (*real_clock_gettime)(clockid_t, struct timespec *);

__attribute__((constructor)) static void start(void) {
  real_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
  int file = open(getenv("SOAK_MACHINE"), O_RDONLY);
  machine = mmap(NULL, sizeof *machine, PROT_READ, MAP_SHARED, file, 0);
  close(file);
  unsetenv("LD_PRELOAD");
}

int clock_gettime(clockid_t clock, struct timespec *time) {
  if (!machine) return syscall(SYS_clock_gettime, clock, time);
  int result = real_clock_gettime(clock, time);
  if (clock == CLOCK_REALTIME) time->tv_sec += machine->seconds_ahead;
  return result;
}

// A server that cannot write while it starts says so and ends. Once it calls out, it has started.
static volatile int has_started;

int connect(int socket, const void *address, unsigned length) {
  has_started = 1;
  return syscall(SYS_connect, socket, address, length);
}

// The log is spared, since it has to tell what happened.
static int has_no_room(int file) {
  struct stat about;
  int full = has_started && machine->disk_is_full && file > 2 && fstat(file, &about) == 0 && S_ISREG(about.st_mode);
  if (full) errno = ENOSPC;
  return full;
}

ssize_t write(int file, const void *bytes, size_t count) {
  return has_no_room(file) ? -1 : syscall(SYS_write, file, bytes, count);
}

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
  return has_no_room(file) ? -1 : syscall(SYS_pwrite64, file, bytes, count, offset);
}
