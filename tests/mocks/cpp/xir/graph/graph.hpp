// A mock of the part of XIR that a bundle's program uses.
#pragma once

#include <memory>

#include "../../replay.hpp"

namespace xir {

struct Attrs {
    static std::unique_ptr<Attrs> create() { return std::make_unique<Attrs>(); }
};

struct Tensor {
    const std::string get_name() const { return recorded.name; }
    const std::vector<int> get_shape() const { return recorded.shape; }
    int get_element_num() const { return int(recorded.bytes.size()); }
    replay::Tensor recorded;
};

struct Subgraph {
    bool has_attr(const std::string& name) const { return name == "dpu_fingerprint" && !tensors.empty(); }
    std::vector<const Subgraph*> children_topological_sort() const { return {&children[0], &children[1], &children[2]}; }
    std::vector<Tensor> tensors;
    std::vector<Subgraph> children;  // the user's, the DPU's and the CPU's
};

struct Graph {
    static std::unique_ptr<Graph> deserialize(const std::string& path) {
        auto graph = std::make_unique<Graph>();
        graph->root.children.resize(3);
        for (auto& tensor : replay::load(path + ".replay")) graph->root.children[1].tensors.push_back({tensor});
        return graph;
    }
    Subgraph* get_root_subgraph() { return &root; }
    Subgraph root;
};

}  // namespace xir
