/* For LD_PRELOAD. It counts the calls that change files. Call number KILL_AT
   kills the program and its children; from call number FULL_AT on, those that
   need space fail. With NO_EXCHANGE, folders cannot be exchanged, as on NFS. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static atomic_long calls;

static long setting(const char *name) {
  const char *value = getenv(name);
  return value ? atol(value) : 0;
}

__attribute__((constructor)) static void start(void) {
  unsetenv("LD_PRELOAD");
  if (setpgid(0, 0) != 0)
    abort();
}

static int is_full(void) {
  long number = ++calls;
  if (number == setting("KILL_AT"))
    kill(0, SIGKILL);
  if (!setting("FULL_AT") || number < setting("FULL_AT"))
    return 0;
  errno = ENOSPC;
  return 1;
}

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

ssize_t write(int file, const void *data, size_t bytes) {
  return file > 2 && is_full() ? -1 : REAL(write)(file, data, bytes);
}

ssize_t pwrite(int file, const void *data, size_t bytes, off_t at) {
  return is_full() ? -1 : REAL(pwrite)(file, data, bytes, at);
}

int ftruncate(int file, off_t bytes) {
  return is_full() ? -1 : REAL(ftruncate)(file, bytes);
}

int mkdir(const char *path, mode_t mode) {
  return access(path, F_OK) != 0 && is_full() ? -1 : REAL(mkdir)(path, mode);
}

int rename(const char *from, const char *to) {
  return is_full() ? -1 : REAL(rename)(from, to);
}

int renameat2(int from_folder, const char *from, int to_folder, const char *to,
              unsigned flags) {
  if (setting("NO_EXCHANGE")) {
    errno = EINVAL;
    return -1;
  }
  return is_full() ? -1
                   : REAL(renameat2)(from_folder, from, to_folder, to, flags);
}

int remove(const char *path) {
  is_full();
  return REAL(remove)(path);
}
