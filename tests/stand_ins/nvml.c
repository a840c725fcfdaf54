/* A stand-in for libnvidia-ml.so.1 with four devices, for the real pynvml to load.
 *
 * Device N's state is read on every call from the files in $STAND_IN_GPUS/N, each holding one
 * number. Its processes are the living ones named in N/contexts, and N/foreign more.
 * It exports nothing that sets anything. */
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK = 0, INVALID = 2, UNSUPPORTED = 3, NOT_FOUND = 6, TOO_SMALL = 7, NO_DRIVER = 9, LOST = 15 };
enum { CARDS = 4 };
typedef struct { int card, instance; } Device; /* instance is 0 for a whole card */
static Device devices[CARDS][3];

static const char *path(int card, const char *name) {
  static char buffer[4096];
  snprintf(buffer, sizeof buffer, "%s/%d/%s", getenv("STAND_IN_GPUS"), card, name);
  return buffer;
}

static long state(int card, const char *name) {
  long value = 0;
  FILE *file = fopen(path(card, name), "r");
  if (file) {
    if (fscanf(file, "%ld", &value) != 1) value = 0;
    fclose(file);
  }
  return value;
}

static Device *device(int card, int instance) {
  devices[card][instance] = (Device){card, instance};
  return &devices[card][instance];
}

#define PRESENT(d) if (state((d)->card, "lost")) return LOST
#define READABLE(d) PRESENT(d); if (state((d)->card, "mute")) return UNSUPPORTED

int nvmlInitWithFlags(unsigned flags) { return state(0, "no_driver") ? NO_DRIVER : OK; }
const char *nvmlErrorString(int code) { return "stand-in error"; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = CARDS; return OK; }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device **out) {
  if (index >= CARDS) return INVALID;
  *out = device(index, 0);
  PRESENT(*out);
  return OK;
}

int nvmlDeviceGetUUID(Device *d, char *out, unsigned size) {
  snprintf(out, size, "%s-%d%d000000-aaaa-bbbb-cccc-dddddddddddd", d->instance ? "MIG" : "GPU", d->card, d->instance);
  return OK;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, Device **out) {
  if (strlen(uuid) != 40) return NOT_FOUND;
  *out = device(uuid[4] - '0', uuid[5] - '0');
  PRESENT(*out);
  return OK;
}

int nvmlDeviceGetName(Device *d, char *out, unsigned size) {
  snprintf(out, size, "Stand-in %ld%s", state(d->card, "model"), d->instance ? " MIG 1g" : "");
  return OK;
}

int nvmlDeviceGetComputeMode(Device *d, int *out) { *out = state(d->card, "mode"); return OK; }

int nvmlDeviceGetCpuAffinity(Device *d, unsigned words, unsigned long long *out) {
  out[0] = state(d->card, "near");
  return OK;
}

int nvmlDeviceGetMigMode(Device *d, unsigned *now, unsigned *pending) {
  *now = *pending = state(d->card, "mig");
  return *now ? OK : UNSUPPORTED;
}

int nvmlDeviceGetMaxMigDeviceCount(Device *d, unsigned *out) { *out = 7; return OK; }
int nvmlDeviceGetGpuInstanceId(Device *d, unsigned *out) { *out = d->instance; return OK; }
int nvmlDeviceGetComputeInstanceId(Device *d, unsigned *out) { *out = 0; return OK; }

int nvmlDeviceGetMigDeviceHandleByIndex(Device *d, unsigned index, Device **out) {
  if (index >= 2) return NOT_FOUND;
  *out = device(d->card, index + 1);
  return OK;
}

int nvmlDeviceGetClockInfo(Device *d, int kind, unsigned *out) { READABLE(d); *out = 1700; return OK; }

/* Only the old names of these two, as in an old driver. */
int nvmlDeviceGetTemperature(Device *d, int sensor, unsigned *out) { READABLE(d); *out = 55; return OK; }

int nvmlDeviceGetCurrentClocksThrottleReasons(Device *d, unsigned long long *out) {
  READABLE(d);
  *out = state(d->card, "reasons");
  return OK;
}

int nvmlDeviceGetUtilizationRates(Device *d, unsigned *out) {
  READABLE(d);
  out[0] = out[1] = state(d->card, "utilisation");
  return OK;
}

int nvmlDeviceGetCudaComputeCapability(Device *d, int *major, int *minor) { *major = 9; *minor = 0; return OK; }

int nvmlDeviceGetMemoryInfo(Device *d, unsigned long long *out) {
  READABLE(d);
  out[0] = out[1] = 1000000ULL * (state(d->card, "megabytes") ?: 80000);
  return OK;
}

typedef struct { unsigned pid; unsigned long long bytes; unsigned instance, compute; } Process;
enum { MPS_SERVER = 1, DESKTOP = 100, OTHERS = 200 };

int nvmlSystemGetProcessName(unsigned pid, char *out, unsigned size) {
  snprintf(out, size, pid == MPS_SERVER ? "/usr/bin/nvidia-cuda-mps-server" : "python");
  return OK;
}

static int listed(unsigned mps, unsigned desktop, unsigned others, unsigned *count, Process *entries) {
  unsigned room = *count, n = 0;
  if ((*count = mps + desktop + others) > room) return TOO_SMALL;
  if (mps) entries[n++].pid = MPS_SERVER;
  while (desktop--) entries[n++].pid = DESKTOP + desktop;
  while (others--) entries[n++].pid = OTHERS + others;
  return OK;
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(Device *d, unsigned *count, Process *entries) {
  READABLE(d);
  return listed(0, state(d->card, "graphics"), 0, count, entries);
}

int nvmlDeviceGetComputeRunningProcesses_v3(Device *d, unsigned *count, Process *entries) {
  READABLE(d);
  unsigned found = state(d->card, "foreign");
  DIR *contexts = opendir(path(d->card, "contexts"));
  for (struct dirent *each; contexts && (each = readdir(contexts));)
    found += atoi(each->d_name) > 0 && kill(atoi(each->d_name), 0) == 0;
  if (contexts) closedir(contexts);
  return listed(state(d->card, "mps"), state(d->card, "graphics"), found, count, entries);
}
