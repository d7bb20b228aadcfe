// A mock of TensorRT's runtime, with the calls of 8.2 or those of 10, by NV_TENSORRT_MAJOR. TensorRT for RTX is 1.
// An engine's bytes are the path of a recorded run. With a batch over 1, the batch axis is free and must be set.
#pragma once

#include "replay.hpp"

namespace nvinfer1 {

struct Dims4 {
    int n, c, h, w;
};

struct ILogger {
    enum class Severity { kINTERNAL_ERROR, kERROR, kWARNING, kINFO, kVERBOSE };
    virtual void log(Severity severity, const char* message) noexcept = 0;
    virtual ~ILogger() = default;
};

struct IExecutionContext {
#if NV_TENSORRT_MAJOR == 8
    bool setBindingDimensions(int index, Dims4 shape) { return set(tensors.at(index), shape); }
#else
    bool setInputShape(const char* name, const Dims4& shape) {
        for (const auto& tensor : tensors) {
            if (tensor.name == name) return set(tensor, shape);
        }
        return false;
    }
#endif
    bool executeV2(void* const* bindings) {
        for (std::size_t i = 0; has_shape && i < tensors.size(); ++i) replay::play(tensors[i], bindings[i]);
        return has_shape;
    }

    bool set(const replay::Tensor& tensor, Dims4 shape) {
        return has_shape = tensor.is_input && tensor.shape == std::vector<int>{shape.n, shape.c, shape.h, shape.w};
    }
    const std::vector<replay::Tensor>& tensors;
    bool has_shape;
};

struct ICudaEngine {
#if NV_TENSORRT_MAJOR == 8
    int getBindingIndex(const char* name) const {
        for (std::size_t i = 0; i < tensors.size(); ++i) {
            if (tensors[i].name == name) return int(i);
        }
        return -1;
    }
#else
    int getNbIOTensors() const { return int(tensors.size()); }
    const char* getIOTensorName(int index) const { return tensors.at(index).name.c_str(); }
#endif
    IExecutionContext* createExecutionContext() { return new IExecutionContext{tensors, tensors[0].shape[0] == 1}; }
    std::vector<replay::Tensor> tensors;
};

struct IRuntime {
    ICudaEngine* deserializeCudaEngine(const void* bytes, std::size_t size) {
        return new ICudaEngine{replay::load(std::string(static_cast<const char*>(bytes), size))};
    }
};

inline IRuntime* createInferRuntime(ILogger&) { return new IRuntime; }

}  // namespace nvinfer1
