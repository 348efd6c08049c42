// Preloaded under compute-sanitizer, whose race tracker learns that work is done from `cuEventSynchronize`, but not
// from `cuEventQuery`. When a query says "done", this also synchronizes on that event, which returns at once.
//
// It takes effect only in a program that is linked to the driver, as the `cust-raw` build is.

#define _GNU_SOURCE
#include <dlfcn.h>

#define CUDA_SUCCESS 0

typedef int (*EventCall)(void *event);

int cuEventQuery(void *event) {
    EventCall query = (EventCall)dlsym(RTLD_NEXT, "cuEventQuery");
    EventCall synchronize = (EventCall)dlsym(RTLD_NEXT, "cuEventSynchronize");
    int answer = query(event);
    if (answer == CUDA_SUCCESS) {
        synchronize(event);
    }
    return answer;
}
