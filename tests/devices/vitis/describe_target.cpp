// Prints one line of JSON for each fingerprint or target name on standard input, as AMD's library describes it.
#include <google/protobuf/util/json_util.h>

#include <iostream>
#include <string>
#include <vitis/ai/target_factory.hpp>

int main() {
  const auto* factory = vitis::ai::target_factory();
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  for (std::string word; std::cin >> word;) {
    const auto target = word[0] == '0' ? factory->create(std::stoull(word, nullptr, 16)) : factory->create(word);
    std::string json;
    if (!google::protobuf::util::MessageToJsonString(target, &json, options).ok()) return 1;
    std::cout << json << "\n";
  }
}
