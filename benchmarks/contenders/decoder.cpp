// decoder WIDTH HEIGHT REPEATS < outputs: prints the number of boxes, and the median seconds of decode().
#include <chrono>
#include <cstdio>

#include "model.hpp"

using namespace edgekiln_timed;

int main(int, char** arguments) {
    const int width = std::stoi(arguments[1]), height = std::stoi(arguments[2]);
    std::array<std::vector<Value>, kOutputs.size()> values;
    Outputs outputs;
    for (std::size_t i = 0; i < kOutputs.size(); ++i) {
        values[i].resize(kOutputs[i].size);
        outputs[i] = {values[i].data(), std::fread(values[i].data(), sizeof(Value), values[i].size(), stdin)};
    }
    std::vector<double> seconds(std::stoi(arguments[3]));
    std::size_t count = 0;
    for (double& each : seconds) {
        const auto start = std::chrono::steady_clock::now();
        count = decode(outputs, width, height).size();
        each = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    std::sort(seconds.begin(), seconds.end());
    std::printf("%zu %g\n", count, seconds[seconds.size() / 2]);
}
