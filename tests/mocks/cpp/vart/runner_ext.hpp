// A mock of VART's runner. As on a board, the DPU and the CPU see each other's writes only after a sync.
#pragma once

#include <cstdint>

#include "../xir/graph/graph.hpp"

namespace vart {

struct TensorBuffer {
    const xir::Tensor* get_tensor() const { return tensor; }
    std::pair<std::uint64_t, std::size_t> data(const std::vector<std::int32_t> index) {
        replay::require(index.size() == 4, "an index needs a number for each axis");
        return {reinterpret_cast<std::uint64_t>(host.data()), host.size()};
    }
    void sync_for_write(std::uint64_t offset, std::size_t size) { std::memcpy(&device[offset], &host[offset], size); }
    void sync_for_read(std::uint64_t offset, std::size_t size) { std::memcpy(&host[offset], &device[offset], size); }

    const xir::Tensor* tensor;
    std::vector<char> host, device;
};

struct RunnerExt {
    static std::unique_ptr<RunnerExt> create_runner(const xir::Subgraph* subgraph, xir::Attrs*) {
        auto runner = std::make_unique<RunnerExt>();
        for (const xir::Tensor& tensor : subgraph->tensors) {
            const std::vector<char> zeros(tensor.recorded.bytes.size());
            runner->buffers.push_back({&tensor, zeros, zeros});
        }
        return runner;
    }
    std::vector<TensorBuffer*> get_inputs() { return side(true); }
    std::vector<TensorBuffer*> get_outputs() { return side(false); }
    std::pair<std::uint32_t, int> execute_async(const std::vector<TensorBuffer*>& in, const std::vector<TensorBuffer*>& out) {
        for (const auto& each : {in, out}) {
            for (TensorBuffer* buffer : each) replay::play(buffer->tensor->recorded, buffer->device.data());
        }
        return {1, 0};
    }
    int wait(int, int) { return 0; }

    std::vector<TensorBuffer*> side(bool is_input) {
        std::vector<TensorBuffer*> found;
        for (TensorBuffer& buffer : buffers) {
            if (buffer.tensor->recorded.is_input == is_input) found.push_back(&buffer);
        }
        return found;
    }
    std::vector<TensorBuffer> buffers;
};

}  // namespace vart
