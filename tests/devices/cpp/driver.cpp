// Calls generated headers for a test. models.hpp includes them, and has MODELS, with a CASE for each.
//
//     driver MODEL prepare WIDTH HEIGHT             BGR rows, each with 5 spare bytes, to the network's pixels
//     driver MODEL decode WIDTH HEIGHT THRESHOLD    the outputs' bytes, to float32 rows of class, score and box
//     driver MODEL labels
#include <cstdio>
#include <iostream>

#include "models.hpp"

template <typename T>
std::vector<T> read(std::size_t count) {
    std::vector<T> values(count);
    if (std::fread(values.data(), sizeof(T), count, stdin) != count) std::abort();
    return values;
}

#define CASE(model)                                                                                        \
    if (name == #model) {                                                                                  \
        using namespace model;                                                                             \
        if (action == "labels") {                                                                          \
            for (const char* label : kLabels) std::cout << label << '\0';                                  \
        } else if (action == "prepare") {                                                                  \
            const std::size_t stride = 3 * width + 5;                                                      \
            const auto data = read<std::uint8_t>(stride * height);                                         \
            const Pixels pixels = prepare({data.data(), width, height, stride, Order::BGR});               \
            std::fwrite(pixels.data(), 1, pixels.size(), stdout);                                          \
        } else {                                                                                           \
            std::array<std::vector<Value>, kOutputs.size()> values;                                        \
            Outputs outputs;                                                                               \
            for (std::size_t i = 0; i < kOutputs.size(); ++i) {                                            \
                values[i] = read<Value>(kOutputs[i].size);                                                 \
                outputs[i] = {values[i].data(), values[i].size()};                                         \
            }                                                                                              \
            Options options;                                                                               \
            options.threshold = std::stod(arguments[5]);                                                   \
            for (const Detection& d : decode(outputs, width, height, options)) {                           \
                const float row[] = {float(d.class_id), d.score, d.left, d.top, d.width, d.height};        \
                std::fwrite(row, sizeof row, 1, stdout);                                                   \
            }                                                                                              \
        }                                                                                                  \
        return 0;                                                                                          \
    }

int main(int count, char** arguments) {
    const std::string name = arguments[1], action = arguments[2];
    const int width = count > 3 ? std::stoi(arguments[3]) : 0, height = count > 4 ? std::stoi(arguments[4]) : 0;
    MODELS
    return 2;
}
