// What the C++ mocks of VART and TensorRT share: they compute nothing, but replay a recorded run.
// MODEL.replay/tensors has a line for each tensor: "in" or "out", its name, and four sizes. File N has tensor N's bytes.
#pragma once

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>

namespace replay {

struct Tensor {
    bool is_input;
    std::string name;
    std::vector<int> shape;
    std::vector<char> bytes;
};

inline void require(bool condition, const std::string& message) {
    if (condition) return;
    std::cerr << "mock: " << message << std::endl;
    std::_Exit(134);
}

inline std::vector<Tensor> load(const std::string& folder) {
    std::ifstream list(folder + "/tensors");
    require(bool(list), "nothing was recorded in " + folder);
    std::vector<Tensor> tensors;
    std::string role, name;
    for (int n, a, b, c; list >> role >> name >> n >> a >> b >> c;) {
        std::ifstream file(folder + "/" + std::to_string(tensors.size()), std::ios::binary);
        tensors.push_back({role == "in", name, {n, a, b, c}, {std::istreambuf_iterator<char>(file), {}}});
    }
    return tensors;
}

// An input must be the recorded one. An output is filled.
inline void play(const Tensor& tensor, void* memory) {
    if (!tensor.is_input) std::memcpy(memory, tensor.bytes.data(), tensor.bytes.size());
    require(!std::memcmp(memory, tensor.bytes.data(), tensor.bytes.size()), tensor.name + " is not the recorded input");
}

}  // namespace replay
