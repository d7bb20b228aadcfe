/* A mock of NVIDIA's driver. Device memory is host memory, and MOCK_GPU and MOCK_CAPABILITY say which GPU
 * this is. The signatures and error numbers are those of cuda.h. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK = 0, INVALID_VALUE = 1, NOT_INITIALIZED = 3, NO_DEVICE = 100, INVALID_DEVICE = 101, INVALID_CONTEXT = 201 };
typedef unsigned long long Address;

static int started, primary;
static __thread void *current;

/* Each block has its size in front of it. */
static int check(Address address, size_t size) {
    if (current != &primary) return INVALID_CONTEXT;
    return size <= ((size_t *)address)[-2] ? OK : INVALID_VALUE;
}

int cuInit(unsigned flags) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && !*visible) return NO_DEVICE;
    started = 1;
    return flags ? INVALID_VALUE : OK;
}

int cuGetErrorName(int error, const char **name) {
    *name = error == NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : NULL;
    return *name ? OK : INVALID_VALUE;
}

int cuDriverGetVersion(int *version) {
    *version = 10020;
    return OK;
}

int cuDeviceGet(int *device, int ordinal) {
    *device = 0;
    return !started ? NOT_INITIALIZED : ordinal ? INVALID_DEVICE : OK;
}

int cuDeviceGetName(char *name, int length, int device) {
    snprintf(name, length, "%s", getenv("MOCK_GPU"));
    return device ? INVALID_DEVICE : OK;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    int major, minor;
    sscanf(getenv("MOCK_CAPABILITY"), "%d.%d", &major, &minor);
    const char *multiprocessors = getenv("MOCK_MULTIPROCESSORS");
    *value = attribute == 75 ? major : attribute == 76 ? minor : multiprocessors ? atoi(multiprocessors) : 8;
    return device ? INVALID_DEVICE : attribute == 16 || attribute == 75 || attribute == 76 ? OK : INVALID_VALUE;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device) {
    *bytes = 7990000000;
    return device ? INVALID_DEVICE : OK;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
    *context = &primary;
    return device ? INVALID_DEVICE : OK;
}

int cuCtxSetCurrent(void *context) {
    current = context;
    return OK;
}

int cuCtxSynchronize(void) { return current == &primary ? OK : INVALID_CONTEXT; }

int cuMemAlloc_v2(Address *address, size_t size) {
    if (current != &primary) return INVALID_CONTEXT;
    size_t *block = calloc(1, size + 2 * sizeof(size_t));
    block[0] = size;
    *address = (Address)(block + 2);
    return OK;
}

int cuMemFree_v2(Address address) {
    free((size_t *)address - 2);
    return OK;
}

int cuMemcpyHtoD_v2(Address to, const void *from, size_t size) {
    int status = check(to, size);
    if (!status) memcpy((void *)to, from, size);
    return status;
}

int cuMemcpyDtoH_v2(void *to, Address from, size_t size) {
    int status = check(from, size);
    if (!status) memcpy(to, (void *)from, size);
    return status;
}
