// A mock of the CUDA runtime. The device's memory is the heap, so the sanitizers watch it.
#pragma once

#include <cstdlib>
#include <cstring>

enum cudaError_t { cudaSuccess, cudaErrorMemoryAllocation = 2 };
enum cudaMemcpyKind { cudaMemcpyHostToDevice = 1, cudaMemcpyDeviceToHost };

inline cudaError_t cudaMalloc(void** memory, std::size_t size) {
    return (*memory = std::malloc(size)) ? cudaSuccess : cudaErrorMemoryAllocation;
}
inline cudaError_t cudaFree(void* memory) { return std::free(memory), cudaSuccess; }
inline cudaError_t cudaMemcpy(void* to, const void* from, std::size_t size, cudaMemcpyKind) {
    return std::memcpy(to, from, size), cudaSuccess;
}
inline const char* cudaGetErrorString(cudaError_t) { return "out of memory"; }
