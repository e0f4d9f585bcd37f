// SPDX-License-Identifier: MIT
// cuda_brightness [SOURCE]: your own CUDA kernel on each frame. It prints the stream's mean brightness.
// It needs CUDA's toolkit, so Meson leaves it out:
//
//     nvcc -std=c++20 cuda_brightness.cu -o cuda_brightness $(pkg-config --cflags --libs framelane)
#include <framelane/cuda.h>
#include <framelane/error.h>
#include <framelane/pipeline.h>

#include <cstdio>

using namespace framelane;

__device__ unsigned long long total;

__global__ void sumRows(const uint8_t* pixels, size_t stride, size_t width) {
    const uint8_t* row = pixels + blockIdx.x * stride;
    unsigned long long sum = 0;
    for (size_t x = threadIdx.x; x < width; x += blockDim.x)
        sum += row[x];
    atomicAdd(&total, sum);
}

static void check(cudaError_t result) {
    if (result != cudaSuccess)
        throw Error(ErrorCode::Failed, cudaGetErrorString(result));
}

int main(int argc, char** argv) try {
    size_t samples = 0;
    const auto launch = [&](const framelane::cuda::DeviceFrame& frame) {
        const framelane::cuda::DevicePlane& grey = frame.planes[0];
        // There is no need to wait: the frame is kept until the kernel has finished.
        sumRows<<<grey.rows, 128, 0, frame.stream>>>(grey.data(), grey.stride, grey.rowBytes);
        check(cudaGetLastError());
        samples += grey.rowBytes * grey.rows;
    };
    Pipeline pipeline = Pipeline::parse(argc > 1 ? argv[1] : "v4l2 frames=100");
    pipeline.then("convert format=gray8 ! cuda").then(framelane::cuda::inspect(launch)).run();

    unsigned long long sum = 0;
    check(cudaMemcpyFromSymbol(&sum, total, sizeof sum));
    std::printf("mean brightness %.3f\n", double(sum) / double(samples));
} catch (const std::exception& error) {
    std::fprintf(stderr, "cuda_brightness: %s\n", error.what());
    return 1;
}
